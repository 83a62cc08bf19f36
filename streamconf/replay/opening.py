"""Finds out what kind of file a path holds, after undoing its compression and encoding."""

import codecs
import gzip
import re
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

from streamconf.engine.config.replay import ReadOptions
from streamconf.errors import InputError, SettingError
from streamconf.replay.columns import Column
from streamconf.replay.delimited import Delimited
from streamconf.replay.json_lines import JsonLines
from streamconf.replay.parquet import Parquet
from streamconf.replay.sources import Source
from streamconf.replay.spool import naming_the_folder

__all__ = ["not_text", "open_source"]

_CHUNK_BYTES = 1 << 20
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_COMPRESSIONS = (b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh9")
# JSON Lines with a stray first line are reported as such. A table's first cell may be JSON too.
_JSON_LINES = re.compile(rb'\{\s*"[^"]*"\s*:|.*\n\{\s*"[^\t\n]*\}\s*(\n|$)')


def open_source(
    path: Path, scratch: Path, columns: Sequence[Column], options: ReadOptions
) -> Source:
    path = _unpack(path, scratch, options.encoding)
    head = _head(path).lstrip()
    if not head:
        raise InputError("the file is empty")
    if head.startswith(b"PAR1"):
        return Parquet(path, columns)
    if b"\0" in head[:64]:
        raise not_text(options.encoding)
    if head.startswith(b"[") and head[1:].lstrip().startswith(b"{"):
        raise InputError("it is one JSON array; write JSON Lines, with one object to a line")
    if _JSON_LINES.match(head):
        if options.decimal == ",":  # it would make 1234 of the number 1.234
            raise InputError("JSON has decimal points; leave out --decimal ,")
        return JsonLines(path, columns)
    return Delimited(path, columns)


def not_text(encoding: str | None) -> InputError:
    return InputError(
        f"it is not {encoding or 'UTF-8'} text. Name its encoding, as in --encoding cp1252 or "
        "--encoding utf-16, or save it as CSV in UTF-8"
    )


def _unpack(path: Path, scratch: Path, encoding: str | None) -> Path:
    """A regular file with the same content, uncompressed, and in UTF-8 without a mark if text."""
    if not path.is_file():  # a pipe can be read only once
        with path.open("rb") as pipe:
            path = _copy(pipe.read, scratch / "piped")
    if _head(path).startswith(b"\x1f\x8b"):
        try:
            with gzip.open(path) as packed:
                path = _copy(packed.read, scratch / "unpacked")
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"the gzip file is damaged or cut short ({error})") from None
    head = _head(path)
    if head.startswith(_WORKBOOKS):
        raise InputError("it is a workbook or a zip file; save the sheet as CSV, or unzip it")
    if head.startswith(_OTHER_COMPRESSIONS):
        raise InputError("it is compressed, and not by gzip; unpack it, or pipe it to /dev/stdin")
    if head.startswith(b"PAR1") or not (encoding or head.startswith(codecs.BOM_UTF8)):
        return path
    try:
        with path.open(encoding=encoding or "utf-8", newline="") as text:
            if text.read(1) != "\ufeff":
                text.seek(0)
            return _copy(lambda size: text.read(size).encode(), scratch / "decoded")
    except UnicodeError:
        raise not_text(encoding) from None
    except LookupError:
        raise SettingError(f"encoding {encoding!r} is unknown; try cp1252 or utf-16") from None


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def _copy(read: Callable[[int], bytes], target: Path) -> Path:
    while chunk := read(_CHUNK_BYTES):
        with naming_the_folder(), target.open("ab") as file:
            file.write(chunk)
    target.touch()
    return target
