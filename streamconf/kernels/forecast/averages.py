"""Moving averages that one outlier cannot drag far."""

from streamconf.kernels.jit import inlined


@inlined
def clipped(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@inlined
def approach(mean: float, value: float, rate: float, limit: float) -> float:
    """Move `mean` towards `value`, which counts as at most `limit` away."""
    return mean + rate * clipped(value - mean, limit)
