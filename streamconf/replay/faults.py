"""Which typed rows cannot be used, and because of which column."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import polars as pl

from streamconf.kernels.state import LARGEST_VALUE, LARGEST_WEIGHT
from streamconf.replay.columns import Column, Kind

__all__ = ["MALFORMED", "Faults"]

MALFORMED = "intact"  # stands in for a column's name where the whole line is at fault

_RANGES: dict[Kind, Callable[[pl.Expr], pl.Expr]] = {
    Kind.NUMBER: lambda value: value.abs() <= LARGEST_VALUE,
    Kind.TIME: lambda value: value.is_finite(),
    Kind.POSITIVE: lambda value: value.is_between(0, LARGEST_VALUE, closed="right"),
    Kind.WEIGHT: lambda value: value.is_between(0, LARGEST_WEIGHT),
    Kind.PROBABILITY: lambda value: value.is_between(0, 1),
    Kind.COUNT: lambda value: value.is_between(0, 2**31 - 1) & (value == value.floor()),
}


class Faults:
    """Counts bad rows by their first bad column, and notes the position of the first of each."""

    def __init__(self, columns: Mapping[str, Column]) -> None:
        self.counts: dict[str, int] = {}
        self.firsts: dict[str, int] = {}
        self._checks = [pl.col(MALFORMED)]
        for name, column in columns.items():
            good = _allowed(column)
            if column.needed_by and column.needed_by in columns:
                needed = _allowed(replace(columns[column.needed_by], may_be_blank=False))
                good &= ~(pl.col(name).is_nan() & needed)
            self._checks.append(good.alias(name))

    def sift(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The good rows of a frame."""
        left = None
        for good in frame.select(self._checks):
            if not good.all():
                bad = frame["position"].filter(~good if left is None else left & ~good)
                if len(bad):
                    self.counts[good.name] = self.counts.get(good.name, 0) + len(bad)
                    self.firsts.setdefault(good.name, bad[0])
                left = good if left is None else left & good
        return (frame if left is None else frame.filter(left)).drop(MALFORMED)


def _allowed(column: Column) -> pl.Expr:
    value = pl.col(column.name)
    if column.kind.is_text:
        return value.is_not_null() if column.may_be_blank else value != ""
    allowed = _RANGES[column.kind](value)
    return (allowed | value.is_nan() if column.may_be_blank else allowed).fill_null(False)
