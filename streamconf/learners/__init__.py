"""Conformal prediction behind a model: river wrappers, and methods that refit on a window."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamconf.learners.classifier import ConformalClassifier
    from streamconf.learners.covariate_shift import CovariateShiftCalibrator
    from streamconf.learners.forecaster import ConformalForecaster
    from streamconf.learners.regressor import ConformalRegressor

__all__ = [
    "ConformalClassifier",
    "ConformalForecaster",
    "ConformalRegressor",
    "CovariateShiftCalibrator",
]

# The wrappers load on first use, because the other modules here do not need river.
_HOMES = {
    "ConformalClassifier": "classifier",
    "ConformalForecaster": "forecaster",
    "ConformalRegressor": "regressor",
    "CovariateShiftCalibrator": "covariate_shift",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
