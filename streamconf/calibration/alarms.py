"""What a calibrator says when a key's errors have changed."""

import math
from typing import Any, Self

import msgspec

from streamconf.calibration.keys import Key

DIRECTIONS = ("none", "growing", "shrinking", "biased_high", "biased_low")


class Alarm(msgspec.Struct, frozen=True):
    """Predictions are numbered from 0 within their key."""

    key: Key
    serial: int  # the prediction whose label raised the alarm
    time: float | None  # of that prediction, if it had one
    change_serial: int  # the estimated first prediction after the change
    direction: str
    evidence: float

    @classmethod
    def from_record(cls, key: Key, raised: Any) -> Self:
        """From a kernel's RAISED record."""
        time, alarm = float(raised["time"]), raised["alarm"]
        return cls(
            key,
            int(raised["serial"]),
            None if math.isnan(time) else time,
            int(alarm["change_serial"]),
            DIRECTIONS[alarm["direction"]],
            float(alarm["evidence"]),
        )
