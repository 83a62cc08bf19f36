"""Times that are written as numbers: finds their unit, and gives epoch seconds."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import polars as pl

from streamconf.replay.numbers import only

__all__ = ["EpochStyle", "from_local", "seconds_of"]

_EXCEL_DAYS = (30_000, 60_000)  # 1982 to 2064
_EXCEL_DAY_OF_1970 = 25_569
_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_LATEST_SECONDS = 1e11  # the year 5138: a larger number is in a finer unit
_EARLIEST_IN_FINER_UNITS = 1e7  # seconds that are taken for milliseconds fall below it
_COMPACT_DIGITS = (8, 10, 12, 14)
_YEAR_10000 = 253_402_300_800  # databases write 9999-12-31 for "never"
_BEFORE_ANY_GAP = 3 * 3600


@dataclass(frozen=True)
class EpochStyle:
    """The unit of a column of numeric times, and whether the user stated it.

    "date" stands for digits like 20240131, and None for what may be a spreadsheet's day numbers
    or digits like 31012024.
    """

    unit: str | None = None
    stated: bool = False

    @classmethod
    def infer(cls, columns: Iterable[pl.Series]) -> Self:
        """By most of the numbers, so that a slip in one does not change how the rest are read."""
        typical, count, dates, days = [], 0, 0, 0
        for column in columns:
            if len(numbers := column.filter(column.is_finite())):
                sample = numbers.abs().gather_every(len(numbers) // 99 + 1)
                typical.append(statistics.median(sample))
                count += len(numbers)
                dates += _read_compact(numbers).count()
                days += int(_may_be_days(numbers).sum())
        if days >= 0.8 * count:  # step numbers may well have half of theirs in that range
            return cls()
        if dates > 0.5 * count:
            return cls("date")
        size = statistics.median(typical)
        return cls(next((u for u, n in _PER_SECOND.items() if size / n < _LATEST_SECONDS), "ns"))

    def read(self, numbers: pl.Series, zone: str) -> pl.Series:
        """Epoch seconds, and null for what is no time in this unit."""
        if self.unit is None:
            return numbers.clear(len(numbers))
        if self.unit == "date":
            return from_local(_read_compact(numbers), zone)
        if self.unit == "excel":
            # Day numbers carry rounding noise, which would break ties between equal times.
            days = numbers.fill_nan(None) - _EXCEL_DAY_OF_1970
            return from_local((days * 86_400).round(3), zone)
        seconds = _divided(numbers, _PER_SECOND[self.unit])
        if self.stated:
            return seconds
        if self.unit == "s":
            return only(seconds, seconds < _LATEST_SECONDS)
        return only(seconds, seconds.abs().is_between(_EARLIEST_IN_FINER_UNITS, _LATEST_SECONDS))

    def unsettled(self, numbers: pl.Series) -> pl.Series:
        """Which of these only a stated unit would make readable."""
        return _may_be_days(numbers) & (self.unit is None)

    def advice(self, number: pl.Series) -> str | None:
        """What to say of one refused number."""
        if self.stated or not number.is_finite().any():
            return None
        if self.unsettled(number).any() and not number.is_between(*_EXCEL_DAYS).any():
            return (
                "may be a date without separators or a count of seconds; "
                "write it as 2024-01-31 or pass --time-unit s"
            )
        if self.unsettled(number).any():
            return (
                "may be a spreadsheet's day number or a count of seconds; "
                "pass --time-unit excel or --time-unit s"
            )
        if self.unit in _PER_SECOND:
            return "is not in the unit of the other times; mend it or pass --time-unit"
        return "is not a date like the other times; mend it or pass --time-unit"


def _may_be_days(numbers: pl.Series) -> pl.Series:
    year_last = numbers.is_between(1e6, 32e6) & (numbers % 10_000).is_between(1970, 2099)
    return numbers.is_between(*_EXCEL_DAYS) | year_last


def _divided(ticks: pl.Series, per_second: float) -> pl.Series:
    """Polars would multiply by the reciprocal, and one moment would differ by its spelling."""
    return pl.Series(ticks.to_numpy() / per_second, nan_to_null=True)


def seconds_of(moments: pl.Series) -> pl.Series:
    """Of dates or datetimes; those without a zone are taken for UTC."""
    return _divided(moments.dt.epoch("us"), 1e6)


def from_local(seconds: pl.Series, zone: str) -> pl.Series:
    """From what the zone's clocks show. An hour that comes twice is taken for the second."""
    if zone == "UTC":
        return seconds
    seconds = only(seconds, seconds.abs() < _YEAR_10000)

    def offsets(shown: pl.Series) -> pl.Series:
        whole = shown.floor().cast(pl.Int64)
        moments = (whole * 1000).cast(pl.Datetime("ms"))
        placed = moments.dt.replace_time_zone(zone, ambiguous="latest", non_existent="null")
        return whole - placed.dt.epoch("s")

    found = offsets(seconds)
    if found.null_count() > seconds.null_count():  # in the hour that the clocks skip
        found = found.fill_null(offsets(seconds - _BEFORE_ANY_GAP))
    return seconds - found


def _read_compact(numbers: pl.Series) -> pl.Series:
    """20240131, 2024013114, 202401311430 or 20240131143000."""
    digits = only(numbers, numbers % 1 == 0).cast(pl.Int64, strict=False).cast(pl.String)
    fits = digits.str.len_bytes().is_in(_COMPACT_DIGITS) & digits.str.head(2).is_in(["19", "20"])
    padded = only(digits, fits).str.pad_end(14, "0")
    return seconds_of(padded.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False))
