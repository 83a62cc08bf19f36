"""A file of any supported format, shown to SQL as numbered records of cells."""

import abc
import codecs
import gzip
import io
import itertools
import shutil
import zlib
from collections.abc import Sequence
from pathlib import Path

from streamconf.errors import InputError, SettingError
from streamconf.replay.columns import Column, match_columns
from streamconf.replay.database import Database, file_literal, literal

__all__ = ["JsonLines", "Parquet", "Source", "not_text", "unpack"]


class Source(abc.ABC):
    """A file whose header has been matched to the wanted columns."""

    usual_decimal: str | None = "."
    """The decimal mark to assume if no cell proves one."""

    may_end_with_totals = False

    headers: list[str]
    places: dict[Column, int]

    @abc.abstractmethod
    def sql(self) -> str:
        """A relation of `position` (from 0), `intact`, and `c3` for the cells at place 3."""

    @abc.abstractmethod
    def locate(self, position: int) -> tuple[str, str]:
        """Where a record is, as "line 12", and what is wrong with it if it is not intact."""

    def type_of(self, place: int) -> str:
        return "VARCHAR"

    def tidy(self) -> bool:
        """Rewrite a file that DuckDB refused. False if there is nothing more to try."""
        return False

    def _wanted(self) -> list[int]:
        return sorted(set(self.places.values()))


class Parquet(Source):
    def __init__(self, database: Database, path: Path, columns: Sequence[Column]) -> None:
        self._scan = f"read_parquet({file_literal(path)}, hive_partitioning = false)"
        described = database.execute(f"DESCRIBE FROM {self._scan}").fetchall()
        self.headers = [row[0] for row in described]
        self._types: list[str] = [row[1] for row in described]
        self.places = match_columns(columns, self.headers)

    def sql(self) -> str:
        cells = ", ".join(f"#{place + 1} AS c{place}" for place in self._wanted())
        return (
            f"(SELECT row_number() OVER () - 1 AS position, true AS intact, {cells}"
            f" FROM {self._scan})"
        )

    def locate(self, position: int) -> tuple[str, str]:
        return f"row {position + 1}", ""

    def type_of(self, place: int) -> str:
        return self._types[place]


class JsonLines(Source):
    def __init__(self, database: Database, path: Path, columns: Sequence[Column]) -> None:
        self._path = path
        self._scan = (
            f"read_ndjson_objects({file_literal(path)}, ignore_errors = true,"
            " hive_partitioning = false, compression = 'uncompressed')"
        )
        # Any line may be the first to have a field, so all of them are asked.
        fields = f"SELECT DISTINCT unnest(json_keys(json)) FROM {self._scan} ORDER BY 1"
        self.headers = [name for (name,) in database.execute(fields).fetchall()]
        if not self.headers:
            raise InputError("no line holds a whole JSON object; write one object to a line")
        self.places = match_columns(columns, self.headers)

    def sql(self) -> str:
        wanted = self._wanted()
        escaped = (self.headers[place].replace("~", "~0").replace("/", "~1") for place in wanted)
        pointers = ", ".join(literal(f"/{name}") for name in escaped)
        cells = ", ".join(f"cells[{i + 1}] AS c{place}" for i, place in enumerate(wanted))
        return (
            f"(SELECT position, intact, {cells} FROM (SELECT row_number() OVER () - 1 AS position,"
            " coalesce(prefix(json, '{'), false) AS intact,"
            f" json_extract_string(json, [{pointers}]) AS cells FROM {self._scan}))"
        )

    def locate(self, position: int) -> tuple[str, str]:
        with self._path.open("rb") as file:
            filled = (number for number, line in enumerate(file, 1) if line.strip())
            return f"line {next(itertools.islice(filled, position, None))}", "not a JSON object"


def not_text(encoding: str | None) -> InputError:
    return InputError(
        f"it is not {encoding or 'UTF-8'} text. Name its encoding, as in --encoding cp1252 or "
        "--encoding utf-16, or save it as CSV in UTF-8"
    )


def unpack(path: Path, scratch: Path, encoding: str | None) -> Path:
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
    if head == b"PAR1" or not (encoding or head.startswith(codecs.BOM_UTF8)):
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
        return file.read(4)


def _copy(stream: io.BufferedIOBase, target: Path) -> Path:
    with target.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return target
