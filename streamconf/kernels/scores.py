"""From a label to its score, and from a threshold back to a bound."""

import math

import numpy as np

from streamconf.kernels.jit import inlined
from streamconf.kernels.state import LARGEST_VALUE
from streamconf.kernels.views import Record

_LOW_BITS = (1 << 26) - 1
_ROUNDING = 2.0**-51

_SCALE_MEMORY = 20  # labels
_SCALE_FLOOR = 0.05  # of the mean error, so that a quiet spell cannot take the scale to zero


@inlined
def given_anchors(ticket: Record) -> tuple[float, float, float]:
    """Low, high and scale as the caller gave them, before any method has had its say."""
    given = ticket.given
    scale = 1.0 if math.isnan(given.scale) else given.scale
    if math.isnan(given.band_low):
        return ticket.prediction, ticket.prediction, scale
    return given.band_low, given.band_high, scale


@inlined
def score_of(label: float, low: float, high: float, scale: float, symmetric: int) -> float:
    """NaN for an error on a scale of zero, which says nothing about later scores."""
    error = max(low - label, label - high) if symmetric else label - high
    if error == 0:
        return 0.0
    if not scale > 0:
        return math.nan
    return min(max(error / scale, -LARGEST_VALUE), LARGEST_VALUE)


@inlined
def bound_above(anchor: float, threshold: float, scale: float) -> float:
    """`anchor + threshold * scale`, so that a label whose score is the threshold lies within.

    100.3 + (0.1 - 100.3) is less than 0.1, and a stream of such ties would miss every time.
    So a bound moves out by its rounding error, unless its offset is short enough to be exact.
    """
    if math.isinf(threshold):
        return threshold
    offset = threshold * scale
    exact = np.float64(offset).view(np.int64) & _LOW_BITS == 0 or (anchor == 0 and scale == 1)
    return anchor + offset + (0.0 if exact else _ROUNDING * (abs(anchor) + abs(offset)))


@inlined
def online_scale(key: Record) -> float:
    """A moving average of absolute errors; zero until there has been an error."""
    return float(max(key.fast_error, _SCALE_FLOOR * key.mean_error))


@inlined
def learn_scale(key: Record, error: float, window: int) -> None:
    key.fast_error += (abs(error) - key.fast_error) / min(key.judged + 1, _SCALE_MEMORY)
    key.mean_error += (abs(error) - key.mean_error) / min(key.judged + 1, window)
