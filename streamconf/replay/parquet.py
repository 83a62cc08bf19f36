"""A Parquet file, whose columns keep their types."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from streamconf.errors import InputError
from streamconf.replay.columns import Column, Kind, match_columns
from streamconf.replay.sources import BLOCK_BYTES, Source, cell_name, numbered

__all__ = ["Parquet"]

_BLOCK_ROWS = 1 << 16
_TEXT = (pl.String, pl.Categorical, pl.Enum, pl.Binary, pl.Null)
_YEARS_1_TO_9999 = (-719_162, 2_932_897)  # in days since 1970
_UUID = "^(.{8})(.{4})(.{4})(.{4})(.{12})$"
_PER_DAY = {"ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}


class Parquet(Source):
    def __init__(self, path: Path, columns: Sequence[Column]) -> None:
        # Without this, Polars panics at a database's interval column, even one that is not read.
        os.environ.setdefault("POLARS_IMPORT_INTERVAL_AS_STRUCT", "1")
        pl.Config.reload_env_vars()
        self._scan = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
        schema = self._scan.collect_schema()
        self.headers, self._types = schema.names(), schema.dtypes()
        self.places = match_columns(columns, self.headers)

    def frames(self) -> Iterator[pl.DataFrame]:
        for column, place in self.places.items():
            if not _can_hold(self._types[place], column.kind):
                raise InputError(
                    f"column {self.headers[place]!r} has the type {self._types[place]}, "
                    f"which is not {column.kind.value}"
                )
        cells = self._scan.select(map(self._cells, self._wanted()))
        position = 0
        for block in cells.collect_batches(chunk_size=_BLOCK_ROWS):
            rows = block.height * 4 * BLOCK_BYTES // (int(block.estimated_size()) + 1) + 1
            for frame in block.iter_slices(rows):  # there are several only if the rows are long
                yield numbered(frame, position)
                position += frame.height

    def locate(self, position: int) -> tuple[str, str]:
        return f"row {position + 1}", ""

    def _cells(self, place: int) -> pl.Expr:
        cells, dtype = pl.nth(place).alias(cell_name(place)), self._types[place]
        if dtype == pl.Binary and not self._is_text(cells):
            return cells.bin.encode("hex").str.replace(_UUID, "$1-$2-$3-$4-$5")
        if dtype in (pl.Date, pl.Datetime):  # Polars panics if it has to show a date of infinity
            days = cells.to_physical() / _PER_DAY.get(getattr(dtype, "time_unit", ""), 1)
            return pl.when(days.is_between(*_YEARS_1_TO_9999, closed="left")).then(cells)
        if dtype in (pl.Time, pl.Duration):
            return cells.dt.to_string()
        return cells.cast(pl.String) if dtype in _TEXT else cells

    def _is_text(self, cells: pl.Expr) -> bool:
        """Polars gives UUIDs as bytes, and so it does the text of some writers."""
        try:
            longest = cells.cast(pl.String).str.len_bytes().max()
            self._scan.select(longest).collect(engine="streaming")
        except pl.exceptions.ComputeError:
            return False
        return True


def _can_hold(dtype: pl.DataType, kind: Kind) -> bool:
    if dtype in (pl.Time, pl.Duration):
        return kind.is_text
    if dtype in (pl.Date, pl.Datetime):
        return kind.is_text or kind in (Kind.TIME, Kind.FEATURE)
    return dtype in _TEXT or dtype.is_numeric() or (dtype == pl.Boolean and kind is not Kind.TIME)
