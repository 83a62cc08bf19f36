"""Probabilities that come as a pair, one of which is calibrated."""

import bisect
import collections
import math
import numbers
from array import array
from typing import Any, NamedTuple, Self

import numpy as np

from streamconf.calibration.keys import Key, checked_key, stored_key
from streamconf.calibration.sets.classes import Class, checked_class
from streamconf.errors import InputError
from streamconf.kernels import isotonic
from streamconf.kernels.jit import unchecked
from streamconf.storage.envelope import Saveable
from streamconf.storage.score_window import checked_window
from streamconf.validation import as_float


class Probabilities(NamedTuple):
    """As if the event will not happen, and as if it will. Whichever is right is calibrated."""

    lower: float
    upper: float

    @property
    def merged(self) -> float:
        """The one number with the least worst-case log loss. It has no guarantee."""
        return self.upper / (1 - self.lower + self.upper)


class VennAbers(Saveable):
    """Turns a binary classifier's scores into probabilities (Vovk and Petej 2014).

    Each call costs O(window).

    >>> predictor = VennAbers()
    >>> for score, y in zip(range(1, 7), [0, 0, 1, 0, 1, 1]):
    ...     predictor.update(score, y)
    >>> [round(p, 2) for p in predictor.predict(3.5)]
    [0.33, 0.67]
    """

    KIND = "Venn-Abers predictor"

    def __init__(self, window: int = 1000) -> None:
        self.window = checked_window(window)
        self._latest = collections.deque[tuple[float, bool]]()
        self._sorted = array("d"), array("d")  # the scores of the negatives and of the positives
        self._blocks = np.zeros((2, isotonic.most_blocks(self.window), 2), np.int64)
        self._fit = unchecked(isotonic.venn_abers, *self._sorted, 0.0, self._blocks)

    def predict(self, score: float) -> Probabilities:
        """A higher score must speak for the label 1. With no labels yet, the answer is (0, 1)."""
        return Probabilities(*self._fit(*self._sorted, _checked_score(score), self._blocks))

    def update(self, score: float, y: Any) -> None:
        """Learn the label that came for a score, at any time."""
        score = _checked_score(score)
        if not (isinstance(y, numbers.Number | np.bool_) and y in (0, 1)):
            raise InputError(f"y must be 0 or 1, or true or false; got {y!r:.80}")
        if len(self._latest) == self.window:
            oldest, label = self._latest.popleft()
            del self._sorted[label][bisect.bisect_left(self._sorted[label], oldest)]
        self._latest.append((score, bool(y)))
        bisect.insort(self._sorted[bool(y)], score)

    def _export(self) -> object:
        return {"window": self.window, "latest": list(self._latest)}

    @classmethod
    def _restore(cls, content: Any) -> Self:
        predictor = cls(content["window"])
        for score, y in content["latest"]:
            predictor.update(score, y)
        return predictor


class Venn(Saveable):
    """The share of a class among the latest events of a cell (Vovk et al. 2003).

    A cell is any grouping that is fixed beforehand, such as the predicted class.

    >>> predictor = Venn()
    >>> for y in "aab":
    ...     predictor.update("cell", y)
    >>> predictor.predict("cell", "a")
    Probabilities(lower=0.5, upper=0.75)
    """

    KIND = "Venn predictor"

    def __init__(self, window: int = 1000) -> None:
        """`window` counts the events of all cells together."""
        self.window = checked_window(window)
        self._latest = collections.deque[tuple[Key, Class]]()
        self._counts: dict[Key, dict[Class, int]] = {}

    def predict(self, cell: Key, y: Class = True) -> Probabilities:
        """That an event of this cell has the label `y`."""
        counts = self._counts.get(checked_key(cell), {})
        matches, size = counts.get(checked_class(y), 0), sum(counts.values()) + 1
        return Probabilities(matches / size, (matches + 1) / size)

    def update(self, cell: Key, y: Class) -> None:
        cell, y = checked_key(cell), checked_class(y)
        self._latest.append((cell, y))
        counts = self._counts.setdefault(cell, {})
        counts[y] = counts.get(y, 0) + 1
        if len(self._latest) > self.window:
            self._forget(*self._latest.popleft())

    def _forget(self, cell: Key, y: Class) -> None:
        counts = self._counts[cell]
        counts[y] -= 1
        if not counts[y]:
            del counts[y]
        if not counts:
            del self._counts[cell]

    def _export(self) -> object:
        return {"window": self.window, "latest": list(self._latest)}

    @classmethod
    def _restore(cls, content: Any) -> Self:
        predictor = cls(content["window"])
        for cell, y in content["latest"]:
            predictor.update(stored_key(cell), y)
        return predictor


def _checked_score(score: Any) -> float:
    if math.isfinite(number := as_float(score)):
        return number
    raise InputError(f"score must be a finite number; got {score!r:.80}")
