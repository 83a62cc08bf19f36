"""Answers to a shift that need no new labels: covariate weights, and a more cautious level."""

import copy
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamconf.drift.checks import checked_scores
from streamconf.errors import InputError, SettingError
from streamconf.kernels.state import LARGEST_WEIGHT
from streamconf.kernels.views import Floats
from streamconf.levels import checked_level, miss_rate
from streamconf.validation import is_number, require_choice

DIVERGENCES: dict[str, Callable[[float], float]] = {
    "kl": lambda t: t * math.log(t),
    "chi2": lambda t: (t - 1) ** 2,
    "tv": lambda t: abs(t - 1) / 2,
}
_LEAST_MISS_RATE = 1e-8  # that a calibrator can be asked for


class Weights(NamedTuple):
    values: Floats
    clipped_share: float
    effective_size: float  # how many equally weighted scores they are worth


def clip_weights(weights: ArrayLike, max_weight: float = 20.0) -> Weights:
    """Cap density ratios, which gives up some exactness for a larger effective sample.

    >>> clip_weights([1, 1, 2, 50], max_weight=4)
    Weights(values=array([1., 1., 2., 4.]), clipped_share=0.25, effective_size=2.909090909090909)
    """
    given = checked_scores("weights", weights, least=0)
    if (given < 0).any():
        raise InputError(f"weights cannot be negative; got {given.min()}")
    if not (is_number(max_weight) and 0 < max_weight <= LARGEST_WEIGHT):
        raise SettingError(f"max_weight must be above 0 and finite; got {max_weight!r}")
    values = np.minimum(given, max_weight)
    if not values.any():
        return Weights(values, 0.0, 0.0)
    shares = values / values.max()
    effective_size = shares.sum() ** 2 / (shares @ shares)
    return Weights(values, float((given > max_weight).mean()), float(effective_size))


class DensityRatio:
    """New density over old, as the odds of a river classifier that tells new from old features.

    The default is a logistic regression on standardized features, whose constant step follows
    the recent ones. `model` is copied.
    """

    def __init__(self, model: Any = None) -> None:
        if model is None:
            from river import linear_model, optim, preprocessing

            regression = linear_model.LogisticRegression(optim.SGD(0.02), intercept_lr=0.02)
            model = preprocessing.StandardScaler() | regression
        if not (hasattr(model, "learn_one") and hasattr(model, "predict_proba_one")):
            raise SettingError(f"model must be a river classifier; got {model!r:.80}")
        self.model = copy.deepcopy(model)

    def learn_pair(self, old: dict[Any, Any], new: dict[Any, Any]) -> None:
        """Learning in pairs keeps the classes even, so that the odds need no correction."""
        self.model.learn_one(old, False)
        self.model.learn_one(new, True)

    def __call__(self, x: dict[Any, Any]) -> float:
        chances = self.model.predict_proba_one(x)
        old, new = chances.get(False, 0.0), chances.get(True, 0.0)
        return float(new / old) if old > 0 else math.inf if new > 0 else 1.0


def robust_level(
    confidence_level: float, radius: float, divergence: str | Callable[[float], float] = "kl"
) -> float:
    """The level to ask of split, so as to keep `confidence_level` under every law of scores
    within an f-divergence of `radius` from that of an iid window (Cauchois et al. 2024).

    `divergence` is "kl", "chi2", "tv", or a convex function with f(1) = 0.

    >>> round(robust_level(0.9, radius=0.05), 6)
    0.968722
    """
    from scipy.optimize import brentq

    if not callable(divergence):
        require_choice("divergence", divergence, DIVERGENCES)
    f = divergence if callable(divergence) else DIVERGENCES[divergence]
    target = float(miss_rate(checked_level(confidence_level)))
    if not (is_number(radius) and 0 <= radius < math.inf):
        raise SettingError(f"radius must be 0 or more, and finite; got {radius!r}")

    def excess(rate: float) -> float:
        return rate * f(target / rate) + (1 - rate) * f((1 - target) / (1 - rate)) - radius

    if excess(_LEAST_MISS_RATE) <= 0:
        raise SettingError(
            f"no bounded interval keeps {confidence_level} within the radius {radius}; lower either"
        )
    return 1 - float(brentq(excess, _LEAST_MISS_RATE, target, xtol=1e-15))
