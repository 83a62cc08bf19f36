"""The memory that kernels work on: a table with a record per key, and a heap for what grows."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamconf.kernels import window_entries
from streamconf.kernels.heap import (
    BLOCK,
    HEADER,
    HEADER_WORDS,
    blocks_of,
    close_gaps,
    copy_blocks,
    list_blocks,
    reserve,
)
from streamconf.kernels.views import WORD, FieldPath, Floats, Ints, Layout, fields_of, offset_of
from streamconf.kernels.window import ENTRY_WORDS, WINDOW
from streamconf.storage.envelope import checked_array, require

MAX_WINDOW = 10_000_000


class Store:
    """Both arrays grow in place, so a view of either must not outlive a hold on `lock`.

    A kernel call is atomic under the GIL. While blocks move, the heap claims to be full, which
    sends another thread to `make_room` and so to the lock.
    """

    def __init__(self, key_layout: Layout, fixed_words: int = HEADER_WORDS) -> None:
        self.lock = threading.RLock()
        self.size = 0
        self.keys: NDArray[np.void] = np.zeros(2, key_layout)
        self.heap: Floats = np.zeros(fixed_words + 2 * reserve(0))
        self._fixed_words = fixed_words
        self._blocks = np.array(blocks_of(key_layout))
        self.record(0, HEADER)[()] = (fixed_words, len(self.heap), 0)

    def record(self, start: int, kind: Layout) -> NDArray[np.void]:
        """A view of the record at word `start` of the heap."""
        return np.ndarray((), kind, self.heap.data, start * WORD)

    def column(self, *path: str) -> NDArray[Any]:
        """A view of one field of every key."""
        view = self.keys[: self.size]
        for name in path:
            view = view[name]
        return view

    def key_words(self) -> Floats:
        """A view of the table as plain words, for kernels that serve every layout."""
        return self.keys.view(np.float64)

    def places(self, rows: Ints, field: str) -> Ints:
        """Where in `key_words` a field of some keys lies."""
        return self._places(rows, offset_of(self.keys.dtype, field))

    def add_rows(self, count: int) -> int:
        """Add zeroed keys and return the first one's row."""
        with self.lock:
            first, self.size = self.size, self.size + count
            if self.size > len(self.keys):
                self.keys.resize(self.size + self.size // 8 + 8, refcheck=False)
            return first

    def make_room(self, next_block: int = 0) -> None:
        """If need be, close the gaps between blocks and grow to an eighth more than they take."""
        with self.lock:
            self.record(0, HEADER)["size"] = 0  # first, or another thread could still allocate
            used, _, largest = self.record(0, HEADER).item()
            largest = max(largest, next_block)
            if used + reserve(largest) > len(self.heap):
                used = self._compact(used)
                # The next time must be far enough off to pay for its walk through the keys.
                spare = max(used, self.keys.nbytes // WORD) // 8 + reserve(largest) + reserve(0)
                self.heap.resize(max(used + spare, len(self.heap)), refcheck=False)
            self.record(0, HEADER)[()] = (used, len(self.heap), largest)

    def export(self, rows: Ints) -> dict[str, Any]:
        """Some keys' state by field name. It does not depend on where blocks happen to lie."""
        with self.lock:
            return {
                ".".join(path): self._export_field(rows, path, offset, kind)
                for path, offset, kind in fields_of(self.keys.dtype, (BLOCK, WINDOW))
            }

    def restore(self, rows: Ints, exported: dict[str, Any]) -> None:
        """Fill zeroed rows from `export`. Every position is worked out here, none is trusted."""
        with self.lock:
            for path, offset, kind in fields_of(self.keys.dtype, (BLOCK, WINDOW)):
                stored = exported[".".join(path)]
                if kind == WINDOW:
                    self._restore_windows(rows, path, offset, stored)
                elif kind == BLOCK:
                    self._restore_blocks(rows, path, stored)
                else:
                    cells = checked_array(stored, kind.base.type, len(rows), *kind.shape)
                    self.column(*path)[rows] = cells

    def _places(self, rows: Ints, offset: int) -> Ints:
        return (rows * self.keys.itemsize + offset) // WORD

    def _compact(self, used: int) -> int:
        """Close the gaps between blocks if that is worth the moves; say where the blocks end."""
        keys = self.key_words().reshape(len(self.keys), -1)[: self.size]
        places, starts = np.empty((2, self.size * len(self._blocks)), np.int64)
        count, live = list_blocks(keys, self._blocks, places, starts)
        if used - self._fixed_words - live < used // 32:
            return used
        close_gaps(self.heap, keys, places[np.argsort(starts[:count])], self._fixed_words)
        return self._fixed_words + live

    def _export_field(self, rows: Ints, path: FieldPath, offset: int, kind: Layout) -> object:
        values = self.column(*path)[rows]
        if kind == WINDOW:
            entries = np.empty(int(values["size"] @ values["width"]))
            places = self._places(rows, offset)
            window_entries.read_entries(self.heap, self.key_words(), places, entries)
            shape = {name: values[name] for name in ("limit", "width", "size")}
            return {**shape, "weighted": values["sorted"]["weighted"], "entries": entries}
        if kind == BLOCK:
            starts, sizes = values["start"].copy(), values["size"].copy()
            cells = np.empty(int(sizes.sum()))
            copy_blocks(self.heap, starts, sizes, cells)
            return {"size": sizes, "words": cells}
        return values

    def _restore_blocks(self, rows: Ints, path: FieldPath, stored: dict[str, Any]) -> None:
        sizes = checked_array(stored["size"], np.int64, len(rows))
        cells = checked_array(stored["words"], np.float64, -1)
        fits = ((sizes >= 0) & (sizes <= len(cells))).all() and sizes.sum() == len(cells)
        require(fits, "block sizes do not add up")
        start = int(self.record(0, HEADER)["used"])
        self.heap.resize(max(len(self.heap), start + len(cells)), refcheck=False)
        self.heap[start : start + len(cells)] = cells
        self.column(*path, "start")[rows] = start + np.cumsum(sizes) - sizes
        self.column(*path, "size")[rows] = sizes
        self.record(0, HEADER)["used"] = start + len(cells)
        self.make_room(int(sizes.max(initial=0)))

    def _restore_windows(
        self, rows: Ints, path: FieldPath, offset: int, stored: dict[str, Any]
    ) -> None:
        limit, width, size, weighted = (
            checked_array(stored[name], np.int64, len(rows))
            for name in ("limit", "width", "size", "weighted")
        )
        fits = (size >= 0) & (size <= limit) & (limit <= MAX_WINDOW) & (weighted >> 1 == 0)
        fits &= np.where(limit > 0, width > weighted, width == 0) & (width <= ENTRY_WORDS)
        require(fits.all(), "a window has an impossible shape")
        entries = checked_array(stored["entries"], np.float64, int(size @ width))
        self.column(*path, "limit")[rows], self.column(*path, "width")[rows] = limit, width
        self.column(*path, "sorted", "weighted")[rows] = weighted
        places, done, read = self._places(rows, offset), 0, 0
        while done < len(rows):
            self.make_room(ENTRY_WORDS * int(size.max()))
            done, read = window_entries.write_entries(
                self.heap, self.key_words(), places, size, entries, done, read
            )
            require(done >= 0, "a window holds an impossible score or weight")
