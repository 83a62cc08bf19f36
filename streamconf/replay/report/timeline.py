"""The course of a replay, in memory that does not grow with its rows."""

import collections
from typing import Any

import numpy as np

from streamconf.kernels.views import Floats, Ints
from streamconf.replay.rows import Rows

BINS = 600
SAMPLED_ROWS = 1200
LATEST_ROWS = 120

_LEAST_WINDOW_ROWS = 500
_WINDOWS = 40


class Timeline:
    """Sums over equal runs of rows, by name."""

    def __init__(self, rows: int) -> None:
        self.rows_per_bin = -(-rows // BINS)
        self.size = -(-rows // self.rows_per_bin)
        window_rows = max(rows // _WINDOWS, min(_LEAST_WINDOW_ROWS, rows // 4), 1)
        self.window = -(-window_rows // self.rows_per_bin)
        self.sums: dict[str, Floats] = collections.defaultdict(lambda: np.zeros(self.size))

    def add(self, rows: Ints, values: dict[str, Any]) -> None:
        """A value of None counts the rows. Rows from before a resumed run count as its first."""
        bins = np.maximum(rows, 0) // self.rows_per_bin
        for name, column in values.items():
            self.sums[name] += np.bincount(bins, column, self.size)

    def rolling(self, name: str) -> Floats:
        """Sums over the window that ends with each bin, from the first full window on."""
        return np.convolve(self.sums[name], np.ones(self.window), "valid")

    def ratio(self, part: str, whole: str) -> Floats:
        wholes = self.rolling(whole)
        return self.rolling(part) / np.where(wholes > 0, wholes, np.nan)


class Sample:
    """Every so-manyth of some outcomes, with the stride doubling as they come; and the latest."""

    def __init__(self) -> None:
        self.seen, self.stride = 0, 1
        self.spread: Rows | None = None
        self.latest: Rows | None = None

    def add(self, outcomes: Rows, chosen: Ints) -> None:
        first, self.seen = self.seen, self.seen + len(chosen)
        while self.seen > self.stride * SAMPLED_ROWS:
            self.stride *= 2
            self.spread = self.spread and self.spread.take(slice(None, None, 2))
        new = outcomes.take(chosen[-first % self.stride :: self.stride])
        self.spread = Rows.join([self.spread, new]) if self.spread else new

        recent = outcomes.take(chosen[-SAMPLED_ROWS:])
        recent = Rows.join([self.latest, recent]) if self.latest else recent
        self.latest = recent.take(np.argsort(recent["row"], kind="stable")[-LATEST_ROWS:])
