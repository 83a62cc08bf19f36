"""The default method."""

from types import ModuleType
from typing import ClassVar

from streamconf.calibration.methods.base import Method
from streamconf.kernels.methods import auto


class Auto(Method, frozen=True, tag="auto"):
    """ACI on signed scores that an online scale has normalized."""

    kernels: ClassVar[ModuleType] = auto
    default_score = "signed"
    default_on_drift = "reweight"
    step: float = 0.005

    def shared_settings(self, least_miss_rate: float) -> dict[str, float]:
        return {"online_scale": True}
