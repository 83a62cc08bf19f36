"""What a monitor says when the errors have changed."""

import math
from typing import Any, Self

import msgspec

# In the order of the kernels' codes. "biased_high" means that labels have moved up against
# their predictions. Only a plug-in detector leaves the direction unknown.
DIRECTIONS = ("growing", "shrinking", "biased_high", "biased_low", "unknown")


class Alarm(msgspec.Struct, frozen=True):
    """Predictions are numbered from 0 within their key, and times are in seconds."""

    key: Any
    serial: int  # the prediction whose error completed the evidence
    time: float | None  # of that prediction, if it had one
    change_serial: int  # the estimated first prediction after the change
    change_time: float | None
    direction: str
    evidence: float  # at least the run length; NaN from a plug-in

    @classmethod
    def from_record(cls, key: Any, alarm: Any) -> Self:
        """From a kernel's ALARM record."""
        serial, time, evidence, (change_serial, change_time, direction) = alarm.item()
        time, change_time = (None if math.isnan(t) else t for t in (time, change_time))
        direction = DIRECTIONS[direction % len(DIRECTIONS)]
        return cls(key, serial, time, change_serial, change_time, direction, evidence)
