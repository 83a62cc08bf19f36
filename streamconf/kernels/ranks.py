"""Conformal thresholds and p-values from a window (Vovk et al. 2005; Tibshirani et al. 2019).

The new point counts too: it has its own weight, and lies beyond every score.
"""

import math

from streamconf.kernels import leaves
from streamconf.kernels.jit import inlined, kernel
from streamconf.kernels.views import Floats, Record, layout

# A miss rate is a fraction of whole numbers. Their products with a count are exact in a double,
# so 1..99 at 80% gives rank 80, where 100 * (1 - 0.8) rounds to the wrong side.
MISS_RATE = layout(numerator=float, denominator=float, value=float)

# Sums of weights are rounded; this much slack lets equal weights give the unweighted ranks.
_SLACK = 1e-11


@inlined
def tail_budget(window: Record, rate: Record, shift: float, own_weight: float) -> float:
    """The weight of old scores that may lie beyond a threshold with miss rate `rate + shift`.

    Negative when the window is too small for that rate.
    """
    total = window.sorted.total + own_weight
    if window.sorted.total <= 0:
        return -1.0
    budget = total * rate.numerator / rate.denominator + total * shift - own_weight
    exact = not window.sorted.weighted and own_weight == 1.0
    return float(budget if exact else budget + _SLACK * total)


@inlined
def threshold(heap: Floats, window: Record, budget: float, sign: float) -> float:
    """The least q with at most `budget` of weight on scores where `sign * score > q`."""
    if not budget >= 0:
        return math.inf
    if budget >= window.sorted.total:
        return -math.inf
    return sign * leaves.score_past(heap, window.sorted, budget, sign > 0)


@kernel
def p_value(
    heap: Floats, window: Record, score: float, sign: float, own_weight: float, tie_share: float
) -> float:
    """The share of weight on scores at least as far out as `score`, on the side of `sign`.

    `tie_share` of the ties count, the new point among them: 1 gives the plain p-value and a
    uniform draw the smoothed one.
    """
    total = window.sorted.total
    if window.size == 0 or total <= 0:
        return tie_share
    beyond = leaves.weight_above(heap, window.sorted, score, sign < 0)
    with_ties = leaves.weight_above(heap, window.sorted, score, sign > 0)
    if sign < 0:
        beyond, with_ties = max(total - beyond, 0.0), max(total - with_ties, 0.0)
    tied = with_ties - beyond + own_weight
    return float(min((beyond + tie_share * tied) / (total + own_weight), 1.0))
