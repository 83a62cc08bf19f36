"""What the reader needs of a file in any format: numbered records of cells."""

import abc
from collections.abc import Iterator
from typing import IO

import polars as pl

from streamconf.errors import InputError
from streamconf.replay.columns import Column

__all__ = ["Source", "cell_name", "numbered", "read_lines"]

BLOCK_BYTES = 4 << 20
MAX_LINE_BYTES = 1 << 20


class Source(abc.ABC):
    """A file whose header has been matched to the wanted columns."""

    usual_decimal: str | None = "."
    """The decimal mark to assume if no cell proves one."""

    may_end_with_totals = False

    headers: list[str]
    places: dict[Column, int]

    @abc.abstractmethod
    def frames(self) -> Iterator[pl.DataFrame]:
        """The records in order: `position` (from 0), `intact`, and the wanted cells."""

    @abc.abstractmethod
    def locate(self, position: int) -> tuple[str, str]:
        """Where a record is, as "line 12", and what is wrong with it if it is not intact."""

    def _wanted(self) -> list[int]:
        return sorted(set(self.places.values()))


def cell_name(place: int) -> str:
    return f"c{place}"


def numbered(cells: pl.DataFrame, first: int) -> pl.DataFrame:
    """Intact records in a row, the first of which has this position."""
    return cells.with_columns(position=pl.int_range(first, first + cells.height), intact=True)


def read_lines(file: IO[bytes]) -> bytes:
    """The next few megabytes of whole lines, however they end; nothing at the end of the file."""
    start, block = file.tell(), file.read(BLOCK_BYTES)
    for at in range(0, len(block) - MAX_LINE_BYTES + 1, MAX_LINE_BYTES):
        if all(block.find(end, at, at + MAX_LINE_BYTES) < 0 for end in (b"\n", b"\r")):
            raise InputError(f"the line with byte {start + at:,} is longer than the limit of 1 MiB")
    if len(block) < BLOCK_BYTES:
        return block
    last_feed = block.rfind(b"\n")
    # A carriage return in the last byte may have its line feed still to come.
    end = max(last_feed, block.rfind(b"\r", last_feed + 1, -1)) + 1
    file.seek(start + end)
    return block[:end]
