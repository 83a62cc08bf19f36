"""What may be a class, and the order in which classes became known."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from streamconf.calibration.keys import MAX_KEY_LENGTH, Key, checked_key
from streamconf.errors import InputError
from streamconf.validation import quoted

Class: TypeAlias = bool | int | float | str
Places: TypeAlias = dict[Any, int]

UNLISTED = 0  # the place of every class that has none of its own


def checked_class(name: Any) -> Class:
    """`name` as a plain value that a snapshot can hold. As in a dict, 1, 1.0 and True are one."""
    plain = name.item() if isinstance(name, np.generic) else name
    try:
        if isinstance(plain, bool) or (
            isinstance(plain, float) and checked_key(int(plain)) == plain
        ):
            return plain
        if isinstance(plain, int | str) and isinstance(checked := checked_key(plain), int | str):
            return checked
    except (ValueError, OverflowError):
        pass
    raise InputError(
        f"a class must be true or false, a whole number or text of up to {MAX_KEY_LENGTH:,} "
        f"characters; got {quoted(name)}"
    )


def class_key(name: Class, key: Key) -> Key:
    """The calibrator's key for the scores of one class under one of the caller's keys."""
    part = name if isinstance(name, str) else int(name)
    return (part, *key, None) if isinstance(key, tuple) else (part, key)


class Classes:
    """`places` counts from 1, and only ever grows, so issued sets can share it."""

    def __init__(self, limit: int) -> None:
        self.places: Places = {}
        self._limit = limit

    def unknown(self, names: Iterable[Any]) -> list[Class]:
        """Those of `names` that `add` would need, if they are classes and within the limit."""
        try:
            new = [checked_class(name) for name in dict.fromkeys(names) if name not in self.places]
        except TypeError as error:
            raise InputError(f"a class must be a single value: {error}") from None
        if new and len(self.places) + len(new) > self._limit:
            raise too_many_classes(new[-1], self._limit)
        return new

    def add(self, new: Iterable[Class]) -> None:
        for name in new:
            self.places.setdefault(name, len(self.places) + 1)


def too_many_classes(name: Class, limit: int) -> InputError:
    return InputError(
        f"class {name!r:.80} would pass the limit of {limit:,} classes; "
        "raise max_classes if the classes are right"
    )
