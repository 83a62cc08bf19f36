"""From a file's cells to typed values. NULL marks a cell that cannot be used."""

import contextlib
import math
from dataclasses import dataclass, replace
from typing import Self

from streamconf.engine.config.replay import ReadOptions
from streamconf.kernels.state import LARGEST_VALUE, LARGEST_WEIGHT
from streamconf.replay.columns import Column, Kind
from streamconf.replay.database import Database
from streamconf.replay.numbers import NumberStyle, blank_sql, is_mostly_numbers
from streamconf.replay.sources import Source
from streamconf.replay.times import DateStyle, epoch_sql, infer_time_unit

__all__ = ["Spelling", "allowed_sql"]

_RANGES = {
    Kind.NUMBER: f"abs({{0}}) <= {LARGEST_VALUE}",
    Kind.TIME: "isfinite({0})",
    Kind.POSITIVE: f"{{0}} > 0 AND {{0}} <= {LARGEST_VALUE}",
    Kind.WEIGHT: f"{{0}} BETWEEN 0 AND {LARGEST_WEIGHT}",
    Kind.PROBABILITY: "{0} BETWEEN 0 AND 1",
    Kind.COUNT: "{0} BETWEEN 0 AND 2147483647 AND {0} = floor({0})",
    Kind.TEXT: "{0} <> ''",
    Kind.CODED: "{0} <> ''",
    Kind.VERBATIM: "{0} <> ''",
}


def allowed_sql(column: Column, value: str) -> str:
    """Whether a typed value is one that the column may hold."""
    allowed = _RANGES[column.kind].format(value)
    if column.may_be_blank:
        allowed = f"{value} NOTNULL" if column.kind.is_text else f"{allowed} OR isnan({value})"
    return f"coalesce({allowed}, false)"


@dataclass(frozen=True)
class _Cell:
    """A wanted column, the SQL name and type of its cells, and its unit if it has epoch times."""

    column: Column
    name: str
    type: str
    time_unit: str | None = None
    mostly_numbers: bool = False


@dataclass(frozen=True)
class Spelling:
    """How one file writes its numbers, times and features."""

    numbers: NumberStyle
    dates: DateStyle
    cells: tuple[_Cell, ...]

    @classmethod
    def infer(cls, database: Database, source: Source, rows: str, options: ReadOptions) -> Self:
        """Look at `rows`, some or all of the source's, for whatever the options leave open."""
        cells = [
            _settle_feature(database, rows, _Cell(column, f"c{place}", source.type_of(place)))
            for column, place in source.places.items()
        ]
        written = [c for c in cells if c.type == "VARCHAR" and not c.column.kind.is_text]
        times = [c.name for c in written if c.column.kind is Kind.TIME]
        others = [c.name for c in written if c.column.kind is not Kind.TIME]
        if options.decimal:
            numbers = NumberStyle(options.decimal, stated=True)
        else:
            numbers = NumberStyle.infer(database, rows, others + times, source.usual_decimal)
        if options.date_order:
            dates = DateStyle(options.date_order, options.time_zone)
        else:
            dates = DateStyle.infer(database, rows, times, options.time_zone)
        for i, cell in enumerate(cells):
            if cell.column.kind is Kind.TIME and not _is_temporal(cell):
                number = _number_sql(cell, numbers)
                cells[i] = replace(
                    cell,
                    time_unit=options.time_unit or infer_time_unit(database, rows, number),
                    mostly_numbers=bool(is_mostly_numbers(database, rows, f"{cell.name}::VARCHAR")),
                )
        return cls(numbers, dates, tuple(cells))

    @property
    def columns(self) -> list[Column]:
        return [cell.column for cell in self.cells]

    def values_sql(self) -> list[str]:
        return [self._value_sql(cell) for cell in self.cells]

    def _value_sql(self, cell: _Cell) -> str:
        text = f"{cell.name}::VARCHAR"
        if cell.column.kind.is_text:
            padded = f"prefix({text}, ' ') OR suffix({text}, ' ')"  # trimming every cell is slow
            value = f"CASE WHEN {padded} THEN trim({text}) ELSE coalesce({text}, '') END"
            if cell.column.may_be_blank and cell.column.kind is not Kind.VERBATIM:
                return f"CASE WHEN {blank_sql(text, is_text=True)} THEN '' ELSE {value} END"
            return value
        is_time = cell.column.kind is Kind.TIME
        value = self._time_sql(cell) if is_time else _number_sql(cell, self.numbers)
        return f"coalesce({value}, CASE WHEN {blank_sql(text)} THEN 'nan'::DOUBLE END)"

    def _time_sql(self, cell: _Cell) -> str:
        if _is_temporal(cell):
            return f"epoch({cell.name}::TIMESTAMPTZ)"
        epoch = epoch_sql(_number_sql(cell, self.numbers), cell.time_unit)
        if cell.type != "VARCHAR":
            return epoch
        date = self.dates.sql(cell.name)
        if cell.mostly_numbers:
            return f"coalesce({epoch}, {date})"
        # Among dates, a small number is a slip rather than a moment in 1970.
        return f"coalesce({date}, CASE WHEN {epoch} > 1e8 THEN {epoch} END)"

    def complaint(self, database: Database, column: Column, value: str | None) -> str:
        """Why a cell was refused, and the mend."""
        if value is None or not value.strip():
            return "the cell is empty"
        advice = None
        if column.kind is Kind.TIME:
            advice = self.dates.advice(database, value)
        if not column.kind.is_text:
            advice = advice or self.numbers.advice(database, value)
            limit = LARGEST_WEIGHT if column.kind is Kind.WEIGHT else LARGEST_VALUE
            with contextlib.suppress(ValueError):
                if limit < abs(float(value)) < math.inf:
                    advice = f"is past the limit of {limit:g}"
        shown = value if len(value) <= 60 else value[:57] + "..."
        return f"{shown!r} {advice or 'is not ' + column.kind.value}"


def _is_temporal(cell: _Cell) -> bool:
    return cell.type.startswith(("DATE", "TIMESTAMP"))


def _number_sql(cell: _Cell, numbers: NumberStyle) -> str:
    return numbers.sql(cell.name) if cell.type == "VARCHAR" else f"try_cast({cell.name} AS DOUBLE)"


def _settle_feature(database: Database, rows: str, cell: _Cell) -> _Cell:
    if cell.column.kind is not Kind.FEATURE:
        return cell
    # A column that is empty so far counts as numbers: text further down then fails, and so
    # brings on a look at the whole file.
    is_text = is_mostly_numbers(database, rows, f"{cell.name}::VARCHAR") is False
    return replace(cell, column=replace(cell.column, kind=Kind.CODED if is_text else Kind.NUMBER))
