"""Times that are written as dates: finds the order of day and month, and gives epoch seconds."""

import contextlib
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import polars as pl

from streamconf.replay.epochs import from_local, seconds_of
from streamconf.replay.numbers import first_reading, only

__all__ = ["DateStyle"]

_ISO = re.compile(
    r"\d{4}-\d\d-\d\d(?:(?P<gap>[T ])\d\d:\d\d(?P<second>:\d\d(?P<fraction>\.\d+)?)?"
    r"(?P<zone>Z| UTC|[-+]\d\d(:?\d\d)?)?)?"
)
_PARTS = (
    r"(?i-u)^\s*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    r"(?<day>\d{8}|\d{4}-\d\d|[a-z0-9]+[-/., ]+[a-z0-9]+[-/., ]+\d+)\.?"
    r"(?:[T, ]+(?<hour>\d\d?)[:.]?(?<minute>[0-5]\d)(?:[:.]?(?<second>[0-5]\d(?:[.,]\d+)?))?"
    r"(?u:\s*)(?<half>[ap]m)? *(?<utc>z|utc|gmt)? *"
    r"(?:(?<sign>[-+])(?<ahead>[01]?\d)(?::?(?<ahead_minutes>[0-5]\d))?"
    r"| (?<zone>[a-z]+/[a-z0-9_/+-]+))?)?\s*$"
)
_NAMED_MONTHS = ["%d %B %y", "%d %B %Y", "%B %d %y", "%B %d %Y"]  # %B reads short names too
_YEAR_FIRST = ["%Y %m %d", "%Y %B %d", "%Y%m%d"]
_ORDERS = {"dmy": ["%d %m %y", "%d %m %Y"], "mdy": ["%m %d %y", "%m %d %Y"], "ymd": ["%y %m %d"]}
_YEAR_1000 = -30_610_224_000


@dataclass(frozen=True)
class DateStyle:
    """The order of a file's all-digit dates (None while unknown), and its zone."""

    order: str | None
    zone: str

    @classmethod
    def infer(cls, columns: Iterable[pl.Series], zone: str) -> Self:
        """The one order under which the most dates exist, if there is just one."""
        readable = dict.fromkeys(_ORDERS, 0)
        for cells in columns:
            unsettled = cells.filter(~cells.str.contains("^[0-9]{4}")).unique()
            if len(unsettled):
                days = unsettled.str.extract(_PARTS).unique()
                for order in _ORDERS:
                    readable[order] += _read_days(days, order).count()
        best = [order for order, count in readable.items() if count == max(readable.values())]
        # One slip such as 31/04/24 would be enough to "prove" that the year comes first.
        return cls(best[0] if best in (["dmy"], ["mdy"]) else None, zone)

    def read(self, cells: pl.Series) -> pl.Series:
        """Each text cell's epoch seconds, or null."""
        return first_reading(cells, self._read_like_first, self._read_spelled)

    def _read_like_first(self, cells: pl.Series) -> pl.Series:
        """Quick, for the cells that have the same form of ISO 8601 as the first."""
        first = cells.first(ignore_nulls=True)
        if not (isinstance(first, str) and (iso := _ISO.fullmatch(first))):
            return pl.Series(dtype=pl.Float64).clear(len(cells))
        form = "%Y-%m-%d"
        if iso["gap"]:
            form += f"{iso['gap']}%H:%M{':%S' * bool(iso['second'])}{'%.f' * bool(iso['fraction'])}"
        if iso["zone"]:
            form += "%#z" if iso["zone"][0] in "+-" else iso["zone"]
        moments = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        seconds = seconds_of(moments)
        seconds = only(seconds, seconds >= _YEAR_1000)  # %Y takes the 01 of 01-02-03 for a year
        return seconds if iso["zone"] else from_local(seconds, self.zone)

    def _read_spelled(self, cells: pl.Series) -> pl.Series:
        """Take each distinct cell apart."""
        distinct = cells.drop_nulls().unique()
        parts = distinct.str.extract_groups(_PARTS).struct.unnest()
        shown = _read_days(parts["day"], self.order) + parts.select(_seconds_of_day()).to_series()
        ahead = 3600 * _count("ahead") + 60 * _count("ahead_minutes")
        seconds = shown - parts.select(pl.when(sign="-").then(-ahead).otherwise(ahead)).to_series()
        is_stated = pl.col("utc").is_not_null() | pl.col("sign").is_not_null()
        zones = parts.select(
            pl.coalesce("zone", pl.when(is_stated).then(pl.lit("UTC")), pl.lit(self.zone))
        ).to_series()
        values = seconds.clear(len(seconds))
        for zone in zones.unique():
            with contextlib.suppress(pl.exceptions.ComputeError):  # there is no such zone
                rows = (zones == zone).arg_true()
                values.scatter(rows, from_local(seconds.gather(rows), zone))
        return cells.replace_strict(distinct, values, default=None, return_dtype=pl.Float64)

    def unsettled(self, cells: pl.Series) -> pl.Series:
        """Which of these unread cells a stated order would make readable."""
        readers = [DateStyle(order, self.zone).read for order in _ORDERS]
        return first_reading(cells, *readers).is_not_null() & (self.order is None)

    def advice(self, cell: str) -> str | None:
        """What to say of a refused cell that some option would make readable."""
        cells = pl.Series([cell])
        orders = [order for order in _ORDERS if DateStyle(order, self.zone).read(cells).count()]
        if orders and self.order is None:
            options = " or ".join(f"--date-order {order}" for order in orders)
            return f"does not say whether the day or the month comes first; pass {options}"
        if orders:
            return f"is not a date in the order {self.order}; mend it or set --date-order"
        if re.search(r"\d [A-Z]{1,4}T$", cell):  # BST and CST each name several zones
            return "has an abbreviated zone; write an offset, or drop it and pass --time-zone"
        return None


def _count(part: str) -> pl.Expr:
    return pl.col(part).str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)


def _seconds_of_day() -> pl.Expr:
    hour, half = _count("hour"), pl.col("half").str.to_lowercase()
    hour = (
        pl.when(half.is_null())
        .then(hour)
        .when(hour <= 12)
        .then(hour % 12 + 12 * (half == "pm").cast(pl.Float64))
    )
    seconds = 3600 * hour + 60 * _count("minute") + _count("second")
    return pl.when(seconds <= 86_400).then(seconds)


def _read_days(days: pl.Series, order: str | None) -> pl.Series:
    """The seconds at the start of each day, or null."""
    words = days.str.replace_all("[-/., ]+", " ").str.replace("^([0-9]{4} [0-9]{2})$", "$1 1")
    words = words.str.replace(r"(?i)\bsept\b", "sep")
    year_first = words.str.contains("^[12][0-9]{3}")
    year_last = ~year_first & words.str.contains(" ([0-9]{2}|[12][0-9]{3})$")

    def read(where: pl.Series, forms: list[str]) -> pl.Series:
        readers = [functools.partial(_read_days_as, form) for form in forms]
        return first_reading(only(words, where), *readers)

    others = _NAMED_MONTHS + (_ORDERS[order] if order else [])
    return read(year_first, _YEAR_FIRST).fill_null(read(year_last, others))


def _read_days_as(form: str, words: pl.Series) -> pl.Series:
    seconds = seconds_of(words.str.to_date(form, strict=False))
    return only(seconds, seconds >= _YEAR_1000)
