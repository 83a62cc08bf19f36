"""What an alarm does to a key's window and controllers."""

import math
from typing import Any

from streamconf.kernels import step, window
from streamconf.kernels.drift.records import REPORT, RESET
from streamconf.kernels.jit import kernel
from streamconf.kernels.state import settings_of
from streamconf.kernels.views import Floats, Record
from streamconf.kernels.window import SERIAL, WEIGHT

# In multiples of the weight at which the farthest bound turns finite.
_WINDOW_KEEPS = 2.0
_OLD_SCORES_KEEP = 0.5

# A method that learns its centre and scale absorbs a change, and the scores from while it did so
# are the least typical of all. So everything issued before the alarm is scaled down, and gently.
_ADAPTED_FACTOR = 0.5


@kernel
def _reweight(heap: Floats, key: Record, cut: int, miss_rate: float) -> float:
    """Scale down the scores from before `cut`, and return the factor.

    It is a power of two, which leaves sums of weights as exact as they were.
    """
    scores = key.window
    old = new = 0.0
    unit = math.exp(key.epoch - key.origin) if key.epoch > 0 else 0.0
    for rank in range(scores.size):
        entry = window.entry_at(heap, scores, rank)
        unit = max(unit, entry[WEIGHT])
        if entry[SERIAL] < cut:
            old += entry[WEIGHT]
        else:
            new += entry[WEIGHT]
    kept = max(_WINDOW_KEEPS * unit / miss_rate - new, _OLD_SCORES_KEEP * unit / miss_rate)
    factor, least = 1.0, _ADAPTED_FACTOR if key.drift.adapts else 0.0
    while factor > least and 0 < kept <= old * factor / 2:
        factor /= 2
    for rank in range(scores.size if factor < 1 else 0):
        entry = window.entry_at(heap, scores, rank)
        weight = entry[WEIGHT] * (factor if entry[SERIAL] < cut else 1.0)
        window.set_weight(heap, scores, rank, weight if weight > 1e-290 else 0.0)
    return factor


@kernel
def respond(method: Any, heap: Floats, key: Record, change_serial: int) -> None:
    """A change from before the last one has been dealt with, and needs nothing more."""
    settings, drift = settings_of(heap), key.drift
    response = settings.drift.response
    if response == REPORT or key.window.width <= SERIAL or change_serial < drift.change:
        return
    tails = settings.levels * settings.tails_per_level
    if response == RESET:
        drift.change, drift.cut, drift.stale_weight = key.issued, key.issued, 0.0
        while key.window.size:
            window.pop(heap, key.window)
    else:
        miss_rate = step.tail_of(method, heap, key, tails - 1).miss_rate.value
        drift.change, drift.cut = change_serial, key.issued if drift.adapts else change_serial
        drift.stale_weight = _reweight(heap, key, drift.cut, miss_rate)
    for index in range(tails):
        method.forget(heap, key, step.tail_of(method, heap, key, index))
    drift.recalibrations += 1
