"""From a file's cells to typed values. Null marks a cell that cannot be used."""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from streamconf.engine.config.replay import ReadOptions
from streamconf.kernels.state import LARGEST_VALUE, LARGEST_WEIGHT
from streamconf.replay.columns import Column, Kind
from streamconf.replay.dates import DateStyle
from streamconf.replay.epochs import EpochStyle, from_local, seconds_of
from streamconf.replay.numbers import (
    NumberStyle,
    first_reading,
    is_blank,
    lead_of_numbers,
    nan_if_blank,
    only,
)
from streamconf.replay.sources import Source, cell_name

__all__ = ["Spelling"]

Frames = Callable[[], Iterable[pl.DataFrame]]
_NO_UNIT = EpochStyle()
_EARLIEST_AMONG_DATES = 1e8  # a smaller number is a slip rather than a moment in the 1970s


@dataclass(frozen=True)
class _Field:
    """A wanted column, the name of its cells, and its unit if it has epoch times."""

    column: Column
    cells: str
    epochs: EpochStyle = _NO_UNIT
    mostly_numbers: bool = False


@dataclass(frozen=True)
class Spelling:
    """How one file writes its numbers, times and features."""

    numbers: NumberStyle
    dates: DateStyle
    fields: tuple[_Field, ...]

    @classmethod
    def infer(cls, source: Source, frames: Frames, options: ReadOptions) -> Self:
        """Look at `frames`, some or all of the source's, for whatever the options leave open."""
        fields = [_Field(column, cell_name(place)) for column, place in source.places.items()]
        fields = _settle_features(fields, frames)

        def cells(*chosen: _Field) -> Iterator[pl.Series]:
            for frame in frames() if chosen else ():
                yield from (frame[field.cells] for field in chosen)

        def written(*chosen: _Field) -> Iterator[pl.Series]:
            return (column for column in cells(*chosen) if column.dtype == pl.String)

        def undated(field: _Field) -> Iterator[pl.Series]:
            return (column for column in cells(field) if not column.dtype.is_temporal())

        if options.decimal:
            numbers = NumberStyle(options.decimal, stated=True)
        else:
            numeric = [field for field in fields if not field.column.kind.is_text]
            numbers = NumberStyle.infer(written(*numeric), source.usual_decimal)
        times = [field for field in fields if field.column.kind is Kind.TIME]
        if options.date_order:
            dates = DateStyle(options.date_order, options.time_zone)
        else:
            dates = DateStyle.infer(written(*times), options.time_zone)
        for field in times:
            if options.time_unit:
                epochs = EpochStyle(options.time_unit, stated=True)
            else:
                epochs = EpochStyle.infer(map(numbers.read, undated(field)))
            lead = sum(map(lead_of_numbers, undated(field)))
            fields[fields.index(field)] = replace(field, epochs=epochs, mostly_numbers=lead > 0)
        return cls(numbers, dates, tuple(fields))

    @property
    def columns(self) -> list[Column]:
        return [field.column for field in self.fields]

    def read(self, frame: pl.DataFrame) -> list[pl.Series]:
        """A blank cell gives NaN or empty text. Times are epoch seconds."""
        return [self._read(f, frame[f.cells]).alias(f.column.name) for f in self.fields]

    def _read(self, field: _Field, cells: pl.Series) -> pl.Series:
        column = field.column
        if column.kind.is_text:
            texts = cells.cast(pl.String).str.strip_chars(" ")
            if column.may_be_blank and column.kind is not Kind.VERBATIM:
                texts = only(texts, ~is_blank(texts, is_text=True))
            return texts.fill_null("")
        is_time = column.kind is Kind.TIME
        values = self._read_times(field, cells) if is_time else self.numbers.read(cells)
        return values.set(cells.is_null(), math.nan) if cells.has_nulls() else values

    def _read_times(self, field: _Field, cells: pl.Series) -> pl.Series:
        def epochs(cells: pl.Series) -> pl.Series:
            return field.epochs.read(self.numbers.read(cells), self.dates.zone)

        def late_epochs(cells: pl.Series) -> pl.Series:
            return only(seconds := epochs(cells), seconds > _EARLIEST_AMONG_DATES)

        if cells.dtype in (pl.Date, pl.Datetime):
            zone = "UTC" if getattr(cells.dtype, "time_zone", None) else self.dates.zone
            return from_local(seconds_of(cells), zone)
        if cells.dtype != pl.String:
            return epochs(cells).set(cells.cast(pl.Float64).is_nan(), math.nan)
        if field.mostly_numbers:
            return first_reading(cells, epochs, nan_if_blank, self.dates.read)
        return first_reading(cells, self.dates.read, nan_if_blank, late_epochs)

    def first_unsettled(self, name: str, frame: pl.DataFrame) -> int | None:
        """The position of a column's first cell that is not bad, but in need of an option."""
        field = self._field(name)
        unread = frame.filter(frame["intact"] & self._read(field, frame[field.cells]).is_null())
        cells = unread[field.cells].cast(pl.String)
        if field.column.kind is Kind.TIME:
            found = self.dates.unsettled(cells)
            if field.mostly_numbers:
                found |= field.epochs.unsettled(self.numbers.read(cells))
        else:
            found = self.numbers.unsettled(cells)
        return next(iter(unread["position"].filter(found)), None)

    def _field(self, name: str) -> _Field:
        return next(field for field in self.fields if field.column.name == name)

    def complaint(self, name: str, cell: str | None) -> str:
        """Why a column's cell was refused, and the mend."""
        if cell is None or not cell.strip():
            return "the cell is empty"
        field, advice = self._field(name), None
        column = field.column
        if column.kind is Kind.TIME:
            number = self.numbers.read(pl.Series([cell]))
            advice = self.dates.advice(cell)
            if field.mostly_numbers or field.epochs.unsettled(number).any():
                advice = advice or field.epochs.advice(number)
        if not column.kind.is_text:
            advice = advice or self.numbers.advice(cell)
            limit = LARGEST_WEIGHT if column.kind is Kind.WEIGHT else LARGEST_VALUE
            with contextlib.suppress(ValueError):
                if limit < abs(float(cell)) < math.inf:
                    advice = f"is past the limit of {limit:g}"
        shown = cell if len(cell) <= 60 else cell[:57] + "..."
        return f"{shown!r} {advice or 'is not ' + column.kind.value}"


def _settle_features(fields: list[_Field], frames: Frames) -> list[_Field]:
    """A column that is empty so far counts as numbers.

    Text further down then fails, and so brings on a look at the whole file.
    """
    leads = {field: 0 for field in fields if field.column.kind is Kind.FEATURE}
    for frame in frames() if leads else ():
        for field in leads:
            leads[field] += lead_of_numbers(frame[field.cells])
    kinds = {field: Kind.CODED if lead < 0 else Kind.NUMBER for field, lead in leads.items()}
    return [
        replace(field, column=replace(field.column, kind=kinds.get(field, field.column.kind)))
        for field in fields
    ]
