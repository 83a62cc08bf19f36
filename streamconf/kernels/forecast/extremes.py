"""How far up labels go; fed with negated values, how far down.

A label beyond the record lifts the limit far above it for a while, so a wrong limit costs few
misses, and a trend is never held back.
"""

from streamconf.kernels.jit import inlined
from streamconf.kernels.views import Record, layout

EXTREME = layout(
    value=float,
    age=int,  # labels since it was set
    repeated=int,  # labels pile up on it: zero sales, a full tank
)

_MARGIN = 1.0  # typical errors
_MARGIN_PER_LABEL = 0.05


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
def limit(extreme: Record, prediction: float, centre: float, typical: float, age: int) -> float:
    """The most that a label is expected to be. A record is trusted fully once it is `age` old."""
    youth = max(age - extreme.age, 0)
    if youth == 0 and extreme.repeated and (prediction <= extreme.value or extreme.value == 0):
        return float(extreme.value)
    margin = (_MARGIN + _MARGIN_PER_LABEL * youth) * typical
    beyond = float(max(extreme.value, prediction, centre) + margin)
    keeps_sign = extreme.value <= 0 and prediction <= 0
    return min(beyond, 0.0) if keeps_sign else beyond
