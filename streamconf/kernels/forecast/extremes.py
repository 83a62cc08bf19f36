"""How far up labels go; fed with negated values, how far down.

A record limits intervals only once it has stood for a while, and a label beyond it lifts the
limit for as long again. So a wrong limit costs few misses.
"""

import math

from streamconf.kernels.jit import inlined
from streamconf.kernels.views import Record, layout

EXTREME = layout(
    value=float,
    age=int,  # labels since it was set
    repeated=int,  # labels pile up on it: zero sales, a full tank
)


@inlined
def restart(extreme: Record, label: float) -> None:
    extreme.value, extreme.age, extreme.repeated = label, 0, 0


@inlined
def remember(extreme: Record, label: float) -> None:
    extreme.age += 1
    extreme.repeated |= label == extreme.value
    if label > extreme.value:
        restart(extreme, label)


@inlined
def limit(extreme: Record, prediction: float, centre: float, margin: float, age: int) -> float:
    """The most that a label is expected to be, given a record that is at least `age` old."""
    if extreme.age < age:
        return math.inf
    if extreme.repeated and (prediction <= extreme.value or extreme.value == 0):
        return float(extreme.value)
    beyond = float(max(extreme.value, prediction, centre) + margin)
    keeps_sign = extreme.value <= 0 and prediction <= 0
    return min(beyond, 0.0) if keeps_sign else beyond
