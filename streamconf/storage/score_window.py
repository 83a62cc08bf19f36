"""The calibrator's sorted, weighted window on its own."""

import functools
import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamconf.errors import InputError
from streamconf.kernels import window_entries
from streamconf.kernels.ranks import MISS_RATE
from streamconf.kernels.state import LARGEST_WEIGHT
from streamconf.kernels.views import Floats, layout
from streamconf.kernels.window import ENTRY_WORDS, SCORE, WEIGHT, WINDOW
from streamconf.levels import checked_level, miss_rate, rate_fields
from streamconf.storage.envelope import Saveable, require
from streamconf.storage.store import MAX_WINDOW, Store
from streamconf.validation import whole_number

_ALONE = layout(window=WINDOW)


def window_store() -> Store:
    return Store(_ALONE)


def checked_window(size: object, name: str = "window") -> int:
    return whole_number(name, size, 1, MAX_WINDOW)


class WindowView:
    """Questions about a window of scores. `weight` is always that of the new point."""

    def __init__(self, store: Store, row: int) -> None:
        self._store, self._rows = store, np.array([row])
        self._places = store.places(self._rows, "window")
        self._at = int(self._places[0])

    def __len__(self) -> int:
        return int(self._field("size"))

    def scores(self) -> Floats:
        """Oldest first. O(n)."""
        return self._entries()[:, SCORE].copy()

    def weights(self) -> Floats:
        """Oldest first. O(n)."""
        entries = self._entries()
        return entries[:, WEIGHT].copy() if entries.shape[1] > WEIGHT else np.ones(len(entries))

    def effective_size(self) -> float:
        """How many equally weighted scores these are worth. O(n)."""
        size = np.empty(1)
        self._call(window_entries.effective_sizes, self._places, size)
        return float(size[0])

    def upper(self, confidence_level: float, weight: float = 1.0) -> float:
        """The score that a new one stays at or below, at this level; inf if there are too few."""
        return self._threshold(confidence_level, 1.0, weight)

    def lower(self, confidence_level: float, weight: float = 1.0) -> float:
        return -self._threshold(confidence_level, -1.0, weight)

    def p_value(
        self, score: float, weight: float = 1.0, tie_share: float = 1.0, *, low: bool = False
    ) -> float:
        """The share of scores at least as high as this one (as low, with `low`), itself included.

        Give a uniform draw as `tie_share` for the smoothed p-value.
        """
        _check(score, weight)
        arguments = float(score), -1.0 if low else 1.0, float(weight), float(tie_share)
        return float(self._call(window_entries.p_value, self._at, *arguments))

    def p_values(
        self, scores: ArrayLike, weights: ArrayLike = 1.0, tie_shares: ArrayLike = 1.0
    ) -> Floats:
        """`p_value` for many scores, each on its own against the window."""
        columns = [np.array(c, float) for c in np.broadcast_arrays(scores, weights, tie_shares)]
        _check_many(*columns[:2])
        out = np.empty(columns[0].shape)
        self._call(window_entries.p_values, self._at, *(c.ravel() for c in columns), out.ravel())
        return out

    def _threshold(self, level: float, sign: float, weight: float) -> float:
        _check(0.0, weight)
        rate = _rate_record(level)
        return float(self._call(window_entries.threshold, self._at, rate, sign, float(weight)))

    def _field(self, name: str) -> Any:
        with self._store.lock:
            return self._store.keys["window"][name][self._rows[0]]

    def _entries(self) -> Floats:
        with self._store.lock:
            entries = np.empty((len(self), max(self._field("width"), 1)))
            self._call(window_entries.read_entries, self._places, entries.reshape(-1))
            return entries

    def _call(self, function: Any, *arguments: object) -> Any:
        with self._store.lock:
            return function(self._store.heap, self._store.keys.view(np.float64), *arguments)


class ScoreWindow(WindowView, Saveable):
    """The latest `size` scores. Adding one costs O(log n), and a query at most O(sqrt n).

    >>> window = ScoreWindow(100)
    >>> window.extend([1, 2, 3, 4], weights=[4, 3, 2, 1])
    >>> window.upper(0.75, weight=2), window.upper(0.9, weight=2)
    (3.0, inf)
    """

    KIND = "score window"

    def __init__(self, size: int, store: Store | None = None) -> None:
        """Windows that share a `store` from `window_store` also share its 130 KB of spare room."""
        size, store = checked_window(size), store or window_store()
        with store.lock:
            super().__init__(store, store.add_rows(1))
            store.column("window", "limit")[-1] = size
            store.column("window", "width")[-1] = SCORE + 1

    def add(self, score: float, weight: float = 1.0) -> None:
        _check(score, weight)
        while not self._call(window_entries.push, self._at, float(score), float(weight)):
            self._store.make_room()

    def extend(self, scores: ArrayLike, weights: ArrayLike = 1.0) -> None:
        columns = [np.array(c, float).ravel() for c in np.broadcast_arrays(scores, weights)]
        _check_many(*columns)
        done = 0
        while (done := self._call(window_entries.extend, self._at, *columns, done)) < len(
            columns[0]
        ):
            self._store.make_room()

    def set_weights(self, weights: ArrayLike) -> None:
        """Give every score a new weight, oldest first. O(n log n)."""
        column = np.array(weights, float)
        if column.shape != (len(self),):
            raise InputError(f"weights must have one number for each of the {len(self)} scores")
        _check_many(np.zeros(0), column)
        with self._store.lock:
            self._store.make_room(ENTRY_WORDS * len(column))
            self._call(window_entries.set_weights, self._at, column)

    def _export(self) -> object:
        return self._store.export(self._rows)

    @classmethod
    def _restore(cls, content: Any) -> Self:
        (window := cls(1))._fill(content)
        return window

    def _fill(self, content: Any) -> None:
        require(not len(self), "a window is there twice")
        self._store.restore(self._rows, content)
        require(self._field("limit") > 0, "a window has no size")


@functools.lru_cache(maxsize=256)
def _rate_record(level: float) -> NDArray[np.void]:
    return np.array([rate_fields(miss_rate(checked_level(level)))], MISS_RATE)


def _check(score: float, weight: float) -> None:
    if math.isnan(score):
        raise InputError("a score must be a number, not NaN")
    if not 0 <= weight <= LARGEST_WEIGHT:
        raise InputError(f"a weight must lie between 0 and {LARGEST_WEIGHT:g}, got {weight}")


def _check_many(scores: Floats, weights: Floats) -> None:
    _check(scores.min(initial=0), weights.min(initial=0))
    _check(0.0, weights.max(initial=0))
