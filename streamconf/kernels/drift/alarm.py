"""When a detector's evidence is enough."""

import math
from typing import Any

from streamconf.kernels.drift.records import Event
from streamconf.kernels.jit import inlined, kernel
from streamconf.kernels.views import Floats, Record


@kernel
def _clears_bar(monitor: Record, tuning: Record) -> bool:
    """Each alarm doubles the log of the bar, which halves again over `tuning.spacing` scores.

    Dependent errors give a detector far more evidence than it was made for. This finds the bar
    at which they raise about one alarm per spacing. It is never below the run length.
    """
    strain = max(monitor.calm_from - monitor.seen, 0.0) / max(tuning.spacing, 1.0)
    return bool(math.log(monitor.evidence) >= math.log(tuning.run_length) * 2.0**strain)


@kernel
def sound(monitor: Record, tuning: Record, serial: int, time: float) -> None:
    """Record an alarm about the suspect, and restart the detector."""
    alarm, suspect = monitor.alarm, monitor.suspect
    alarm.serial, alarm.time, alarm.evidence = serial, time, monitor.evidence
    alarm.change.serial, alarm.change.time = suspect.serial, suspect.time
    alarm.change.direction = suspect.direction
    monitor.calm_from = max(monitor.calm_from, monitor.seen) + tuning.spacing
    monitor.alarms += 1
    monitor.size = 0


@inlined
def observe(
    detector: Any, heap: Floats, monitor: Record, tuning: Record, seed: int, event: Event
) -> bool:
    """Show the detector one event, and say whether that raised an alarm."""
    serial, time, score = event
    detector.weigh(heap, monitor, tuning, seed, serial, time, score)
    monitor.seen += 1
    if monitor.evidence >= tuning.run_length and _clears_bar(monitor, tuning):
        sound(monitor, tuning, serial, time)
        return True
    return False
