"""Confidence levels, which users give as decimals and ranks need as exact fractions."""

import itertools
import math
import numbers
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

from streamconf.errors import SettingError

MAX_LEVELS = 100
_LARGEST_DENOMINATOR = 10**8  # times the largest window, still exact in a double


def checked_level(level: object, name: str = "confidence_level") -> float:
    """`level` as a float, or a `SettingError` that says how to mend it."""
    if isinstance(level, bool) or not isinstance(level, numbers.Real):
        raise SettingError(f"{name} must be a number between 0 and 1, such as 0.9; got {level!r}")
    value = float(str(level)) if not isinstance(level, Fraction) else float(level)
    if not (math.isfinite(value) and 0 < miss_rate(value) < 1):
        hint = f"; did you mean {value / 100:.10g}?" if 1 < value < 100 else ""
        raise SettingError(f"{name} must lie strictly between 0 and 1; got {level}{hint}")
    return value


def checked_levels(levels: Any) -> tuple[float, ...]:
    """One level or several, in the order given."""
    several = isinstance(levels, Iterable) and not isinstance(levels, str)
    checked = tuple(
        map(checked_level, itertools.islice(levels if several else [levels], MAX_LEVELS + 1))
    )
    if not 1 <= len(checked) <= MAX_LEVELS:
        got = "more" if checked else "none"
        raise SettingError(f"confidence_level takes 1 to {MAX_LEVELS} levels; got {got}")
    if len(set(map(miss_rate, checked))) < len(checked):
        raise SettingError(f"confidence_level names a level twice: {list(checked)}")
    return checked


def miss_rate(level: float) -> Fraction:
    """One minus the level that was meant.

    >>> miss_rate(0.9), miss_rate(2 / 3)
    (Fraction(1, 10), Fraction(1, 3))
    """
    return 1 - Fraction(level).limit_denominator(_LARGEST_DENOMINATOR)


def rate_fields(rate: Fraction) -> tuple[float, float, float]:
    """The fields of a kernel's MISS_RATE record."""
    return rate.numerator, rate.denominator, float(rate)


def percent(level: float) -> str:
    """A level as column names and metric labels spell it.

    >>> percent(0.9), percent(0.975)
    ('90', '97.5')
    """
    return f"{100 * level:.10g}"


def place_of(level: float, levels: tuple[float, ...]) -> int:
    try:
        for place, candidate in enumerate(levels):
            if abs(candidate - level) < 0.5 / _LARGEST_DENOMINATOR:
                return place
    except TypeError:
        pass
    raise SettingError(f"level {level!r:.80} was not calibrated; the levels are {list(levels)}")
