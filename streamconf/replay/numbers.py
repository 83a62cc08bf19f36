"""SQL that reads numbers as people write them, and finds out which mark is the decimal one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from streamconf.replay.database import Database, literal

__all__ = ["NumberStyle", "blank_sql", "is_mostly_numbers"]

_BLANKS = "'', 'na', 'n/a', '#n/a', '<na>', 'nan', 'nat', 'null', '\\n'"
_SPACES = r"[ '\x{2019}\x{a0}\x{202f}\x{2009}]"
_OTHER_MARK = {".": ",", ",": "."}
# 1,234 and 1.234 are each a thousand times larger in one country than in another.
_AMBIGUOUS = r"\s*[-+\x{2212}]?[1-9]\d{0,2}[.,]\d{3}\s*"


def blank_sql(cell: str, is_text: bool = False) -> str:
    """Whether a text cell is empty or one of the usual words for "no value"."""
    blanks = _BLANKS if is_text else f"{_BLANKS}, 'none'"  # "none" is a fair name for a class
    return f"({cell} IS NULL OR lower(trim({cell})) IN ({blanks}))"


def _matches(cell: str, pattern: str) -> str:
    return f"regexp_full_match({cell}, {literal(pattern)})"


def _grouped(mark: str) -> str:
    """The pattern of 1,234,567.8 or 1 234 567.8, where `mark` is the decimal mark."""
    separator = f"([{_OTHER_MARK[mark]}]|{_SPACES})"
    return rf"\s*[-+\x{{2212}}]?[1-9]\d{{0,2}}({separator}\d{{3}})+([{mark}]\d*)?\s*"


def _proves(cell: str, mark: str) -> str:
    """Whether a cell is a number that can be read only with this decimal mark."""
    plain = rf"\s*[-+\x{{2212}}]?\d*[{mark}]\d+([eE][-+]?\d+)?\s*"
    either = _matches(cell, f"{plain}|{_grouped(mark)}")
    return f"({either} AND regexp_matches({cell}, '[.,]') AND NOT {_matches(cell, _AMBIGUOUS)})"


@dataclass(frozen=True)
class NumberStyle:
    """A file's decimal mark (None while unknown), and whether the user stated it."""

    mark: str | None
    stated: bool = False

    @classmethod
    def infer(cls, database: Database, rows: str, cells: Sequence[str], usual: str | None) -> Self:
        """The mark that more of `cells` prove, or the `usual` one if none proves either."""
        if not cells:
            return cls(usual)
        [(points, commas)] = database.execute(
            f"SELECT count(*) FILTER {_proves('cell', '.')}, count(*) FILTER {_proves('cell', ',')}"
            f" FROM (SELECT unnest([{', '.join(cells)}]) AS cell FROM {rows})"
        ).fetchall()
        return cls("," if commas > points else "." if points else usual)

    def sql(self, cell: str) -> str:
        """A text cell's number, or NULL."""
        if self.mark is None:
            return f"CASE WHEN NOT contains({cell}, '.') THEN try_cast({cell} AS DOUBLE) END"
        grouped = _matches(cell, _grouped(self.mark))
        if not self.stated:
            grouped += f" AND NOT {_matches(cell, _AMBIGUOUS)}"
        grouping = literal(f"[{_OTHER_MARK[self.mark]}]|{_SPACES}")
        signed = f"replace({cell}, '\N{MINUS SIGN}', '-')"
        ungrouped = f"regexp_replace({signed}, {grouping}, '', 'g')"
        tidied = f"CASE WHEN {grouped} THEN {ungrouped} ELSE {signed} END"
        return f"coalesce({self._plain_sql(cell)}, {self._plain_sql(tidied)})"

    def _plain_sql(self, text: str) -> str:
        swapped = text if self.mark == "." else f"translate({text}, ',.', '.,')"
        return f"try_cast({swapped} AS DOUBLE)"

    def advice(self, database: Database, value: str) -> str | None:
        """What to say of a refused cell that is a number under some decimal mark."""
        readings = ", ".join(NumberStyle(mark, stated=True).sql("cell") for mark in ".,")
        [(point, comma)] = database.execute(
            f"SELECT {readings} FROM (SELECT ? AS cell)", [value]
        ).fetchall()
        if repr(point) == repr(comma):  # as text, because NaN does not equal itself
            return None
        if point is not None and comma is not None:
            return (
                f"is ambiguous: it is {point:.15g} with --decimal . "
                f"and {comma:.15g} with --decimal ,"
            )
        if self.mark is None or (comma if self.mark == "." else point) is None:
            return None
        return f"does not use this file's decimal mark, {self.mark!r}; mend it or set --decimal"


def is_mostly_numbers(database: Database, rows: str, cell: str) -> bool | None:
    """Whether most filled cells of a column look like numbers; None if none is filled."""
    numeric = _matches(cell, rf"\s*[-+\x{{2212}}]?[.,]?\d([\d.,]|{_SPACES})*([eE][-+]?\d+)?\s*")
    [(share,)] = database.execute(
        f"SELECT avg({numeric}::INT) FROM {rows} WHERE NOT {blank_sql(cell)}"
    ).fetchall()
    return None if share is None else bool(share > 0.5)
