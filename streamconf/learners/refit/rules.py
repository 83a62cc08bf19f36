"""The refitting methods: which fits each needs, and how it turns them into bounds.

A point that a fit left out vouches for the span of labels that lie no further from that fit's
prediction than its own error. `centres` holds those predictions, and `errors` those errors.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from streamconf.errors import SettingError
from streamconf.kernels.refit.roles import FOLDS, HALVES, WHOLE, Scheme
from streamconf.kernels.refit.spans import hull
from streamconf.kernels.views import Floats
from streamconf.learners.refit.quorums import miss_rates, quorums
from streamconf.validation import require_choice, whole_number

Bounds: TypeAlias = list[tuple[float, float]]
Levels: TypeAlias = tuple[float, ...]

UNBOUNDED = (-math.inf, math.inf)
MAX_FITS = 100


class LeftOut(NamedTuple):
    prediction: float
    centres: Floats  # with a row per split, if there are splits
    errors: Floats


def hulls(starts: Floats, ends: Floats, needed: tuple[int, ...]) -> Bounds:
    """For each quorum, the hull of the labels in that many spans. Sorts the arrays in place."""
    starts.sort()
    ends.sort()
    return [hull(starts, ends, quorum) if quorum else UNBOUNDED for quorum in needed]


def _ranked(low: Floats | float, high: Floats | float, errors: Floats, levels: Levels) -> Bounds:
    starts, ends = low - errors, high + errors
    starts.sort()
    ends.sort()
    needed = quorums(levels, len(errors))
    return [(starts.item(q - 1), ends.item(-q)) if q else UNBOUNDED for q in needed]


def _jackknife(fits: LeftOut, levels: Levels) -> Bounds:
    return _ranked(fits.prediction, fits.prediction, fits.errors, levels)


def _plus(fits: LeftOut, levels: Levels) -> Bounds:
    """Jackknife+ and CV+ (Barber et al. 2021)."""
    return _ranked(fits.centres, fits.centres, fits.errors, levels)


def _minmax(fits: LeftOut, levels: Levels) -> Bounds:
    return _ranked(fits.centres.min(), fits.centres.max(), fits.errors, levels)


def _cross(fits: LeftOut, levels: Levels) -> Bounds:
    """Cross-conformal (Vovk 2015)."""
    _, centres, errors = fits
    return hulls(centres - errors, centres + errors, quorums(levels, len(errors)))


def _mean(fits: LeftOut, levels: Levels) -> Bounds:
    """Twice the mean of p-values is a p-value (Vovk & Wang 2020)."""
    _, centres, errors = fits
    needed = quorums(levels, errors.size, len(errors), halved=True)
    return hulls((centres - errors).ravel(), (centres + errors).ravel(), needed)


def _vote(fits: LeftOut, levels: Levels) -> Bounds:
    """A majority of split intervals at half the miss rate (Solari & Djordjilovic 2022)."""
    centres, errors = fits.centres[:, 0], np.sort(fits.errors)
    majority = (len(errors) // 2 + 1,)
    return [
        hulls(centres - errors[:, -q], centres + errors[:, -q], majority)[0] if q else UNBOUNDED
        for q in quorums(levels, errors.shape[1], halved=True)
    ]


def cauchy_term(p_value: Floats) -> Floats:
    """The combined p-value is the one whose term is the mean of the terms (Liu & Xie 2020)."""
    return np.tan(np.pi * (0.5 - p_value))


def _cauchy(fits: LeftOut, levels: Levels) -> Bounds:
    """Wu, Huo & Zou 2023. Entering a split's span raises its p-value, which lowers the sum."""
    centres, errors = fits.centres, np.sort(fits.errors)[:, ::-1]
    splits, scored = errors.shape
    terms = cauchy_term(np.arange(1, scored + 2) / (scored + 1))
    limits = splits * cauchy_term(miss_rates(levels)["value"])
    # A p-value of 1 has the term -inf. This one also outweighs all others, and can be summed.
    terms[-1] = min(terms[-2], limits.min(), 0) - splits * abs(terms[0]) - 1
    steps = np.tile(np.diff(terms), splits)
    edges = np.concatenate([(centres - errors).ravel(), (centres + errors).ravel()])
    order = edges.argsort(kind="stable")  # at a tie, starts come first: spans are closed
    sums = splits * terms[0] + np.concatenate([steps, -steps])[order].cumsum()

    bounds = []
    for limit, quorum in zip(limits, quorums(levels, scored), strict=True):
        inside = np.flatnonzero(sums < limit + 1e-11 * terms[-1])  # equal is outside, as in split
        if quorum:
            bounds.append((edges.item(order[inside[0]]), edges.item(order[inside[-1] + 1])))
        else:
            bounds.append(UNBOUNDED)
    return bounds


class Rule(NamedTuple):
    scheme: int  # WHOLE stands for leaving out one point at a time
    bounds: Callable[[LeftOut, Levels], Bounds]
    halved: bool = False


RULES = {
    "jackknife": Rule(WHOLE, _jackknife),
    "jackknife+": Rule(WHOLE, _plus),
    "jackknife_minmax": Rule(WHOLE, _minmax),
    "cv+": Rule(FOLDS, _plus),
    "cross": Rule(FOLDS, _cross),
    "multi_split_cauchy": Rule(HALVES, _cauchy),
    "multi_split_mean": Rule(HALVES, _mean, halved=True),
    "multi_split_vote": Rule(HALVES, _vote, halved=True),
}
METHODS = ("full", *RULES)


def scheme_of(method: str, folds: int, splits: int, seed: int) -> Scheme:
    require_choice("method", method, METHODS)
    kind = RULES[method].scheme if method in RULES else WHOLE
    fits = {
        WHOLE: 1,
        FOLDS: whole_number("folds", folds, 2, MAX_FITS),
        HALVES: whole_number("splits", splits, 1, MAX_FITS),
    }
    return kind, fits[kind], whole_number("seed", seed, 0, 2**63 - 1)


def require_room(window: int, levels: Levels, method: str = "") -> None:
    """Refuse a window that would be warming up for ever."""
    rule = RULES.get(method)
    rate = miss_rates((max(levels),), bool(rule and rule.halved))[0]
    scores = math.ceil(rate["denominator"] / rate["numerator"]) - 1
    least = 2 * scores if rule and rule.scheme == HALVES else scores
    if window < least:
        raise SettingError(
            f"a window of {window:,} points never gives a bound at confidence_level {max(levels)}; "
            f"make it at least {least:,}"
        )


def bounds_of(method: str, fits: LeftOut, levels: Levels) -> Bounds:
    """A fit that has overflowed rules out no label."""
    if not math.isfinite(fits.prediction + fits.centres.sum() + fits.errors.sum()):
        return [UNBOUNDED] * len(levels)
    return RULES[method].bounds(fits, levels)
