"""The default method."""

import math
from types import ModuleType
from typing import ClassVar

from streamconf.calibration.methods.base import Method
from streamconf.kernels.methods import auto


class Auto(Method, frozen=True, tag="auto"):
    """Conformal intervals about a learnt centre, on a learnt scale, steered by their misses.

    It has nothing to tune. The centre can move away from the prediction; `score="absolute"`
    keeps intervals symmetric about it.
    """

    kernels: ClassVar[ModuleType] = auto
    default_score = "signed"
    default_on_drift = "reweight"

    def default_window(self, least_miss_rate: float) -> int:
        """Short, since the centre and the scale have taken out most of what changes."""
        return max(300, math.ceil(7.5 / least_miss_rate))

    def shared_settings(self, least_miss_rate: float) -> dict[str, float]:
        return {"counts_every_miss": True}
