"""How many scores a level needs, and how far coverage strays by chance alone."""

import bisect
import math

import numpy as np

from streamconf.drift.checks import checked_share
from streamconf.drift.laws import MAX_SCORES, miss_count_law, missing_ranks
from streamconf.errors import SettingError
from streamconf.levels import checked_level, miss_rate
from streamconf.validation import require_choice, whole_number

BUFFERS = ("frozen", "sliding", "growing")
MAX_LABELS = 1_000_000
MAX_SIMULATED = 50_000  # scores and labels together
_STRETCHES, _LEAST_EVENTS = 200, 2_000_000


def scores_for_finite(confidence_level: float) -> int:
    """The fewest scores that give a bounded interval."""
    return math.ceil(1 / miss_rate(checked_level(confidence_level))) - 1


def scores_needed(confidence_level: float, tolerance: float, certainty: float = 0.95) -> int:
    """The size from which a set of iid scores covers within `tolerance` of the level.

    `certainty` is the chance of drawing such a set.

    >>> scores_needed(0.9, tolerance=0.02)
    854
    """
    from scipy.special import betainc

    rate = miss_rate(checked_level(confidence_level))
    tolerance, certainty = (
        checked_share("tolerance", tolerance),
        checked_share("certainty", certainty),
    )
    edges = np.clip([[float(rate) - tolerance], [float(rate) + tolerance]], 0, 1)

    def suffices(n: int) -> bool:
        # The chance is a sawtooth in n, which is lowest either side of a step in the rank.
        ahead = missing_ranks(n, confidence_level) + 1 + np.arange(min(rate.numerator, 200))
        steps = [math.ceil(rank / rate) - 1 for rank in ahead.tolist()]
        sizes = np.array([n, *steps, *(step - 1 for step in steps)])
        outside = np.array([missing_ranks(size, confidence_level) for size in sizes])
        low, high = betainc(outside, sizes + 1 - outside, edges)
        return bool((high - low >= certainty).all())

    sizes = range(scores_for_finite(confidence_level), MAX_SCORES)
    if not suffices(sizes[-1]):
        raise SettingError(f"tolerance {tolerance} needs over {MAX_SCORES:,} scores; widen it")
    return sizes[bisect.bisect_left(sizes, True, key=suffices)]


def coverage_range(
    n: int, m: int, confidence_level: float, buffer: str = "frozen", certainty: float = 0.95
) -> tuple[float, float]:
    """The central range of the covered share of m labels, for split on untied iid scores.

    A "frozen" buffer of n scores gives the beta-binomial law, and a "growing" one, with smoothed
    p-values, the binomial. A "sliding" one has no closed law, but the same for all scores, so it
    is simulated from a fixed seed.

    >>> coverage_range(99, 1000, 0.9, "frozen")
    (0.831, 0.953)
    """
    from scipy import stats

    require_choice("buffer", buffer, BUFFERS)
    outside, m = missing_ranks(n, confidence_level), whole_number("m", m, 1, MAX_LABELS)
    beyond = (1 - checked_share("certainty", certainty)) / 2
    if buffer == "growing":
        chances = stats.binom.pmf(np.arange(m + 1), m, float(miss_rate(confidence_level)))
    elif buffer == "frozen" or outside == 0:
        chances = miss_count_law(n, m, confidence_level).pmf(np.arange(m + 1))
    else:
        chances = _sliding_chances(int(n), m, outside)
    most, fewest = np.minimum(np.searchsorted(np.cumsum(chances), [1 - beyond, beyond]), m).tolist()
    return (m - most) / m, (m - fewest) / m


def _sliding_chances(n: int, m: int, outside: int) -> np.ndarray:
    """The share of all stretches of m labels in one long stream with 0, 1, ... misses."""
    from scipy.ndimage import rank_filter

    if n + m > MAX_SIMULATED:
        raise SettingError(
            f"a sliding window is simulated for up to {MAX_SIMULATED:,} scores and labels "
            f"together, not {n + m:,}; its range is narrower than that of a growing one"
        )
    scores = np.random.default_rng(0).random(max(_STRETCHES * (n + m), _LEAST_EVENTS))
    thresholds = rank_filter(scores, n - outside, size=n, origin=(n - 1) // 2)
    misses = np.cumsum(scores[n:] > thresholds[n - 1 : -1])
    return np.bincount(misses[m:] - misses[:-m], minlength=m + 1) / (len(misses) - m)
