"""SQL that turns dates and epoch times into epoch seconds, and finds out how they are written."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from streamconf.replay.database import Database, literal
from streamconf.replay.numbers import NumberStyle

__all__ = ["DateStyle", "epoch_sql", "infer_time_unit"]

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_LATEST_SECONDS = 1e11  # the year 5138: a larger number is in a finer unit
_EXCEL_DAYS = (30_000, 60_000)  # 1982 to 2064
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}

_PARTS = literal(
    r"(?i)^\s*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    r"(\d{8}|\d{4}-\d\d|[a-z0-9]+[-/., ]+[a-z0-9]+[-/., ]+\d+)\.?"
    r"(?:[T, ]+(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? *([ap]m)?"
    r" *(z|utc|gmt)? *([-+]\d\d?(?::?\d\d)?| [a-z]+/[a-z_/-]+)?)?\s*$"
)
_PART_NAMES = "['day', 'hour', 'minute', 'second', 'half', 'utc', 'zone']"
_NAMED_MONTHS = ["%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"]
_YEAR_FIRST = ["%Y %m %d", "%Y %b %d", "%Y %m", "%Y%m%d"]
_ORDERS = {"dmy": ["%d %m %y", "%d %m %Y"], "mdy": ["%m %d %y", "%m %d %Y"], "ymd": ["%y %m %d"]}


def infer_time_unit(database: Database, rows: str, number: str) -> str | None:
    """The unit of a column of numeric times, by their size.

    "date" stands for digits like 20240131, and None for what may be a spreadsheet's day numbers.
    """
    [(low, high, typical, dates)] = database.execute(
        "SELECT min(x), max(x), approx_quantile(abs(x), 0.5),"
        f" bool_and({_compact_sql('x')} NOTNULL)"
        f" FROM (SELECT {number} AS x FROM {rows}) WHERE isfinite(x)"
    ).fetchall()
    if low is None:
        return None
    if dates:
        return "date"
    if _EXCEL_DAYS[0] <= low <= high <= _EXCEL_DAYS[1]:
        return None
    return next((u for u, ticks in _PER_SECOND.items() if typical / ticks < _LATEST_SECONDS), "ns")


def _compact_sql(number: str) -> str:
    cases = " ".join(
        f"WHEN {number} BETWEEN 19e{digits - 2} AND 21e{digits - 2} AND {number} % 1 = 0"
        f" THEN try_strptime({number}::BIGINT::VARCHAR, '{form}')"
        for digits, form in _COMPACT.items()
    )
    return f"CASE {cases} END"


def epoch_sql(number: str, unit: str | None) -> str:
    """A numeric time in epoch seconds, or NULL."""
    if unit is None:
        return "NULL::DOUBLE"
    if unit == "date":
        return f"epoch(({_compact_sql(number)})::TIMESTAMPTZ)"
    if unit == "excel":
        # Day numbers carry rounding noise, which would break ties between equal times.
        milliseconds = f"try_cast(({number} - 25569) * 86400e3 AS BIGINT)"
        return f"epoch(try(epoch_ms({milliseconds})::TIMESTAMPTZ))"
    return f"{number} / {_PER_SECOND[unit]}"


@dataclass(frozen=True)
class DateStyle:
    """The order of a file's all-digit dates (None while unknown), and its zone."""

    order: str | None
    zone: str

    @classmethod
    def infer(cls, database: Database, rows: str, cells: Sequence[str], zone: str) -> Self:
        """The one order under which the most dates exist, if there is just one."""
        if not cells:
            return cls(None, zone)
        counts = ", ".join(f"count({_day_sql('day', order)})" for order in _ORDERS)
        [readable] = database.execute(
            f"SELECT {counts} FROM (SELECT DISTINCT regexp_extract(cell, {_PARTS}, 1) AS day"
            f" FROM (SELECT unnest([{', '.join(cells)}]) AS cell FROM {rows}))"
        ).fetchall()
        best = [order for order, n in zip(_ORDERS, readable, strict=True) if n == max(readable)]
        return cls(best[0] if len(best) == 1 else None, zone)

    def sql(self, cell: str) -> str:
        """A text cell's date in epoch seconds, or NULL."""
        return f"coalesce({self._iso_sql(cell)}, {self._spelled_sql(cell)})"

    def _iso_sql(self, cell: str) -> str:
        # The guards keep from DuckDB's cast what it would misread: 01/02/03 as a day in the
        # year 1, and abbreviations such as BST and CST, which each name several zones.
        guard = f"{cell} LIKE '____-%' AND {cell} >= '1' AND NOT suffix({cell}, 'T')"
        sql = f"WHEN {guard} THEN epoch(try_cast({cell} AS TIMESTAMPTZ))"
        # The cast without a zone is far quicker, and right for times in UTC.
        in_utc = f"strlen({cell}) = 20 AND suffix({cell}, 'Z')"
        if self.zone == "UTC":
            in_utc += f" OR strlen({cell}) = 19 AND {cell}[17] = ':'"
        quick = f"({in_utc}) AND {cell} LIKE '____-%' AND {cell} >= '1'"
        return f"CASE WHEN {quick} THEN epoch(try_cast({cell} AS TIMESTAMP)) {sql} END"

    def _spelled_sql(self, cell: str) -> str:
        """Take the date apart and put it together in ISO form. The lambda names the parts."""
        hour = (
            "CASE WHEN p.half = '' THEN coalesce(nullif(p.hour, ''), '0')::INT"
            " WHEN p.hour::INT <= 12 THEN p.hour::INT % 12 + 12 * (lower(p.half) = 'pm')::INT END"
        )
        zone = (
            "CASE WHEN p.zone = '' AND p.utc <> '' THEN 'Z'"
            r" ELSE regexp_replace(p.zone, '^([-+])(\d)(:|$)', '\10\2\3') END"
        )
        iso = (
            f"strftime({_day_sql('p.day', self.order)}, '%Y-%m-%d ') || {hour} || ':'"
            " || lpad(p.minute, 2, '0') || ':'"
            f" || coalesce(nullif(replace(p.second, ',', '.'), ''), '00') || {zone}"
        )
        parts = f"regexp_extract({cell}, {_PARTS}, {_PART_NAMES})"
        return f"list_transform([{parts}], lambda p: epoch(try_cast({iso} AS TIMESTAMPTZ)))[1]"

    def advice(self, database: Database, value: str) -> str | None:
        """What to say of a refused cell that some option would make readable."""
        readings = ", ".join(DateStyle(order, self.zone).sql("cell") for order in _ORDERS)
        [(number, abbreviated, *times)] = database.execute(
            f"SELECT {NumberStyle('.').sql('translate(cell, chr(44), chr(46))')},"
            f" regexp_matches(cell, '\\d [A-Z]{{1,4}}T$'), {readings} FROM (SELECT ? AS cell)",
            [value],
        ).fetchall()
        orders = [order for order, time in zip(_ORDERS, times, strict=True) if time is not None]
        if orders and self.order is None:
            options = " or ".join(f"--date-order {order}" for order in orders)
            return f"does not say whether the day or the month comes first; pass {options}"
        if orders:
            return f"is not in the order {self.order}, as the other dates are (see --date-order)"
        if number is not None and _EXCEL_DAYS[0] <= number <= _EXCEL_DAYS[1]:
            return (
                "may be a spreadsheet's day number or a count of seconds; "
                "pass --time-unit excel or --time-unit s"
            )
        if abbreviated:
            return "has an abbreviated zone; write an offset, or drop it and pass --time-zone"
        return None


def _day_sql(day: str, order: str | None) -> str:
    words = f"regexp_replace({day}, '[-/., ]+', ' ', 'g')"
    formats = _NAMED_MONTHS + (_ORDERS[order] if order else [])
    return (
        f"CASE WHEN regexp_matches({day}, '^[12]\\d{{3}}')"
        f" THEN try_strptime({words}, {_YEAR_FIRST})"
        f" WHEN regexp_matches({day}, '\\D(\\d\\d|[12]\\d{{3}})$')"
        f" THEN try_strptime({words}, {formats}) END"
    )
