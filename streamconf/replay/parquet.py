"""A Parquet file, whose columns keep their types."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from streamconf.errors import InputError
from streamconf.replay.columns import Column, Kind, match_columns
from streamconf.replay.sources import Source, cell_name, numbered

__all__ = ["Parquet"]

_BLOCK_ROWS = 1 << 16
_TEXT = (pl.String, pl.Categorical, pl.Enum, pl.Binary, pl.Null)


class Parquet(Source):
    def __init__(self, path: Path, columns: Sequence[Column]) -> None:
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
        for frame in cells.collect_batches(chunk_size=_BLOCK_ROWS):
            yield numbered(frame, position)
            position += frame.height

    def locate(self, position: int) -> tuple[str, str]:
        return f"row {position + 1}", ""

    def _cells(self, place: int) -> pl.Expr:
        cells = pl.nth(place).alias(cell_name(place))
        return cells.cast(pl.String) if self._types[place] in _TEXT else cells


def _can_hold(dtype: pl.DataType, kind: Kind) -> bool:
    if dtype in (pl.Date, pl.Datetime):
        return kind.is_text or kind in (Kind.TIME, Kind.FEATURE)
    return dtype in (*_TEXT, pl.Boolean) or dtype.is_numeric()
