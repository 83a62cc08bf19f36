"""Forecasts the size of the next error as a positive mix of seven guesses.

The weights follow an exponentiated gradient (Kivinen and Warmuth 1997).
"""

from streamconf.kernels.forecast.averages import approach, weighted_sum
from streamconf.kernels.jit import inlined
from streamconf.kernels.views import Record, layout

COUNT = 7
HEIGHT, DEPTH, JUMP, SHIFT, LAST, FAST, SLOW = range(COUNT)
# The first guesses scale the slow error by how a distance compares with its usual value: from the
# centre down to the least label and up to the greatest, and from the last label to the prediction.
DISTANCES = 3

SIZE = layout(
    slow=float,  # averages of absolute errors; zero until there has been one
    medium=float,
    fast=float,
    last=float,
    usual_distances=(float, (DISTANCES,)),
    weights=(float, (COUNT,)),
)

OUTLIER = 10.0  # typical errors; no slow average takes in more from one label

_SLOW_RATE = 0.003
_MEDIUM_RATE = 0.125
_FAST_RATE = 0.3
_FIRST_SLOW_WEIGHT = 0.5
_FIRST_WEIGHT = 0.05
_LEAST_WEIGHT = 0.002  # from which a guess can come back
_STEP = 0.01
_LEAST_DISTANCE = 0.5  # slow errors
_SMALLEST = 1e-150  # so that an error over a scale stays finite


@inlined
def restart(size: Record, error: float) -> None:
    size.slow = size.medium = size.fast = size.last = max(error, _SMALLEST)
    for i in range(DISTANCES):
        size.usual_distances[i] = 0.0
    for i in range(COUNT):
        size.weights[i] = _FIRST_SLOW_WEIGHT if i == SLOW else _FIRST_WEIGHT


@inlined
def typical(size: Record) -> float:
    return float(max(size.slow, size.medium))


@inlined
def _guess(size: Record, kind: int, distance: float) -> float:
    usual = size.usual_distances[kind] + _LEAST_DISTANCE * size.slow
    return float(distance * (size.slow / usual)) if usual > 0 else 0.0


@inlined
def read_guesses(size: Record, shift: float, distances: Record, guesses: Record) -> None:
    for i in range(DISTANCES):
        guesses[i] = _guess(size, i, distances[i])
    guesses[SHIFT] = abs(shift)
    guesses[LAST], guesses[FAST], guesses[SLOW] = size.last, size.fast, size.slow


@inlined
def mix(size: Record, guesses: Record) -> float:
    return weighted_sum(size.weights, guesses, COUNT)


@inlined
def usual_mix(size: Record) -> float:
    """The mix at the usual distances and errors, with the centre unmoved."""
    total = (size.weights[LAST] + size.weights[FAST] + size.weights[SLOW]) * size.slow
    for i in range(DISTANCES):
        total += size.weights[i] * _guess(size, i, size.usual_distances[i])
    return float(total)


@inlined
def fit(size: Record, guesses: Record, shortfall: float) -> None:
    """Grow each weight by its guess, in scales, times how far the scale fell short."""
    for i in range(COUNT):
        factor = min(max(1 + _STEP * shortfall * guesses[i], 0.5), 2.0)
        size.weights[i] = min(max(size.weights[i] * factor, _LEAST_WEIGHT), 1 / _LEAST_WEIGHT)


@inlined
def remember(size: Record, error: float, distances: Record, youth: float) -> None:
    limit, slow = OUTLIER * typical(size), max(_SLOW_RATE, youth)
    size.last = error
    size.fast += max(_FAST_RATE, youth) * (error - size.fast)
    size.medium = approach(size.medium, error, max(_MEDIUM_RATE, youth), limit)
    size.slow = max(approach(size.slow, error, slow, limit), _SMALLEST)
    for i in range(DISTANCES):
        size.usual_distances[i] += slow * (distances[i] - size.usual_distances[i])
