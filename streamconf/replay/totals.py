"""Tell a spreadsheet's closing row of totals from a prediction."""

import re
from collections.abc import Sequence
from pathlib import Path

from streamconf.replay.database import Database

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


def flag_totals(database: Database, numbers: Sequence[str]) -> None:
    """Mark the last row of `input` as not intact if one of its `numbers` sums those above it."""
    for value in numbers:
        database.execute(
            "UPDATE input SET intact = false WHERE position = (SELECT max(position) FROM input)"
            f" AND abs(2 * {value} - (SELECT sum({value}) FROM input WHERE isfinite({value})))"
            f" < 0.001 * abs({value})"
        )
