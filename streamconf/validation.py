"""Checks of settings that every package needs."""

import difflib
import numbers
from collections.abc import Collection
from typing import Any

from streamconf.errors import SettingError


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


def whole_number(name: str, value: Any, least: int = 1, most: int = 10**15) -> int:
    """A float that is whole, such as 1e5, counts too."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and least <= value <= most and value == int(value)):
        raise SettingError(f"{name} must be a whole number, {least} to {most:,}; got {value!r:.80}")
    return int(value)
