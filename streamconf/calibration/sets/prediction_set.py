"""What a set calibrator hands out."""

import functools
import math
from array import array
from collections.abc import Iterable, Iterator, Set
from typing import Any, Self

from streamconf.calibration.issued import Issued, Status
from streamconf.calibration.keys import Key, stored_key
from streamconf.calibration.sets.classes import UNLISTED, Class, Places, checked_class
from streamconf.levels import checked_levels, place_of
from streamconf.storage.envelope import Saveable, require


class PredictionSet(Set[Any], Saveable):
    """The classes that one prediction cannot rule out, at the first level.

    It compares like a set, and iterates from the likeliest class down. It holds all that
    `SetCalibrator.update` needs; keep it with `to_bytes` or pickle.
    """

    KIND = "prediction set"
    __slots__ = ("_places", "_scores", "_shifted", "_thresholds", "_tickets")

    def __init__(
        self,
        places: Places,
        scores: "array[float]",
        tickets: list[Issued],
        thresholds: list[float],
        shifted: list[list[float]] | None = None,
    ) -> None:
        """Scores and thresholds go by place, and tickets too if each class has its own.

        `shifted` has the thresholds of every level, where they are not those of the tickets.
        """
        self._places, self._scores, self._tickets = places, scores, tickets
        self._thresholds, self._shifted = thresholds, shifted

    @property
    def key(self) -> Key:
        return self._tickets[UNLISTED].key

    @property
    def is_open(self) -> bool:
        """Whether it also holds the classes that were not yet known, which `len` cannot count."""
        return self._scores[UNLISTED] <= self._thresholds[UNLISTED]

    @property
    def likeliest(self) -> Class | None:
        scores = self._scores[1:]
        return self._names()[scores.index(min(scores))] if scores else None

    @property
    def status(self) -> Status:
        """Warming up or pooled if the key is at any level; else empty if this set is."""
        status = self._tickets[UNLISTED].status
        if status in (Status.WARMING_UP, Status.POOLED):
            return status
        return Status.OK if len(self) else Status.EMPTY

    def at(self, confidence_level: float) -> "PredictionSet":
        """The same prediction at another of the calibrator's levels."""
        place = place_of(confidence_level, self._tickets[UNLISTED].levels)
        if self._shifted:
            thresholds = self._shifted[place]
        else:
            uppers = [ticket.at(confidence_level).upper for ticket in self._tickets]
            thresholds = [math.inf, *uppers[1:]] if len(uppers) > 1 else uppers * len(self._scores)
        return PredictionSet(self._places, self._scores, self._tickets, thresholds, self._shifted)

    def score(self, y: Any) -> float:
        """The score that the label `y` would have."""
        return self._scores[self._place(y)]

    def __contains__(self, y: object) -> bool:
        place = self._place(y)
        return self._scores[place] <= self._thresholds[place]

    def __len__(self) -> int:
        return sum(map(float.__le__, self._scores, self._thresholds)) - self.is_open

    def __iter__(self) -> Iterator[Class]:
        scores, thresholds = self._scores, self._thresholds
        members = [
            (scores[place], place, name)
            for name, place in zip(self._places, range(1, len(scores)), strict=False)
            if scores[place] <= thresholds[place]
        ]
        return iter([name for _, _, name in sorted(members)])

    def __repr__(self) -> str:
        members = ", ".join([*map(repr, self), *["..."] * self.is_open])
        return f"PredictionSet({{{members}}}, status={self.status.value!r})"

    def _place(self, y: Any) -> int:
        place = self._places.get(y, UNLISTED)
        return place if place < len(self._scores) else UNLISTED

    def _names(self) -> list[Class]:
        return list(self._places)[: len(self._scores) - 1]

    @classmethod
    def _from_iterable(cls, names: Iterable[Any]) -> frozenset[Any]:
        return frozenset(names)

    def _export(self) -> dict[str, Any]:
        return {
            "classes": self._names(),
            "scores": self._scores.tolist(),
            "levels": self._tickets[UNLISTED].levels,
            "tickets": [(t.lower, t.upper, t.key, t.ticket) for t in self._tickets],
            "thresholds": self._thresholds,
            "shifted": self._shifted,
        }

    @classmethod
    def _restore(cls, content: Any) -> Self:
        places, scores = _shared_places(*content["classes"]), array("d", content["scores"])
        levels = _shared_levels(*content["levels"])
        tickets = [
            Issued(float(lower), float(upper), stored_key(key), levels, bytearray(memoryview(data)))
            for lower, upper, key, data in content["tickets"]
        ]
        thresholds, *shifted = (
            list(map(float, row)) for row in (content["thresholds"], *(content["shifted"] or ()))
        )
        sizes = {len(places) + 1, len(scores), *map(len, (thresholds, *shifted))}
        fits = len(tickets) in (1, len(scores)) and len(shifted) in (0, len(levels))
        require(len(sizes) == 1 and fits, "a prediction set has the wrong size")
        require(all(map(math.isfinite, scores)), "a class score is not finite")
        return cls(places, scores, tickets, thresholds, shifted or None)


@functools.lru_cache(maxsize=16, typed=True)
def _shared_places(*names: Any) -> Places:
    return {checked_class(name): place for place, name in enumerate(names, 1)}


@functools.lru_cache(maxsize=16)
def _shared_levels(*levels: float) -> tuple[float, ...]:
    return checked_levels(levels)
