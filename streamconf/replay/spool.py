"""Frames that wait on disk, so that memory does not grow with a file's rows."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
import polars as pl
from numpy.typing import NDArray

__all__ = ["Spool", "naming_the_folder", "regroup"]

SORTED_AT_ONCE_BYTES = 24 << 20
_SAMPLES_PER_PART = 64
_VIEW_BYTES = 16  # for each text, which Polars leaves out of its estimate


class Spool:
    """Frames with the same columns, one of them `position`. Many spools may share a `file`.

    The first frames stay in memory, up to `room` bytes of them.
    """

    def __init__(self, file: IO[bytes], room: int = 0) -> None:
        self.rows = self._bytes = 0
        self._file, self._room = file, room
        self._kept: list[pl.DataFrame] = []
        self._spans: list[tuple[int, int]] = []

    def append(self, frame: pl.DataFrame, layout: pl.CompatLevel | None = None) -> None:
        self.rows += frame.height
        texts = frame.height * frame.dtypes.count(pl.String())
        self._bytes += int(frame.estimated_size()) + _VIEW_BYTES * texts
        if self._bytes <= self._room:
            self._kept.append(frame)
            return
        start = self._file.seek(0, os.SEEK_END)
        with naming_the_folder():
            frame.write_ipc_stream(self._file, compat_level=layout)
        self._spans.append((start, self._file.seek(0, os.SEEK_END) - start))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        yield from self._kept
        for start, size in self._spans:
            self._file.seek(start)
            yield pl.read_ipc_stream(self._file.read(size))

    def rows_in(self, room: int) -> int:
        """How many rows of the average size fit in this many bytes, and at least one."""
        return max(1, self.rows * room // max(self._bytes, 1))

    def sorted_by(self, name: str) -> Iterator[pl.DataFrame]:
        """A sample sort: deal the rows out to parts that fit in memory, and sort each of those.

        Ties must have been appended in order of position, and stay so.
        """
        part_rows = self.rows_in(SORTED_AT_ONCE_BYTES)
        for part in [self] if self.rows <= part_rows else self._deal(name, part_rows):
            if part.rows:
                yield pl.concat(part, rechunk=True).sort(name, maintain_order=True)

    def _deal(self, name: str, part_rows: int) -> list["Spool"]:
        random, share = np.random.default_rng(0), min(1, _SAMPLES_PER_PART / part_rows)
        samples = [_places(f, name)[random.random(f.height) < share] for f in self]
        borders = np.sort(np.concatenate(samples))[_SAMPLES_PER_PART::_SAMPLES_PER_PART]
        parts = [Spool(self._file) for _ in range(len(borders) + 1)]
        for frame in regroup(self, part_rows):
            homes = pl.Series("part", np.searchsorted(borders, _places(frame, name)))
            dealt = frame.with_columns(homes).partition_by("part", as_dict=True, include_key=False)
            for (home,), rows in dealt.items():
                # In the newer layout, each part may bring along the text of the whole frame.
                parts[home].append(rows, pl.CompatLevel.oldest())
        return parts


@contextlib.contextmanager
def naming_the_folder() -> Iterator[None]:
    """For writes to the temporary folder, where nobody would look for the disk that is full."""
    try:
        yield
    except OSError as error:
        raise OSError(
            f"cannot write to the temporary folder {tempfile.gettempdir()}: {error}. "
            "Set TMPDIR to one with more room"
        ) from None


def regroup(frames: Iterable[pl.DataFrame], rows: int) -> Iterator[pl.DataFrame]:
    """The same rows in frames of this height, but for the last."""
    held = None
    for frame in frames:
        held = frame if held is None else held.vstack(frame)
        while held.height >= rows:
            yield held.head(rows)
            held = held.slice(rows)
    if held is not None and held.height:
        yield held


def _places(frame: pl.DataFrame, name: str) -> NDArray[np.complex128]:
    """numpy orders complex numbers as pairs, so even a long run of ties can be split."""
    return np.asarray(frame[name].to_numpy() + 1j * frame["position"].to_numpy())
