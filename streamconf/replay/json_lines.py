"""A file with one JSON object to a line."""

import contextlib
import itertools
import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from streamconf.errors import InputError
from streamconf.replay.columns import Column, match_columns
from streamconf.replay.sources import Source, cell_name, numbered, read_lines

__all__ = ["JsonLines"]

_DECODER = msgspec.json.Decoder(dict[str, msgspec.Raw])


class JsonLines(Source):
    def __init__(self, path: Path, columns: Sequence[Column]) -> None:
        self._path = path
        self._suspect: set[int] = set()  # the blocks that must be read line by line
        fields: set[str] = set()  # any line may be the first to have one
        for number, block in enumerate(self._blocks()):
            try:
                fields.update(*_DECODER.decode_lines(block))
            except (msgspec.DecodeError, RecursionError):
                self._suspect.add(number)
                fields.update(*filter(None, _objects(block)))
        if not fields:
            raise InputError("no line holds a whole JSON object; write one object to a line")
        self.headers = sorted(fields)
        self.places = match_columns(columns, self.headers)

    def frames(self) -> Iterator[pl.DataFrame]:
        position = 0
        for number, block in enumerate(self._blocks()):
            if block.isspace():
                continue
            frame = None
            if number not in self._suspect:
                with contextlib.suppress(pl.exceptions.PolarsError):
                    frame = numbered(self._cells(block), position)
            if frame is None:
                objects = _objects(block)
                mended = msgspec.json.Encoder().encode_lines([found or {} for found in objects])
                intact = pl.Series([found is not None for found in objects], dtype=pl.Boolean)
                frame = numbered(self._cells(mended), position).with_columns(intact=intact)
            position += frame.height
            yield frame

    def locate(self, position: int) -> tuple[str, str]:
        lines = (line for block in self._blocks() for line in block.splitlines())
        filled = (number for number, line in enumerate(lines, 1) if line.strip())
        return f"line {next(itertools.islice(filled, position, None))}", "not a JSON object"

    def _blocks(self) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            yield from iter(lambda: read_lines(file), b"")

    def _cells(self, lines: bytes) -> pl.DataFrame:
        names = {self.headers[place]: cell_name(place) for place in self._wanted()}
        return pl.read_ndjson(lines, schema=dict.fromkeys(names, pl.String)).rename(names)


def _objects(block: bytes) -> list[dict[str, Any] | None]:
    return [_object(line.decode()) for line in block.splitlines() if line.strip()]


def _object(line: str) -> dict[str, Any] | None:
    """Python writes NaN and Infinity, which JSON lacks. They become text, as in a CSV file."""
    try:
        found = json.loads(line, parse_constant=str, parse_float=_number)
        msgspec.json.encode(found)  # refuses half of a surrogate pair
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def _number(text: str) -> float | str:
    """A key of 7.0 must come out as it does in the blocks that Polars reads alone."""
    return number if math.isfinite(number := float(text)) else text
