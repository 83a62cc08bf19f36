"""Errors for a name that is not among the choices."""

import difflib
from collections.abc import Collection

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
