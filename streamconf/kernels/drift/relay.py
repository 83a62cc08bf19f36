"""The calls for a detector that lives in Python: it fetches what is due, and reports its alarms."""

import functools
import math
from collections.abc import Callable
from types import ModuleType
from typing import Any

from streamconf.kernels.drift import alarm, recalibrate, reorder
from streamconf.kernels.drift.records import UNKNOWN, Event
from streamconf.kernels.heap import has_room
from streamconf.kernels.jit import entry
from streamconf.kernels.state import settings_of
from streamconf.kernels.views import Floats


@entry
def next_due(heap: Floats, keys: Any, row: int) -> Event | None:
    key = keys[row]
    if reorder.is_due(heap, key.drift.queue, key.issued):
        return reorder.release(heap, key.drift.queue)
    return None


@functools.cache
def sounder_for(method: ModuleType) -> Callable[..., bool]:
    def sound(heap: Floats, keys: Any, row: int, serial: int, time: float) -> bool:
        """False, with nothing done, if the heap needs room."""
        if not has_room(heap):
            return False
        monitor = keys[row].drift.monitor
        suspect = monitor.suspect
        suspect.serial, suspect.time, suspect.direction = serial, time, UNKNOWN
        monitor.evidence = math.nan
        alarm.sound(monitor, settings_of(heap).drift, serial, time)
        recalibrate.respond(method, heap, keys[row], serial)
        return True

    return entry(sound, method.__name__.rpartition(".")[2])
