"""From a file to checked batches of numpy columns, in time order.

The whole file is parsed and checked before the first batch, so a bad row costs no work and
leaves no output. Rows wait in a scratch database that spills to disk.
"""

import contextlib
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from streamconf.engine.config.replay import ReadOptions
from streamconf.errors import InputError, SettingError
from streamconf.replay.cells import Spelling, allowed_sql
from streamconf.replay.columns import Column, Kind, match_columns
from streamconf.replay.database import Database, connect, literal, reserve_memory
from streamconf.replay.delimited import Delimited
from streamconf.replay.rows import Rows
from streamconf.replay.sources import JsonLines, Parquet, Source, not_text, unpack
from streamconf.replay.totals import flag_totals

__all__ = ["BATCH_ROWS", "Column", "Kind", "ReadOptions", "Rows", "Skipped", "Table", "read_table"]

BATCH_ROWS = 61_440  # half of a DuckDB row group
SAMPLE_ROWS = 500
_REFUSED = "refused by the engine"

Wanted = Sequence[Column]
MoreColumns = Callable[[Sequence[str]], Wanted]


@dataclass
class Skipped:
    """Rows that were left out for one reason, and the first of them."""

    reason: str
    rows: int
    example: str


@contextlib.contextmanager
def read_table(
    path: Path, columns: Wanted, options: ReadOptions | None = None, more: MoreColumns | None = None
) -> Iterator["Table"]:
    """Read and check a CSV, TSV, JSON Lines or Parquet file, gzipped or not.

    `more` is given the file's headers and returns further columns to read, for those whose
    names are not known beforehand.
    """
    options = options or ReadOptions()
    with (
        tempfile.TemporaryDirectory(prefix="streamconf-") as scratch,
        connect(Path(scratch)) as database,
    ):
        try:
            source = _open_source(database, path, Path(scratch), columns, options)
            if more:
                source.places |= match_columns(more(source.headers), source.headers)
            table = Table(database, path, source, options)
        except UnicodeDecodeError:
            raise InputError(f"{path}: {not_text(options.encoding)}") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except duckdb.Error as error:
            raise InputError(f"{path}: {str(error).splitlines()[0]}") from error
        try:
            yield table
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:  # a full disk, say
            raise OSError(str(error).splitlines()[0]) from error


def _open_source(
    database: Database, path: Path, scratch: Path, columns: Wanted, options: ReadOptions
) -> Source:
    path = unpack(path, scratch, options.encoding)
    with path.open("rb") as file:
        head = file.read(4096).lstrip()
    if not head:
        raise InputError("the file is empty")
    if head.startswith(b"PAR1"):
        return Parquet(database, path, columns)
    if b"\0" in head[:64]:
        raise not_text(options.encoding)
    if head.startswith(b"[") and head[1:].lstrip().startswith(b"{"):
        raise InputError("it is one JSON array; write JSON Lines, with one object to a line")
    if re.match(rb'(.*\n)?\{\s*"', head):  # a stray first line is then reported as such
        return JsonLines(database, path, columns)
    return Delimited(path, scratch, columns)


