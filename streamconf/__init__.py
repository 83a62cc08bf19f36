"""Streaming online conformal prediction."""

import importlib
from typing import TYPE_CHECKING, Any

from streamconf.errors import InputError, SettingError, StateError, StreamconfError

if TYPE_CHECKING:
    from streamconf.calibration.alarms import Alarm
    from streamconf.calibration.calibrator import Calibrator
    from streamconf.calibration.distribution import PredictiveDistribution
    from streamconf.calibration.issued import Interval, Issued, Status
    from streamconf.calibration.sets import SetCalibrator
    from streamconf.calibration.stratified import StratifiedCoverage
    from streamconf.learners import ConformalClassifier, ConformalForecaster, ConformalRegressor

__all__ = [
    "Alarm",
    "Calibrator",
    "ConformalClassifier",
    "ConformalForecaster",
    "ConformalRegressor",
    "InputError",
    "Interval",
    "Issued",
    "PredictiveDistribution",
    "SetCalibrator",
    "SettingError",
    "StateError",
    "Status",
    "StratifiedCoverage",
    "StreamconfError",
]

# Names load on first use, so that nobody waits for numba or river without needing them.
_HOMES = {
    "Alarm": "calibration.alarms",
    "Calibrator": "calibration.calibrator",
    "ConformalClassifier": "learners",
    "ConformalForecaster": "learners",
    "ConformalRegressor": "learners",
    "Interval": "calibration.issued",
    "Issued": "calibration.issued",
    "PredictiveDistribution": "calibration.distribution",
    "SetCalibrator": "calibration.sets",
    "Status": "calibration.issued",
    "StratifiedCoverage": "calibration.stratified",
}
_PACKAGES = ("classification", "decisions", "drift", "learners", "methods", "metrics")


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
