"""Figures as people read them."""

import math
from collections.abc import Iterator, Sequence

__all__ = ["as_number", "as_share", "as_table", "is_date"]


def as_table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        yield "   ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])


def as_share(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.1%}"


def as_number(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 1e4 <= value < 1e12 else f"{value:.4g}"


def is_date(time: float) -> bool:
    """Other epoch seconds are shown as step numbers."""
    return 1e8 < time < 1e11