class Table:
    """The usable rows of a file. In `database` they are the table `input`, in the file's order."""

    def __init__(self, database: Database, path: Path, source: Source, options: ReadOptions):
        self.database = database
        self.path = path
        self.skipped: list[Skipped] = []
        self._source = source
        self._options = options
        reserve_memory(database, len(source.places))
        if any(column.kind is Kind.TIME for column in source.places):
            self._set_zone(options.time_zone)
        try:
            self._load()
        except duckdb.InvalidInputException:
            if not source.tidy():
                raise
            self._load()
        self._drop_bad_rows()
        [(self._extent, self.size)] = self._ask("SELECT max(rowid) + 1, count(*) FROM input")
        if not self.size:
            because = f" that can be used: {self.skipped[0].example}" if self.skipped else ""
            raise InputError(f"there are no rows below the header{because}")
        self.vocabularies = {
            name: self._build_vocabulary(name)
            for name, column in self.columns.items()
            if column.kind is Kind.CODED
        }
        """The texts of each coded column, by code."""
        self.was_in_order = "time" not in self.columns or self._is_in_time_order()

    def batches(self, size: int = BATCH_ROWS) -> Iterator[Rows]:
        """The rows in time order, ties in the file's order, each with its `position` in the file.

        Numbers and times (epoch seconds) are floats, NaN where blank. Text is an array of `str`
        objects, and a coded column holds indexes into its vocabulary.
        """
        values = {"position": "position"} | {
            name: self._fetch_sql(name)
            for name, column in self.columns.items()
            if column.kind is not Kind.VERBATIM
        }
        select = "SELECT " + ", ".join(f"{sql} AS f{i}" for i, sql in enumerate(values.values()))
        table, extent = "input", self._extent
        if not self.was_in_order:
            self.database.execute(
                f"CREATE TABLE IF NOT EXISTS ordered AS {select} FROM input"
                f" ORDER BY {self.sql_name('time')}, position"
            )
            select, table, extent = "SELECT *", "ordered", self.size
        for start in range(0, extent, size):
            fetched = self.database.execute(
                f"{select} FROM {table} WHERE rowid >= {start} AND rowid < {start + size}"
            ).fetchnumpy()
            rows = Rows(zip(values, map(np.asarray, fetched.values()), strict=True))
            if rows.size:
                yield rows

    def discard(self, positions: NDArray[np.int64], why: str) -> None:
        """Skip rows that were read well but refused later. `why` is about the first of them."""
        self.database.execute("DELETE FROM input WHERE position IN ?", [positions.tolist()])
        if not self.skipped or self.skipped[-1].reason != _REFUSED:
            self.skipped.append(Skipped(_REFUSED, 0, f"{self.locate(int(positions[0]))}: {why}"))
        self.skipped[-1].rows += len(positions)

    def sql_name(self, name: str) -> str:
        """What a column is called in the table `input`."""
        return f"v{list(self.columns).index(name)}"

    def header(self, name: str) -> str:
        """What a column is called in the file."""
        return self._source.headers[self._place(name)].strip()

    def locate(self, position: int) -> str:
        """Where in the file a row is, as "line 12"."""
        return self._source.locate(position)[0]

    def _place(self, name: str) -> int:
        return next(place for column, place in self._source.places.items() if column.name == name)

    def _ask(self, sql: str) -> list[tuple[Any, ...]]:
        return self.database.execute(sql).fetchall()

    def _set_zone(self, zone: str) -> None:
        try:
            self.database.execute(f"SET TimeZone = {literal(zone)}")
        except duckdb.Error:
            raise SettingError(f"time zone {zone!r} is unknown; write it as Europe/Oslo") from None

    def _load(self) -> None:
        """Parse the file as its first rows suggest, and look at all rows only if that fails."""
        everything = self._source.sql()
        self.database.execute(
            f"CREATE OR REPLACE TABLE head AS FROM {everything} LIMIT {SAMPLE_ROWS}"
        )
        self._parse(Spelling.infer(self.database, self._source, "head", self._options))
        if self._faults:
            spelling = Spelling.infer(self.database, self._source, everything, self._options)
            if spelling != self._spelling:
                self._parse(spelling)

    def _parse(self, spelling: Spelling) -> None:
        self._spelling = spelling
        self.columns = {column.name: column for column in spelling.columns}
        values = ", ".join(f"{sql} AS v{i}" for i, sql in enumerate(spelling.values_sql()))
        self.database.execute(
            "CREATE OR REPLACE TABLE input AS"
            f" SELECT position, intact, {values} FROM {self._source.sql()}"
        )
        if self._source.may_end_with_totals:
            numbers = [column.name for column in spelling.columns if column.kind is Kind.NUMBER]
            flag_totals(self.database, [self.sql_name(name) for name in numbers])
        self._faults: list[tuple[str, int, int]] = self._ask(
            f"SELECT fault, count(*), min(position) FROM (SELECT position, {self._fault_sql()}"
            " AS fault FROM input) WHERE fault NOTNULL GROUP BY fault ORDER BY 3"
        )

    def _fault_sql(self) -> str:
        """The name of a row's first bad column, '' if its shape is wrong, NULL if it is good."""
        cases = ["WHEN NOT intact THEN ''"]
        for name, column in self.columns.items():
            value = self.sql_name(name)
            bad = f"NOT {allowed_sql(column, value)}"
            if column.needed_by in self.columns:
                other = self.columns[column.needed_by]
                filled = allowed_sql(replace(other, may_be_blank=False), self.sql_name(other.name))
                bad += f" OR (isnan({value}) AND {filled})"
            cases.append(f"WHEN {bad} THEN {literal(name)}")
        return f"CASE {' '.join(cases)} END"

    def _drop_bad_rows(self) -> None:
        for name, count, position in self._faults:
            example = self._describe_fault(name, position)
            if not self._options.skip_bad_rows:
                total = sum(count for _, count, _ in self._faults)
                raise InputError(example + _offer_skipping(total))
            reason = f"bad value in column {self.header(name)!r}" if name else "malformed line"
            self.skipped.append(Skipped(reason, count, example))
        if self._faults:
            self.database.execute(f"DELETE FROM input WHERE {self._fault_sql()} NOTNULL")

    def _describe_fault(self, name: str, position: int) -> str:
        where, malformation = self._source.locate(position)
        if not name:
            return f"{where}: {malformation}"
        [(value,)] = self._ask(
            f"SELECT c{self._place(name)}::VARCHAR FROM {self._source.sql()}"
            f" WHERE position = {position} LIMIT 1"
        )
        column = self.columns[name]
        complaint = self._spelling.complaint(self.database, column, value)
        return f"{where}, column {self.header(name)!r}: {complaint}"

    def _build_vocabulary(self, name: str) -> list[str]:
        value = self.sql_name(name)
        self.database.execute(
            f"CREATE TYPE {value}_code AS ENUM (SELECT DISTINCT {value} FROM input ORDER BY 1)"
        )
        [(texts,)] = self._ask(f"SELECT enum_range(NULL::{value}_code)")
        return list(texts)

    def _fetch_sql(self, name: str) -> str:
        value = self.sql_name(name)
        is_coded = name in self.vocabularies
        return f"enum_code({value}::{value}_code)::BIGINT" if is_coded else value

    def _is_in_time_order(self) -> bool:
        time = self.sql_name("time")
        return not self._ask(
            f"FROM (SELECT {time} < lag({time}) OVER () AS back FROM input) WHERE back LIMIT 1"
        )


def _offer_skipping(bad_rows: int) -> str:
    if bad_rows == 1:
        return "\nMend this row, or pass --skip-bad-rows to leave it out."
    return f"\n{bad_rows:,} rows are bad. Mend them, or pass --skip-bad-rows to leave them out."
