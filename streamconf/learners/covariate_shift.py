"""Weighted conformal intervals whose weights come from an online density-ratio model."""

import collections
import copy
import math
import random
from typing import Any

from streamconf.calibration.issued import Interval, Status
from streamconf.calibration.ranges import FINITE
from streamconf.drift.shift import DensityRatio, Weights, clip_weights
from streamconf.errors import InputError
from streamconf.kernels.scores import bound_above
from streamconf.levels import checked_level
from streamconf.storage.score_window import ScoreWindow, checked_window
from streamconf.validation import whole_number

Features = dict[Any, Any]

_TRAINS_EVERY = 3  # a model that had seen the window's own points would misjudge their weights


class CovariateShiftCalibrator:
    """Keeps coverage, without new labels, when the features move (Tibshirani et al. 2019).

    The label's law given the features must stay as it was, and all that `calibrate` takes must
    come from one law. Coverage falls short by at most half the mean error of the weights.

    Parameters
    ----------
    model
        A river classifier that learns to tell new features from old; logistic by default.
    window
        How many scores to keep. A third of the labelled events train the model instead.
    max_weight
        Where density ratios are clipped.
    refit_every
        After this many predictions the latest model reweights the whole window.
    """

    def __init__(
        self,
        confidence_level: float = 0.9,
        model: Any = None,
        *,
        window: int = 1000,
        max_weight: float = 20.0,
        refit_every: int = 100,
        seed: int = 0,
    ) -> None:
        self.confidence_level = checked_level(confidence_level)
        self.refit_every = whole_number("refit_every", refit_every)
        self.max_weight = max_weight
        clip_weights([], max_weight)
        self._scores = ScoreWindow(size := checked_window(window))
        self._scored: collections.deque[Features] = collections.deque(maxlen=size)
        self._ratios: collections.deque[float] = collections.deque(maxlen=size)
        self._old: collections.deque[Features] = collections.deque(maxlen=size)
        self._learning = DensityRatio(model)
        self._takes_text = model is not None
        self._in_use: DensityRatio | None = None
        self._random = random.Random(whole_number("seed", seed, 0))
        self._labelled = self._pairs = 0

    @property
    def weights(self) -> Weights:
        """The window's weights, with the share that is clipped and their effective size."""
        return clip_weights(list(self._ratios), self.max_weight)

    def calibrate(self, x: Features, y_pred: float, y: float) -> None:
        """Take a labelled event from the old law."""
        x, score = self._checked(x), abs(FINITE.one("y", y) - FINITE.one("y_pred", y_pred))
        if (self._labelled + 1) % _TRAINS_EVERY:
            ratio = self._ratio(x)
            self._scores.add(score, min(ratio, self.max_weight))
            self._scored.append(x)
            self._ratios.append(ratio)
        else:
            self._old.append(x)
        self._labelled += 1

    def predict(self, x: Features, y_pred: float) -> Interval:
        """The interval for a new event, whose features then teach the model."""
        x, y_pred = self._checked(x), FINITE.one("y_pred", y_pred)
        reach = self._scores.upper(self.confidence_level, min(self._ratio(x), self.max_weight))
        if self._old:
            self._learning.learn_pair(self._random.choice(self._old), x)
            self._pairs += 1
            if self._pairs % self.refit_every == 0:
                self._refit()
        lower, upper = 0.0 - bound_above(-y_pred, reach, 1.0), bound_above(y_pred, reach, 1.0)
        return Interval(lower, upper, Status.OK if reach < math.inf else Status.WARMING_UP)

    def _checked(self, x: Features) -> Features:
        """Text is left to a model of the caller's own, which may encode it."""
        if not isinstance(x, dict):
            raise InputError(f"x must be a dict of features; got {x!r:.80}")
        for name, value in x.items():
            if not (self._takes_text and isinstance(value, str)):
                FINITE.one(f"feature {name!r}", value)
        return dict(x)

    def _ratio(self, x: Features) -> float:
        return self._in_use(x) if self._in_use else 1.0

    def _refit(self) -> None:
        """One frozen copy weighs both the window and the queries, as the guarantee needs."""
        self._in_use = copy.deepcopy(self._learning)
        self._ratios = collections.deque(map(self._in_use, self._scored), self._scored.maxlen)
        self._scores.set_weights(self.weights.values)
