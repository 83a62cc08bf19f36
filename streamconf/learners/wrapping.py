"""What the river wrappers share."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from river import conf

from streamconf.calibration.issued import Issued, Status
from streamconf.errors import SettingError
from streamconf.validation import require_choice

Built = TypeVar("Built")


class RiverInterval(conf.Interval):
    """river's interval, with `status` and the other levels. `issued` is the calibrator's own."""

    issued: Issued

    __init__ = object.__init__  # setting the fields from outside saves a Python call per event

    @property
    def status(self) -> Status:
        return self.issued.status

    def at(self, confidence_level: float) -> conf.Interval:
        lower, upper, _ = self.issued.at(confidence_level)
        return conf.Interval(lower, upper)

    def __repr__(self) -> str:
        return f"Interval(lower={self.lower}, upper={self.upper}, status={self.status.value!r})"


def river_interval(issued: Issued) -> RiverInterval:
    interval: RiverInterval = RiverInterval()
    interval.lower, interval.upper, interval.issued = issued.lower, issued.upper, issued
    return interval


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


def require_method(name: str, model: object, method: str, hint: str = "") -> None:
    if not (hasattr(model, method) and hasattr(model, "learn_one")) or isinstance(model, type):
        raise SettingError(
            f"{name} must be a river model, with {method} and learn_one{hint}; got {model!r:.80}"
        )
