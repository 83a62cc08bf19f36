"""Tell a spreadsheet's closing row of totals from a prediction."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import polars as pl

__all__ = ["ends_with_total", "flag_totals"]

_TAIL_BYTES = 4096
_TOTAL = re.compile(
    rb'(^|[,;\t|])[" ]*(grand total|totals?|sum|summe|gesamt)[:" ]*([,;\t|]|$)', re.I
)


def ends_with_total(path: Path) -> bool:
    """Whether a cell in the last line says so. That is no proof: a key may be named Total."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        lines = file.read().rstrip(b" ,;\t|\r\n").splitlines()
    return bool(lines and _TOTAL.search(lines[-1]))


def flag_totals(frames: Iterable[pl.DataFrame], numbers: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Mark the last row as not intact if one of its `numbers` sums those above it."""
    sums, last = dict.fromkeys(numbers, 0.0), None
    for frame in frames:
        if last is not None:
            yield last
        last = frame
        for name in numbers:
            sums[name] += float(frame[name].filter(frame[name].is_finite()).sum())
    if last is None:
        return
    values = {name: last[name][-1] or 0.0 for name in numbers}
    if any(abs(2 * value - sums[name]) < 0.001 * abs(value) for name, value in values.items()):
        last = last.with_columns(last["intact"].scatter(last.height - 1, False))
    yield last
