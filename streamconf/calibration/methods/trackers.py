"""Methods that move a threshold directly. They heed no weights on scores.

Their steps are shares of a bound on the scores. By default that is the largest score in the
window, and the threshold starts from split's. Given a `score_bound`, they start from zero at the
first prediction, with no warm-up, exactly as published.
"""

import math
from types import ModuleType
from typing import ClassVar

from streamconf.calibration.methods.base import Method, require_between
from streamconf.kernels.methods import pid, saocp, sf_ogd
from streamconf.kernels.state import LARGEST_VALUE
from streamconf.validation import whole_number


class Tracker(Method, frozen=True, kw_only=True):
    score_bound: float | None = None

    def __post_init__(self) -> None:
        require_between("score_bound", self.score_bound, 0, LARGEST_VALUE)

    def shared_settings(self, least_miss_rate: float) -> dict[str, float]:
        return {"needs_warm_up": self.score_bound is None}


class _Proportional(Tracker, frozen=True, kw_only=True):
    kernels: ClassVar[ModuleType] = pid
    step: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        require_between("step", self.step, 0, 100)

    def default_window(self, least_miss_rate: float) -> int:
        """Short, so that one large score does not set the step for long."""
        return max(100, math.ceil(2 / least_miss_rate))


class QuantileTracker(_Proportional, frozen=True, kw_only=True, tag="quantile_tracker"):
    """Gradient descent on the pinball loss: PID's first term alone (Angelopoulos et al. 2023)."""

    gain: ClassVar[float] = 0.0
    saturation: ClassVar[float] = math.inf
    forecast_rate: ClassVar[float] = 0.0


class PID(_Proportional, frozen=True, kw_only=True, tag="pid"):
    """Conformal PID control (Angelopoulos, Candès and Tibshirani 2023).

    `gain` and `saturation` are the integrator's K, as a share of the score bound, and C. With a
    `forecast_rate`, a moving average of the scores at that rate is the score forecast.
    """

    gain: float = 1.0
    saturation: float = 1.0
    forecast_rate: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_between("gain", self.gain, 0, 1e6)
        require_between("saturation", self.saturation, 0, 1e6)
        require_between("forecast_rate", self.forecast_rate, 0, 1)


class SFOGD(Tracker, frozen=True, kw_only=True, tag="sf_ogd"):
    """Scale-free online gradient descent (Bhatnagar et al. 2023)."""

    kernels: ClassVar[ModuleType] = sf_ogd


class SAOCP(Tracker, frozen=True, kw_only=True, tag="saocp"):
    """Strongly adaptive online conformal prediction (Bhatnagar et al. 2023).

    The expert born at label i lives for `lifetime` times the largest power of two in i.
    """

    kernels: ClassVar[ModuleType] = saocp
    lifetime: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("lifetime", self.lifetime, 1, 64)
