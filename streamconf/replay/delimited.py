"""CSV and its relatives: find the header and the separator, and split the lines into cells."""

import _csv
import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from streamconf.errors import InputError
from streamconf.kernels.csv_shape import is_regular
from streamconf.replay.columns import Column, count_matches, match_columns
from streamconf.replay.sources import MAX_LINE_BYTES, Source, cell_name, numbered, read_lines
from streamconf.replay.totals import ends_with_total

__all__ = ["Delimited"]

SEPARATORS = ",;\t|"
HEADER_SEARCH_LINES = 100

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


class Delimited(Source):
    """Polars reads each block of lines that keeps to RFC 4180, and may misread any other.

    Those go through Python's csv module, which is slower but can say what it found on each line.
    """

    def __init__(self, path: Path, columns: Sequence[Column]) -> None:
        self._path = path
        with path.open("rb") as file:
            lines = _first_lines(read_lines(file), 2 * HEADER_SEARCH_LINES)
        self._lines_above, self._separator, self.headers = _find_header(lines, columns)
        self._start = sum(map(len, lines[: self._lines_above]))
        self.places = match_columns(columns, self.headers)
        # Semicolons are what spreadsheets write where the decimal mark is a comma.
        self.usual_decimal = None if self._separator == ";" else "."
        self.may_end_with_totals = ends_with_total(path)

    def frames(self) -> Iterator[pl.DataFrame]:
        position = 0
        with self._path.open("rb") as file:
            file.seek(self._start)
            while block := read_lines(file):
                if (cells := self._split_regular(block)) is not None:
                    yield numbered(cells, position)
                    position += cells.height
                else:
                    records = self._split_slowly(block, file)
                    yield self._frame(records, position)
                    position += len(records)

    def locate(self, position: int) -> tuple[str, str]:
        line, cells = next(itertools.islice(self._records(), position, None))
        shown = self._separator.join(cells)[:60]
        if self._is_intact(cells):
            return f"line {line}", f"{shown!r} holds the totals of the rows above it"
        return f"line {line}", (
            f"{shown!r} has {len(cells)} cell{'s' * (len(cells) != 1)} "
            f"where the header has {len(self.headers)}"
        )

    def _split_regular(self, block: bytes) -> pl.DataFrame | None:
        names = [cell_name(place) for place in range(len(self.headers))]
        # Under a header, no first cell can pass for the mark of a compressed file.
        header = self._separator.join(names).encode() + b"\n"
        text = b"".join([header, block, b"" if block.endswith(b"\n") else b"\n"])
        shape = np.frombuffer(text, np.uint8), ord(self._separator), len(names)
        if len(names) < 2 or not is_regular(*shape):
            return None
        if not block.isascii():
            block.decode()  # raises the error that names the encoding as the cause
        cells = pl.read_csv(
            text, separator=self._separator, columns=self._wanted(), infer_schema=False
        )
        return None if _may_have_empty_row(cells) else cells

    def _split_slowly(self, block: bytes, file: IO[bytes]) -> list[list[str]]:
        """If the block ends within a quoted cell, `file` goes back to the start of its record."""
        lines = block.splitlines(keepends=True)
        records, lines_read = [], 0
        reader = self._reader(map(bytes.decode, lines))
        try:
            for cells in reader:
                lines_read = reader.line_num
                if cells:
                    records.append(cells)
        except csv.Error:
            if not lines_read:
                for _ in self._records():  # raises, with the number of the line
                    pass
                raise InputError("a row is longer than the limit of 1 MiB") from None
            file.seek(-sum(map(len, lines[lines_read:])), io.SEEK_CUR)
        return records

    def _frame(self, records: list[list[str]], first: int) -> pl.DataFrame:
        width = len(self.headers)
        filled = [row for row, cells in enumerate(records) if "".join(cells).strip()]
        records = [records[row] for row in filled]
        intact = [len(cells) == width or self._is_intact(cells) for cells in records]
        columns = [
            pl.Series(cell_name(n), [r[n] if n < len(r) else None for r in records], pl.String)
            for n in self._wanted()
        ]
        return pl.DataFrame(columns).with_columns(
            position=pl.Series(filled, dtype=pl.Int64) + first,
            intact=pl.Series(intact, dtype=pl.Boolean),
        )

    def _is_intact(self, cells: list[str]) -> bool:
        """Whether a record differs from the header only by trailing separators."""
        surplus = cells[len(self.headers) :] + self.headers[len(cells) :]
        return not "".join(surplus).strip()

    def _reader(self, lines: Iterable[str]) -> "_csv.Reader":
        return csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True)

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Each record below the header, with the number of its first line."""
        with self._path.open(encoding="utf-8", newline="") as file:
            reader = self._reader(itertools.islice(file, self._lines_above, None))
            line = self._lines_above + 1
            try:
                for cells in reader:
                    if cells:
                        yield line, cells
                    line = self._lines_above + reader.line_num + 1
            except csv.Error as error:
                raise InputError(f"line {line}: check its quotation marks ({error})") from None


def _may_have_empty_row(cells: pl.DataFrame) -> bool:
    """Of the wanted cells, that is. Most rows show at their first byte that they are not."""
    for name in cells.columns:
        unfilled = (cells[name] < "!").fill_null(True)
        if not unfilled.any():
            return False
        cells = cells.filter(unfilled)
    blanks = (pl.col(name).fill_null("").str.strip_chars() == "" for name in cells.columns)
    return bool(cells.select(pl.all_horizontal(blanks).any()).item())


def _first_lines(block: bytes, count: int) -> list[bytes]:
    lines = re.finditer(rb"[^\r\n]*(\r\n?|\n|$)", block)
    return [line[0] for line in itertools.islice(lines, count)]


def _find_header(lines: list[bytes], columns: Sequence[Column]) -> tuple[int, str, list[str]]:
    """The header's last line, its separator and its cells."""
    texts = [line.decode() for line in lines]
    candidates = []
    for number, separator in itertools.product(range(len(texts[:HEADER_SEARCH_LINES])), SEPARATORS):
        if texts[number].strip():
            with contextlib.suppress(csv.Error):
                reader = csv.reader(texts[number:], delimiter=separator, skipinitialspace=True)
                cells = next(reader)
                candidates.append((number + reader.line_num, separator, cells))
    if not candidates:
        raise InputError("it has no header line")
    # What is above the header is passed over, so a fuller one further down must not win.
    required = [column for column in columns if column.required]
    for candidate in candidates:
        if count_matches(required, candidate[2]) == len(required) > 1:
            return candidate
    best = max(candidates, key=lambda candidate: count_matches(columns, candidate[2]))
    if count_matches(columns, best[2]):
        return best
    return max(candidates, key=lambda candidate: len(candidate[2]))
