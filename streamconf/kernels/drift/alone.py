"""The calls from Python into a monitor outside a calibrator: one array, STATE and then a block."""

import functools
import math
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from streamconf.kernels.drift import alarm
from streamconf.kernels.drift.records import MONITOR, TUNING
from streamconf.kernels.heap import HEADER
from streamconf.kernels.jit import entry, inlined
from streamconf.kernels.views import Floats, Record, layout, record

# The block has its full size from the start, so the heap's header stays unused.
STATE = layout(header=HEADER, seed=int, tuning=TUNING, monitor=MONITOR)


class Entries(NamedTuple):
    update: Callable[..., bool | None]
    update_many: Callable[..., None]


@inlined
def _observe(detector: Any, heap: Floats, score: float) -> bool:
    state: Record = record(heap, 0, STATE)
    event = state.monitor.seen, math.nan, score
    return alarm.observe(detector, heap, state.monitor, state.tuning, state.seed, event)


@functools.cache
def entries_for(detector: ModuleType) -> Entries:
    def update(heap: Floats, score: float) -> bool | None:
        return None if math.isnan(score) else _observe(detector, heap, score)

    def update_many(heap: Floats, scores: Floats, alarmed: Any) -> None:
        for i in range(len(scores)):
            alarmed[i] = _observe(detector, heap, scores[i])

    variant = detector.__name__.rpartition(".")[2]
    return Entries(entry(update, variant), entry(update_many, variant))
