"""The output file: plain CSV, one row for each prediction, in the order of the input."""

from collections.abc import Mapping, Sequence
from typing import IO, Any

import msgspec
import polars as pl
from numpy.typing import NDArray

from streamconf.replay.columns import Kind
from streamconf.replay.reader import Table
from streamconf.replay.spool import Spool

__all__ = ["Writer"]

_FORMULA_START = r"^[-=+@\t\r\n]"
_RESULT = "result:"


class Writer:
    """Writes rows of a table with their results.

    The input columns in `before` and `after` are copied to either side of the results. A result
    column of integers with an entry in `vocabularies` is written as those words.
    """

    def __init__(
        self,
        file: IO[bytes],
        table: Table,
        before: Sequence[str],
        after: Sequence[str],
        vocabularies: Mapping[str, Sequence[str]],
    ) -> None:
        self._file, self._table, self._has_header = file, table, False
        self._before, self._after = before, after
        coded = {n: texts for n, texts in table.vocabularies.items() if n in (*before, *after)}
        coded |= {_RESULT + name: list(words) for name, words in vocabularies.items()}
        self._words = {name: _as_text(pl.Series(words)) for name, words in coded.items()}
        self._held = Spool(table.scratch)

    def add(self, rows: pl.DataFrame, results: Mapping[str, NDArray[Any]]) -> None:
        """`rows` are from the table's batches, in the order that those came in."""
        columns = [_series(column).alias(_RESULT + name) for name, column in results.items()]
        copied = rows.select("position", *self._before)
        frame = copied.hstack([*columns, *(rows[name] for name in self._after)])
        # Only the end may show whether rows were skipped, and so whether they need numbers.
        if self._table.was_in_order and not self._table.may_skip:
            self._write(frame)
        else:
            self._held.append(frame)

    def finish(self) -> None:
        for frame in self._held if self._table.was_in_order else self._held.sorted_by("position"):
            self._write(frame)

    def _write(self, frame: pl.DataFrame) -> None:
        columns = (frame if self._table.skipped else frame.drop("position")).get_columns()
        if not self._has_header:  # as a row, since Polars would refuse a name that comes twice
            headers = _as_text(pl.Series([self._header(column.name) for column in columns]))
            headers.to_frame().transpose().write_csv(self._file, include_header=False)
            self._has_header = True
        cells = {column.name: self._cells(column) for column in columns}
        pl.DataFrame(cells).write_csv(self._file, include_header=False)

    def _header(self, name: str) -> str:
        if name in self._table.columns:
            return self._table.columns[name].header
        return "row" if name == "position" else name.removeprefix(_RESULT)

    def _cells(self, values: pl.Series) -> pl.Series:
        name = values.name
        kind = self._table.columns[name].kind if name in self._table.columns else None
        if name == "position":
            return values + 1
        if name in self._words:
            return self._words[name].gather(values)
        if kind is Kind.COUNT:
            return values.cast(pl.Int64)
        if kind is Kind.VERBATIM:
            number = values.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            return values.zip_with(number.is_not_null(), _as_text(values)).replace("", None)
        return _as_text(values) if values.dtype == pl.String else values


def _series(column: NDArray[Any]) -> pl.Series:
    """A set of classes is written as JSON."""
    if column.dtype != object:
        return pl.Series(column)
    items = column.tolist()
    if isinstance(items[0], list | tuple):
        return pl.Series(list(map(msgspec.json.encode, items))).cast(pl.String)
    return pl.Series(items, dtype=pl.String)


def _as_text(texts: pl.Series) -> pl.Series:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    if not (texts < "A").any():  # every such start sorts below the letters
        return texts
    return texts.str.replace(_FORMULA_START, "'$0")
