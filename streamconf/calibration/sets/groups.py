"""Many prediction sets as a table, and what is shown of them."""

import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from streamconf.calibration.sets.classes import UNLISTED
from streamconf.calibration.sets.prediction_set import PredictionSet
from streamconf.calibration.sets.shape import Shape
from streamconf.kernels.state import EMPTY, OK
from streamconf.kernels.views import Floats, Ints


class Views(NamedTuple):
    """What `PredictionSet` would say, in a row for each step and a column for each level."""

    status: NDArray[np.uint8]
    likeliest: NDArray[np.object_]
    members: NDArray[np.object_]  # lists, likeliest first
    size: Ints
    is_open: NDArray[np.bool_]
    covered: NDArray[np.bool_]  # whether it holds the step's label

    @classmethod
    def blank(cls, steps: int, levels: int) -> Self:
        by_level: Any = [np.empty((steps, levels), kind) for kind in (object, np.int64, bool, bool)]
        return cls(np.empty(steps, np.uint8), np.empty(steps, object), *by_level)


class Group(NamedTuple):
    """Sets of one shape."""

    shape: Shape
    sets: Ints  # their numbers, rising
    cells: Floats  # a row for each

    @classmethod
    def of_sets(cls, sets: Sequence[PredictionSet], first_number: int) -> Iterator[Self]:
        shapes = objects(list(map(operator.attrgetter("shape"), sets)))
        cells = objects(list(map(operator.attrgetter("cells"), sets)))
        for shape in dict.fromkeys(shapes):
            own = np.flatnonzero(shapes == shape)
            table = np.frombuffer(b"".join(cells[own])).reshape(len(own), -1)
            yield cls(shape, first_number + own, table)

    def find(self, steps: Ints, sets: Ints) -> tuple[Ints, Ints]:
        """Those of `steps` that name one of these sets, and its row. `sets` goes by step."""
        rows = np.full(sets.max() + 1, -1)
        rows[self.sets] = np.arange(len(self.sets))
        rows = rows[sets[steps]]
        return steps[rows >= 0], rows[rows >= 0]

    def places_of(self, labels: NDArray[np.object_]) -> Ints:
        known = map(self.shape.places.get, labels.tolist(), itertools.repeat(UNLISTED))
        places = np.fromiter(known, np.int64, len(labels))
        return np.where(places < self.shape.width, places, UNLISTED)

    def likeliest(self) -> NDArray[np.object_]:
        if not self.shape.names:
            return np.full(len(self.sets), None)
        best: Ints = self.cells[:, 1 : self.shape.width].argmin(axis=1)
        return objects(self.shape.names)[best]

    def describe(self, steps: Ints, rows: Ints, places: Ints, views: Views) -> None:
        """Fill in some steps, whose status is so far their ticket's. `places` are the labels'."""
        shape, names = self.shape, objects(self.shape.names)
        scores = self.cells[:, : shape.width]
        views.likeliest[steps] = self.likeliest()[rows]
        for level, start in enumerate(shape.starts):
            within = scores <= self.cells[:, start : start + shape.span]
            owners, members = np.nonzero(within[:, 1:])
            ranked = names[members[np.lexsort((scores[owners, members + 1], owners))]].tolist()
            sizes = np.bincount(owners, minlength=len(scores))
            ends = np.cumsum(sizes).tolist()
            lists = list(map(ranked.__getitem__, map(slice, [0, *ends], ends)))
            views.members[steps, level], views.size[steps, level] = (
                objects(lists)[rows],
                sizes[rows],
            )
            views.is_open[steps, level] = within[rows, UNLISTED]
            views.covered[steps, level] = within[rows, places[steps]]
        own = steps[(views.status[steps] == OK) | (views.status[steps] == EMPTY)]
        views.status[own] = np.where(views.size[own, 0] > 0, OK, EMPTY)


def objects(values: Sequence[Any]) -> NDArray[np.object_]:
    return np.fromiter(values, object, len(values))
