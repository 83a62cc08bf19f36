"""The stored form of all state: versioned, checksummed MessagePack. Nothing in it is executed.

    "streamconf" NUL | version, 2 bytes big-endian | SHA-256 of the version and body | body

The body is `[kind, content]`. An array is extension 1, holding `[dtype, shape, bytes]`.
An extension holds under 4 GiB, so a very large array is a list of shorter ones.
"""

import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamconf.errors import SettingError, StateError
from streamconf.storage.files import FilePath, write_atomically

FORMAT_VERSION = 1

_MAGIC = b"streamconf\0"
_VERSION_END = len(_MAGIC) + 2
_BODY_START = _VERSION_END + 32
_ARRAY = 1
PIECE_BYTES = 1 << 30


def seal(kind: str, content: object) -> bytes:
    """`content` is plain data, msgspec structs and numeric arrays."""
    version = FORMAT_VERSION.to_bytes(2, "big")
    body = msgspec.msgpack.encode((kind, content), enc_hook=_encode_array)
    return b"".join((_MAGIC, version, _checksum(version, body), body))


def unseal(kind: str, data: bytes) -> Any:
    """The content, with structs as dicts and arrays read-only."""
    if data[: len(_MAGIC)] != _MAGIC:
        raise StateError(f"this is not a saved streamconf {kind}")
    version, body = data[len(_MAGIC) : _VERSION_END], memoryview(data)[_BODY_START:]
    intact = _checksum(version, body) == data[_VERSION_END:_BODY_START]
    if (number := int.from_bytes(version, "big")) > FORMAT_VERSION:
        raise StateError(
            f"the saved {kind} has format version {number}, and this release reads up to "
            f"{FORMAT_VERSION}: it is from a newer streamconf, so upgrade to open it"
        )
    if not intact:
        raise StateError(f"the saved {kind} is damaged: its checksum does not match")
    with checking(kind):
        found, content = msgspec.msgpack.decode(body, ext_hook=_decode_array)
    if found != kind:
        raise StateError(f"this is a saved {found}, not a saved {kind}")
    return content


@contextlib.contextmanager
def checking(kind: str) -> Iterator[None]:
    """Report content of the wrong shape as damage, whatever it trips over."""
    try:
        yield
    except StateError:
        raise
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        SettingError,
        TypeError,
        ValueError,
        msgspec.MsgspecError,
    ) as error:
        raise StateError(f"the saved {kind} is damaged: {error!r}") from error


def require(condition: object, what: str) -> None:
    if not condition:
        raise StateError(f"the saved state is damaged: {what}")


def checked_array(value: Any, dtype: type[Any], *shape: int) -> NDArray[Any]:
    """A writable copy of a stored array of this type and shape, where -1 is any length."""
    in_pieces = isinstance(value, list) and {type(piece) for piece in value} == {np.ndarray}
    value = np.concatenate(value) if in_pieces else value
    fits = isinstance(value, np.ndarray) and value.dtype == dtype and value.ndim == len(shape)
    require(fits, "an array has the wrong type")
    sizes = zip(shape, value.shape, strict=True)
    require(all(wanted in (-1, size) for wanted, size in sizes), "an array has the wrong size")
    return np.array(value, copy=not in_pieces)


class Saveable:
    """Save, load, copy and pickle, for a class that has `KIND`, `_export` and `_restore`."""

    __slots__ = ()
    KIND: ClassVar[str]

    def _export(self) -> object:
        raise NotImplementedError

    @classmethod
    def _restore(cls, content: Any) -> Self:
        raise NotImplementedError

    def to_bytes(self) -> bytes:
        return seal(self.KIND, self._export())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        content = unseal(cls.KIND, data)
        with checking(cls.KIND):
            return cls._restore(content)

    def save(self, path: FilePath) -> None:
        """Write the whole state; the file is replaced atomically."""
        write_atomically(path, self.to_bytes())

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read what `save` wrote. A damaged or newer file raises `StateError`."""
        try:
            return cls.from_bytes(Path(path).read_bytes())
        except StateError as error:
            raise StateError(f"{path}: {error}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(),)


def _checksum(version: bytes, body: bytes | memoryview) -> bytes:
    digest = hashlib.sha256(version)
    digest.update(body)
    return digest.digest()


def _encode_array(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
        raise TypeError(f"cannot store a {type(value).__name__}")
    if value.nbytes > PIECE_BYTES and len(value) > 1:
        return np.array_split(value, min(len(value), value.nbytes // PIECE_BYTES + 1))
    cells = np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
    return msgspec.msgpack.Ext(
        _ARRAY, msgspec.msgpack.encode((value.dtype.str, value.shape, cells))
    )


def _decode_array(code: int, data: memoryview) -> NDArray[Any]:
    dtype, shape, cells = msgspec.msgpack.decode(data, type=tuple[str, list[int], memoryview])
    require(code == _ARRAY and dtype[1:2] in ("b", "i", "u", "f"), "it holds an unknown type")
    return np.frombuffer(cells, dtype).reshape(shape)
