"""Forecasts the size of the next error as a positive mix of six guesses.

The weights follow an exponentiated gradient (Kivinen and Warmuth 1997).
"""

from streamconf.kernels.forecast.averages import approach
from streamconf.kernels.jit import inlined
from streamconf.kernels.views import Record, layout

COUNT = 6
SLOW, FAST, LAST, SHIFT, HEIGHT, JUMP = range(COUNT)

SIZE = layout(
    slow=float,  # averages of absolute errors; zero until there has been one
    medium=float,
    fast=float,
    last=float,
    usual_height=float,
    usual_jump=float,
    weights=(float, (COUNT,)),
)

OUTLIER = 10.0  # typical errors; no slow average takes in more from one label

_SLOW_RATE = 0.0045
_MEDIUM_RATE = 0.125
_FAST_RATE = 0.3
_FIRST_SLOW_WEIGHT = 0.5
_FIRST_WEIGHT = 0.05
_LEAST_WEIGHT = 0.004  # from which a guess can come back
_STEP = 0.012
_SMALLEST = 1e-150  # so that an error over a scale stays finite


@inlined
def restart(size: Record, error: float) -> None:
    size.slow = size.medium = size.fast = size.last = error
    size.usual_height = size.usual_jump = 0.0
    for i in range(COUNT):
        size.weights[i] = _FIRST_SLOW_WEIGHT if i == SLOW else _FIRST_WEIGHT


@inlined
def typical(size: Record) -> float:
    return float(max(size.slow, size.medium))


@inlined
def _relative(value: float, usual: float) -> float:
    return min(value / usual, 1e3) if usual > 0 else 1.0


@inlined
def read_guesses(size: Record, shift: float, height: float, jump: float, guesses: Record) -> None:
    """`height` is the centre above the least label; `jump` the prediction from the last one."""
    guesses[SLOW], guesses[FAST], guesses[LAST] = size.slow, size.fast, size.last
    guesses[SHIFT] = abs(shift)
    guesses[HEIGHT] = size.slow * _relative(height, size.usual_height)
    guesses[JUMP] = size.slow * _relative(jump, size.usual_jump)


@inlined
def mix(size: Record, guesses: Record) -> float:
    total = 0.0
    for i in range(COUNT):
        total += size.weights[i] * guesses[i]
    return total


@inlined
def fit(size: Record, guesses: Record, shortfall: float) -> None:
    """Grow each weight by its guess, in scales, times how far the scale fell short."""
    for i in range(COUNT):
        factor = min(max(1 + _STEP * shortfall * guesses[i], 0.5), 2.0)
        size.weights[i] = min(max(size.weights[i] * factor, _LEAST_WEIGHT), 1 / _LEAST_WEIGHT)


@inlined
def remember(size: Record, error: float, height: float, jump: float, youth: float) -> None:
    limit, slow = OUTLIER * typical(size), max(_SLOW_RATE, youth)
    size.last = error
    size.fast += max(_FAST_RATE, youth) * (error - size.fast)
    size.medium = approach(size.medium, error, max(_MEDIUM_RATE, youth), limit)
    size.slow = max(approach(size.slow, error, slow, limit), _SMALLEST)
    size.usual_height += slow * (height - size.usual_height)
    size.usual_jump += slow * (jump - size.usual_jump)
