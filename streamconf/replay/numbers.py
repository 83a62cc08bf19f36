"""Reads numbers as people write them, and finds out which mark is the decimal one."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import polars as pl

__all__ = [
    "NumberStyle",
    "first_reading",
    "is_blank",
    "lead_of_numbers",
    "look_like_numbers",
    "nan_if_blank",
    "only",
]

_BLANKS = ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n"]
_MINUS = "\N{MINUS SIGN}"
_SIGN = f"[-+{_MINUS}]?"
_SPACES = " '\u2019\xa0\u202f\u2009"
_EXPONENT = "([eE][-+]?[0-9]+)?"
_OTHER_MARK = {".": ",", ",": "."}
# 1,234 and 1.234 are each a thousand times larger in one country than in another.
_AMBIGUOUS = f"{_SIGN}[1-9][0-9]{{0,2}}[.,][0-9]{{3}}"


def first_reading(cells: pl.Series, *readers: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Each cell's first value that is not null. Later readers see only what is still unread."""
    values = readers[0](cells)
    for read in readers[1:]:
        if values.null_count() <= cells.null_count():
            break
        unread = (values.is_null() & cells.is_not_null()).arg_true()
        values = values.scatter(unread, read(cells.gather(unread)))
    return values


def only(values: pl.Series, where: pl.Series) -> pl.Series:
    if not where.has_nulls() and where.all():
        return values
    return pl.select(pl.when(where).then(values)).to_series()


def is_blank(cells: pl.Series, is_text: bool = False) -> pl.Series:
    """Whether each text cell is empty or one of the usual words for "no value"."""
    blanks = _BLANKS if is_text else [*_BLANKS, "none"]  # "none" is a fair name for a class
    return cells.str.strip_chars().str.to_lowercase().is_in(blanks).fill_null(True)


def nan_if_blank(cells: pl.Series) -> pl.Series:
    return pl.select(pl.when(is_blank(cells)).then(math.nan)).to_series()


def _matches(cells: pl.Series, pattern: str) -> pl.Series:
    return cells.str.contains(rf"^\s*(?:{pattern})\s*$")


def _grouped(mark: str) -> str:
    """The pattern of 1,234,567.8 or 1 234 567.8, where `mark` is the decimal mark."""
    return f"{_SIGN}[1-9][0-9]{{0,2}}([{_OTHER_MARK[mark]}{_SPACES}][0-9]{{3}})+([{mark}][0-9]*)?"


def _count_proofs(cells: pl.Series, mark: str) -> int:
    """How many cells are numbers that can be read only with this decimal mark."""
    plain = f"{_SIGN}[0-9]*[{mark}][0-9]+{_EXPONENT}"
    numbers = cells.filter(_matches(cells, f"{plain}|{_grouped(mark)}"))
    return int((numbers.str.contains("[.,]") & ~_matches(numbers, _AMBIGUOUS)).sum())


@dataclass(frozen=True)
class NumberStyle:
    """A file's decimal mark (None while unknown), and whether the user stated it."""

    mark: str | None
    stated: bool = False

    @classmethod
    def infer(cls, columns: Iterable[pl.Series], usual: str | None) -> Self:
        """The mark that more cells prove, or the `usual` one if none proves either."""
        points = commas = 0
        for cells in columns:
            points += _count_proofs(cells, ".")
            commas += _count_proofs(cells, ",")
        return cls("," if commas > points else "." if points else usual)

    def read(self, cells: pl.Series) -> pl.Series:
        """Each cell's number: NaN if the cell says that it has none, else null if it is not one."""
        if cells.dtype != pl.String:
            return cells.cast(pl.Float64, strict=False)
        return first_reading(
            cells,
            self._read_plain,
            lambda rest: self._read_plain(rest.str.strip_chars().str.replace(_MINUS, "-")),
            nan_if_blank,
            self._read_grouped,
        )

    def _read_plain(self, cells: pl.Series) -> pl.Series:
        if self.mark != ".":
            cells = only(cells, ~cells.str.contains(".", literal=True))
        if self.mark == ",":
            cells = cells.str.replace(",", ".", literal=True)
        return cells.cast(pl.Float64, strict=False)

    def _read_grouped(self, cells: pl.Series) -> pl.Series:
        if self.mark is None:
            return self._read_plain(cells)
        grouped = _matches(cells, _grouped(self.mark))
        if not self.stated:
            grouped &= ~_matches(cells, _AMBIGUOUS)
        digits = cells.str.replace_all(rf"[{_OTHER_MARK[self.mark]}{_SPACES}\s]", "")
        return self._read_plain(only(digits, grouped).str.replace(_MINUS, "-"))

    def unsettled(self, cells: pl.Series) -> pl.Series:
        """Which of these unread cells a stated mark would make readable."""
        return _matches(cells, _AMBIGUOUS)

    def advice(self, cell: str) -> str | None:
        """What to say of a refused cell that is a number under some decimal mark."""
        point, comma = (NumberStyle(mark, True).read(pl.Series([cell])).item() for mark in ".,")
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


def look_like_numbers(cells: pl.Series) -> pl.Series:
    return _matches(cells, f"{_SIGN}[.,]?[0-9][0-9.,{_SPACES}]*{_EXPONENT}")


def lead_of_numbers(column: pl.Series) -> int:
    """How many more of the filled cells look like numbers than do not."""
    cells = column.cast(pl.String)
    return 2 * int(look_like_numbers(cells).sum()) - int((~is_blank(cells)).sum())
