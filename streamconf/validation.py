"""Checks of settings and columns that every package needs."""

import difflib
import math
import numbers
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamconf.errors import InputError, SettingError

_NOT_NUMBERS = (str, bytes, complex, np.datetime64, np.timedelta64)  # though numpy would cast them


def quoted(value: object) -> str:
    """A caller's value, short enough for a message."""
    try:
        return f"{value!r:.80}"
    except ValueError:  # Python will not spell out a number of thousands of digits
        return "a number too long to show"


def suggestion(name: object, choices: Collection[str]) -> str:
    """
    >>> suggestion("windwo", ["window", "method"])
    "did you mean 'window'?"
    """
    close = difflib.get_close_matches(str(name).lower(), choices, n=1)
    return f"did you mean {close[0]!r}?" if close else f"the choices are {', '.join(choices)}"


def require_choice(setting: str, name: object, choices: Collection[str]) -> None:
    if not isinstance(name, str) or name not in choices:
        raise SettingError(f"{setting} cannot be {name!r}; {suggestion(name, choices)}")


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def whole_number(name: str, value: Any, least: int = 1, most: int = 10**15) -> int:
    """A float that is whole, such as 1e5, counts too."""
    if not (is_number(value) and least <= value <= most and value == int(value)):
        raise SettingError(
            f"{name} must be a whole number, {least} to {most:,}; got {quoted(value)}"
        )
    return int(value)


def checked_flag(name: str, value: object) -> bool:
    """Text is refused, since "false" would count as true."""
    if not (isinstance(value, int | np.bool_) and value in (0, 1)):
        raise SettingError(f"{name} must be true or false; got {value!r:.80}")
    return bool(value)


def as_float(value: Any) -> float:
    """NaN for whatever is no number, text included."""
    try:
        return math.ldexp(value, 0)  # unlike `float`, it parses no text
    except (TypeError, ValueError, OverflowError):
        return math.nan


def floats(name: str, given: Any) -> NDArray[np.float64]:
    """Numbers of any shape as kernels take them. A missing one is NaN; text is refused.

    >>> floats("y", [1, None, True])
    array([ 1., nan,  1.])
    """
    try:
        values = np.asarray(given)
        if values.dtype == object and hasattr(given, "isna"):  # pandas' own missing value
            values = np.where(given.isna(), math.nan, values)
        elif type(given).__name__ == "MaskedArray":  # by name, which spares importing numpy.ma
            values = np.where(given.mask, math.nan, values)
        if values.dtype.kind in "biuf" or not any(
            issubclass(kind, _NOT_NUMBERS) for kind in set(map(type, values.flat))
        ):
            return np.require(values, np.float64, ["C", "W", "A", "E"])
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from None
    raise InputError(f"{name} must hold numbers, not text, dates or the like; got {quoted(given)}")


def as_list(column: Any) -> list[Any]:
    """A list, an array, or a pandas or Polars column as plain values. pandas' NA becomes None."""
    if hasattr(column, "isna"):
        column = column.astype(object).where(column.notna(), None)
    for method in ("tolist", "to_list"):
        if hasattr(column, method):
            return list(getattr(column, method)())
    return list(column)
