"""Weighted sums, and moving averages that one outlier cannot drag far."""

from streamconf.kernels.jit import inlined
from streamconf.kernels.views import Record


@inlined
def clipped(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@inlined
def approach(mean: float, value: float, rate: float, limit: float) -> float:
    """Move `mean` towards `value`, which counts as at most `limit` away."""
    return mean + rate * clipped(value - mean, limit)


@inlined
def weighted_sum(weights: Record, values: Record, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += weights[i] * values[i]
    return total
