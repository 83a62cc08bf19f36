"""Checks of what a river wrapper is given, and the making of its calibrator."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from river.base.estimator import unwrap_estimator

from streamconf.errors import SettingError
from streamconf.validation import require_choice

Built = TypeVar("Built")


def build_calibrator(
    kind: Callable[..., Built], level: Any, window_size: int | None, settings: dict[str, Any]
) -> Built:
    for name in settings:
        require_choice("a setting", name, inspect.signature(kind).parameters)
    if window_size is not None:
        if "window" in settings:
            raise SettingError("window_size and window are the same setting; give one")
        settings = settings | {"window": window_size}
    return kind(level, **settings)


def require_method(name: str, model: Any, method: str) -> None:
    """A pipeline has every method, whatever its last step can do."""
    last_step = unwrap_estimator(model)
    if isinstance(model, type) or not (hasattr(last_step, method) and hasattr(model, "learn_one")):
        forecasts = method != "forecast" and hasattr(last_step, "forecast")
        hint = "; ConformalForecaster wraps a forecaster" if forecasts else ""
        raise SettingError(
            f"{name} must be a river model, with {method} and learn_one{hint}; got {model!s:.80}"
        )
