"""A calibrator's settings: the arguments of `Calibrator`, and `[calibration]` in a config."""

import datetime
import math
import numbers
from fractions import Fraction
from typing import Any, NamedTuple

import msgspec

from streamconf.calibration.methods import METHODS, AnyMethod
from streamconf.calibration.methods.base import Method
from streamconf.drift.settings import Drift
from streamconf.errors import SettingError
from streamconf.levels import checked_levels, miss_rate
from streamconf.storage.score_window import checked_window
from streamconf.storage.store import MAX_WINDOW
from streamconf.validation import as_float, checked_flag, is_number, require_choice, whole_number

SCORES = ("absolute", "signed", "normalized", "cqr")
SIDES = ("both", "upper", "lower")
ON_DRIFT = ("reweight", "reset", "report", "off")

# Seconds, or a number with a unit such as "90m" or "7d".
Duration = float | str
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


class Tail(NamedTuple):
    sign: int
    miss_rate: Fraction


class Settings(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """As the user gave them, until `resolved` has checked them and filled in the defaults."""

    confidence_level: float | tuple[float, ...] = 0.9
    method: str | AnyMethod = "auto"
    score: str | None = None
    window: int | None = None
    max_age: Duration | None = None
    side: str = "both"
    limits: tuple[float | None, float | None] = (None, None)
    pool: bool = False
    on_drift: str = "default"
    drift: Drift | None = None
    seed: int = 0
    max_keys: int = 1_000_000

    @property
    def levels(self) -> tuple[float, ...]:
        return checked_levels(self.confidence_level)

    @property
    def chosen_method(self) -> AnyMethod:
        if isinstance(self.method, Method):
            return self.method
        require_choice("method", self.method, METHODS)
        return METHODS[self.method]()

    @property
    def symmetric(self) -> bool:
        return self.side == "both" and self.score != "signed"

    @property
    def tails(self) -> list[Tail]:
        """Levels in rising order. The two bounds of a signed score share the misses equally."""
        signs = [1] if self.symmetric else {"both": [-1, 1], "upper": [1], "lower": [-1]}[self.side]
        rates = sorted(map(miss_rate, self.levels), reverse=True)
        return [Tail(sign, rate / len(signs)) for rate in rates for sign in signs]

    def resolved(self) -> "Settings":
        method = self.chosen_method
        on_drift = method.default_on_drift if self.on_drift == "default" else self.on_drift
        on_drift, drift = _checked_drift(self, on_drift)
        several = not isinstance(self.confidence_level, numbers.Real)
        settings = msgspec.structs.replace(
            self,
            confidence_level=self.levels if several else self.levels[0],
            method=method,
            score=method.default_score if self.score is None else self.score,
            max_age=None if self.max_age is None else seconds("max_age", self.max_age),
            limits=_checked_limits(self.limits),
            pool=checked_flag("pool", self.pool),
            on_drift=on_drift,
            drift=drift,
            seed=whole_number("seed", self.seed, 0, 2**31 - 1),
            max_keys=whole_number("max_keys", self.max_keys, 1, 2**31 - 2),
        )
        require_choice("score", settings.score, SCORES)
        require_choice("side", settings.side, SIDES)
        require_choice("on_drift", on_drift, ON_DRIFT)
        least_miss_rate = float(settings.tails[-1].miss_rate)
        default_window = min(method.default_window(least_miss_rate), MAX_WINDOW)
        settings.window = checked_window(default_window if self.window is None else self.window)
        method.shared_settings(least_miss_rate)
        return settings


def seconds(name: str, duration: Duration | datetime.timedelta) -> float:
    """
    >>> seconds("max_age", "90m")
    5400.0
    """
    try:
        if isinstance(duration, datetime.timedelta):
            value = duration.total_seconds()
        elif isinstance(duration, str):
            value = float(duration[:-1]) * _UNIT_SECONDS[duration[-1]]
        else:
            value = float(duration) if is_number(duration) else math.nan
    except (LookupError, TypeError, ValueError):
        value = math.nan
    if not 0 < value < math.inf:
        raise SettingError(
            f"{name} must be a positive number of seconds, or like '90m', '36h' or '7d'; "
            f"got {duration!r}"
        )
    return value


def _checked_drift(given: Settings, on_drift: str) -> tuple[str, Drift | None]:
    """Drift settings ask for a monitor, also of a method that has none by default."""
    if not isinstance(given.drift, Drift | None):
        raise SettingError(f"drift must be a streamconf.drift.Drift; got {given.drift!r:.80}")
    if given.drift and given.on_drift == "default" and on_drift == "off":
        on_drift = "report"
    return on_drift, None if on_drift == "off" else given.drift or Drift()


def _checked_limits(limits: Any) -> tuple[float, float]:
    try:
        low, high = limits
        floor = -math.inf if low is None else as_float(low)
        ceiling = math.inf if high is None else as_float(high)
    except (TypeError, ValueError):
        floor = ceiling = math.nan
    if not floor < ceiling:
        raise SettingError(
            f"limits must be the least and greatest label, such as (0, inf); got {limits!r}"
        )
    return floor, ceiling
