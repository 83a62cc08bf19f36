"""Times that are written as numbers: finds their unit, and gives epoch seconds."""

import statistics
from collections.abc import Iterable

import polars as pl

from streamconf.replay.numbers import only

__all__ = ["EXCEL_DAYS", "from_local", "infer_time_unit", "read_epochs", "seconds_of"]

EXCEL_DAYS = (30_000, 60_000)  # 1982 to 2064
_EXCEL_DAY_OF_1970 = 25_569
_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_LATEST_SECONDS = 1e11  # the year 5138: a larger number is in a finer unit
_COMPACT_DIGITS = (8, 12, 14)
_BEFORE_ANY_GAP = 3 * 3600


def infer_time_unit(columns: Iterable[pl.Series]) -> str | None:
    """The unit of a column of numeric times, by their size.

    "date" stands for digits like 20240131, and None for what may be a spreadsheet's day numbers.
    """
    typical, all_dates, all_days = [], True, True
    for column in columns:
        if len(numbers := column.filter(column.is_finite())):
            typical.append(statistics.median(numbers.abs().gather_every(len(numbers) // 99 + 1)))
            all_dates = all_dates and not _read_compact(numbers).has_nulls()
            all_days = all_days and bool(numbers.is_between(*EXCEL_DAYS).all())
    if not typical or all_days:
        return None
    if all_dates:
        return "date"
    size = statistics.median(typical)
    return next((u for u, ticks in _PER_SECOND.items() if size / ticks < _LATEST_SECONDS), "ns")


def read_epochs(numbers: pl.Series, unit: str | None, zone: str) -> pl.Series:
    """Null for what is no time in this unit."""
    numbers = numbers.fill_nan(None)
    if unit is None:
        return numbers.clear(len(numbers))
    if unit == "date":
        return from_local(_read_compact(numbers), zone)
    if unit == "excel":
        # Day numbers carry rounding noise, which would break ties between equal times.
        return from_local(((numbers - _EXCEL_DAY_OF_1970) * 86_400).round(3), zone)
    return _divided(numbers, _PER_SECOND[unit])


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
    seconds = only(seconds, seconds.abs() < _LATEST_SECONDS)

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
    """20240131, 202401311430 or 20240131143000."""
    digits = only(numbers, numbers % 1 == 0).cast(pl.Int64, strict=False).cast(pl.String)
    fits = digits.str.len_bytes().is_in(_COMPACT_DIGITS) & digits.str.head(2).is_in(["19", "20"])
    padded = only(digits, fits).str.pad_end(14, "0")
    return seconds_of(padded.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False))
