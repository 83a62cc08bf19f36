"""The conformal threshold under the worst weights that hidden confounding allows.

Jin, Ren and Candès (2023). A score weighs `base + odds`, and its odds may be wrong by a factor of
up to `sensitivity`: at worst they are too high below the threshold and too low above it.
"""

import math
from typing import Any

from streamconf.kernels import leaves, ranks
from streamconf.kernels.jit import entry
from streamconf.kernels.views import Floats

_SLACK = 1 + 1e-11  # sums of odds are rounded, and equal odds must give the unweighted ranks


@entry
def robust_threshold(
    plain_heap: Floats,
    plain_keys: Any,
    odds_heap: Floats,
    odds_keys: Any,
    miss_rate: float,
    base: float,
    own_odds: float,
    sensitivity: float,
) -> float:
    """The two windows hold the same scores, unweighted and weighted by odds. Bisects the ranks."""
    plain, weighted = plain_keys[0].window, odds_keys[0].window
    threshold, fewest, most = math.inf, 0, plain.size - 1  # of the scores that may lie above it
    while fewest <= most:
        skipped = (fewest + most) // 2
        score = ranks.threshold(plain_heap, plain, float(skipped), 1.0)
        count = leaves.weight_above(plain_heap, plain.sorted, score, False)
        odds = leaves.weight_above(odds_heap, weighted.sorted, score, False)
        above = base * (count + 1) + (odds + own_odds) * sensitivity
        below = base * (plain.size - count) + (weighted.sorted.total - odds) / sensitivity
        if above <= miss_rate * (above + below) * _SLACK:
            threshold, fewest = score, skipped + 1
        else:
            most = skipped - 1
    return threshold
