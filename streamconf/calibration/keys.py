"""What may be a key."""

import numbers
import zlib
from typing import Any, TypeAlias

from streamconf.errors import InputError
from streamconf.validation import quoted

Key: TypeAlias = str | int | tuple["Key", ...] | None

MAX_KEY_LENGTH = 1024
MAX_HORIZON = 10_000  # each horizon of a forecast is calibrated under a key of its own
_MAX_PARTS = 16


def checked_key(key: Any) -> Key:
    """`key` as plain values that a snapshot can hold."""
    if isinstance(key, tuple) and len(key) <= _MAX_PARTS:
        return tuple(map(_checked_part, key))
    return _checked_part(key)


def stored_key(key: Any) -> Key:
    """A key from a snapshot, in which tuples have become lists."""
    return checked_key(tuple(key) if isinstance(key, list) else key)


def key_seed(key: Key, seed: int) -> int:
    """From the key as a file would spell it, so that the library and the engine draw alike."""
    return seed << 32 | zlib.crc32(b"" if key is None else str(key).encode())


def _checked_part(part: Any) -> Key:
    if isinstance(part, str):
        if len(part) > MAX_KEY_LENGTH:
            raise InputError(f"key has {len(part):,} characters; the limit is {MAX_KEY_LENGTH:,}")
        try:
            return part.encode().decode()
        except UnicodeError:
            raise InputError(f"key is not valid text: {part!r:.80}") from None
    if isinstance(part, numbers.Integral) and abs(int(part)) < 2**63:
        return int(part)
    if part is None:
        return None
    raise InputError(
        f"key must be text, a whole number or a short tuple of those; got {quoted(part)}"
    )
