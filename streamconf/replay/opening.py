"""Finds out what kind of file a path holds, after undoing its compression and encoding."""

import codecs
import gzip
import io
import re
import shutil
import zlib
from collections.abc import Sequence
from pathlib import Path

from streamconf.errors import InputError, SettingError
from streamconf.replay.columns import Column
from streamconf.replay.delimited import Delimited
from streamconf.replay.json_lines import JsonLines
from streamconf.replay.parquet import Parquet
from streamconf.replay.sources import Source

__all__ = ["not_text", "open_source"]


def open_source(
    path: Path, scratch: Path, columns: Sequence[Column], encoding: str | None
) -> Source:
    path = _unpack(path, scratch, encoding)
    head = _head(path).lstrip()
    if not head:
        raise InputError("the file is empty")
    if head.startswith(b"PAR1"):
        return Parquet(path, columns)
    if b"\0" in head[:64]:
        raise not_text(encoding)
    if head.startswith(b"[") and head[1:].lstrip().startswith(b"{"):
        raise InputError("it is one JSON array; write JSON Lines, with one object to a line")
    if re.match(rb'(.*\n)?\{\s*"', head):  # a stray first line is then reported as such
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
            path = _copy(pipe, scratch / "piped")
    if _head(path).startswith(b"\x1f\x8b"):
        try:
            with gzip.open(path) as packed:
                path = _copy(packed, scratch / "unpacked")
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"the gzip file is damaged or cut short ({error})") from None
    head = _head(path)
    if head.startswith(b"PAR1") or not (encoding or head.startswith(codecs.BOM_UTF8)):
        return path
    decoded = scratch / "decoded"
    try:
        with (
            path.open(encoding=encoding or "utf-8", newline="") as text,
            decoded.open("w", encoding="utf-8", newline="") as target,
        ):
            target.write(text.read(1).removeprefix("\ufeff"))
            shutil.copyfileobj(text, target)
    except UnicodeError:
        raise not_text(encoding) from None
    except LookupError:
        raise SettingError(f"encoding {encoding!r} is unknown; try cp1252 or utf-16") from None
    return decoded


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def _copy(stream: io.BufferedIOBase, target: Path) -> Path:
    with target.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return target
