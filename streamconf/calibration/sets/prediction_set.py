"""What a set calibrator hands out."""

import functools
import math
import operator
from array import array
from collections.abc import Iterable, Iterator, Set
from typing import Any, Self

from streamconf.calibration.issued import Issued, Status
from streamconf.calibration.keys import Key, stored_key
from streamconf.calibration.sets.classes import UNLISTED, Class, checked_class, class_key
from streamconf.calibration.sets.shape import Shape
from streamconf.levels import checked_levels, place_of
from streamconf.storage.envelope import Saveable, require


class PredictionSet(Set[Any], Saveable):
    """The classes that one prediction cannot rule out, at the first level.

    It compares like a set, and iterates from the likeliest class down. It holds all that
    `SetCalibrator.update` needs; keep it with `to_bytes` or pickle.
    """

    KIND = "prediction set"
    __slots__ = ("_size", "_start", "cells", "key", "shape", "tickets")

    def __init__(
        self,
        shape: Shape,
        key: Key,
        tickets: bytearray,
        cells: "array[float]",
        size: int | None = None,
        level: int = 0,
    ) -> None:
        """`tickets` has the key's ticket and then, if each class has its own, theirs by place."""
        self.shape = shape
        self.key = key
        self.tickets = tickets
        self.cells = cells
        self._size = size
        self._start = shape.starts[level]

    @property
    def is_open(self) -> bool:
        """Whether it also holds the classes that were not yet known, which `len` cannot count."""
        return self.cells[UNLISTED] <= self.cells[self._start]

    @property
    def likeliest(self) -> Class | None:
        scores = self.cells[1 : self.shape.width].tolist()
        return self.shape.names[scores.index(min(scores))] if scores else None

    @property
    def status(self) -> Status:
        """Warming up or pooled if the key is at any level; else empty if this set is."""
        status = self._issued(UNLISTED).status
        if status in (Status.WARMING_UP, Status.POOLED):
            return status
        return Status.OK if len(self) else Status.EMPTY

    def at(self, confidence_level: float) -> "PredictionSet":
        """The same prediction at another of the calibrator's levels."""
        level = place_of(confidence_level, self.shape.levels)
        return PredictionSet(self.shape, self.key, self.tickets, self.cells, None, level)

    def score(self, y: Any) -> float:
        """The score that the label `y` would have."""
        place = self.shape.places.get(y, UNLISTED)
        return self.cells[place if place < self.shape.width else UNLISTED]

    def __contains__(self, y: object) -> bool:
        shape, cells = self.shape, self.cells
        place = shape.places.get(y, UNLISTED)
        if place >= shape.width:
            place = UNLISTED
        return cells[place] <= cells[self._start + place * shape.stride]

    def __len__(self) -> int:
        if self._size is None:
            within: int = sum(map(operator.le, self.cells, self._thresholds(self._start)))
            self._size = within - self.is_open
        return self._size

    def __iter__(self) -> Iterator[Class]:
        cells, thresholds, names = self.cells, self._thresholds(self._start), self.shape.names
        places = [place for place in range(1, len(thresholds)) if cells[place] <= thresholds[place]]
        return iter([names[place - 1] for place in sorted(places, key=cells.__getitem__)])

    def __repr__(self) -> str:
        members = ", ".join([*map(repr, self), *["..."] * self.is_open])
        return f"PredictionSet({{{members}}}, status={self.status.value!r})"

    def _thresholds(self, start: int) -> "array[float]":
        """Those of one level, by place."""
        thresholds = self.cells[start : start + self.shape.span]
        return thresholds if self.shape.stride else thresholds * self.shape.width

    def _issued(self, place: int) -> Issued:
        shape, size = self.shape, len(self.tickets) // self.shape.tickets
        key = class_key(shape.names[place - 1], self.key) if place else self.key
        return Issued.of_ticket(key, shape.levels, self.tickets[place * size : (place + 1) * size])

    @classmethod
    def _from_iterable(cls, names: Iterable[Any]) -> frozenset[Any]:
        return frozenset(names)

    def _export(self) -> dict[str, Any]:
        shape, tickets = self.shape, map(self._issued, range(self.shape.tickets))
        by_level = [self._thresholds(at).tolist() for at in shape.starts] if shape.shifted else None
        return {
            "classes": shape.names,
            "scores": self.cells[: shape.width].tolist(),
            "levels": shape.levels,
            "tickets": [(t.lower, t.upper, t.key, t.ticket) for t in tickets],
            "thresholds": self._thresholds(self._start).tolist(),
            "shifted": by_level,
        }

    @classmethod
    def _restore(cls, content: Any) -> Self:
        scores, shown = array("d", content["scores"]), array("d", content["thresholds"])
        stored, shifted = content["tickets"], content["shifted"]
        # With no classes, only this tells a class-conditional set from a plain one.
        forced_open = shown[UNLISTED] == math.inf != stored[0][1]
        by_class = len(stored) > 1 or (len(scores) == 1 and forced_open and not shifted)
        shape = _shape(tuple(content["levels"]), by_class, bool(shifted), *content["classes"])
        tickets = [
            Issued.of_ticket(stored_key(key), shape.levels, bytearray(memoryview(data)))
            for _, _, key, data in stored
        ]
        cells = scores[:]
        for level in sorted(shape.levels):
            if shifted:
                cells.extend(shifted[shape.levels.index(level)])
            else:
                uppers = [ticket.at(level).upper for ticket in tickets]
                cells.extend([math.inf, *uppers[1:]] if by_class else uppers)
        fits = (len(scores), len(cells), len(tickets)) == (
            shape.width,
            len(shape.blank),
            shape.tickets,
        )
        require(fits and len({len(t.ticket) for t in tickets}) == 1, "a set has the wrong size")
        require(all(map(math.isfinite, scores)), "a class score is not finite")

        self = cls(shape, tickets[0].key, bytearray().join(t.ticket for t in tickets), cells)
        by_level = [self._thresholds(start).tobytes() for start in shape.starts]
        self._start = shape.starts[by_level.index(shown.tobytes())]
        return self


@functools.lru_cache(maxsize=16, typed=True)
def _shape(levels: tuple[float, ...], by_class: bool, shifted: bool, *classes: Any) -> Shape:
    """Shared by the sets that are loaded together."""
    places = {checked_class(name): place for place, name in enumerate(classes, 1)}
    return Shape(tuple(places), places, checked_levels(levels), by_class, shifted)
