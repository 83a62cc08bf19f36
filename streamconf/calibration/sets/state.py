"""What a stream of sets knows. `SetCalibrator` and the engine share it."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np

from streamconf.calibration.alarms import Alarm
from streamconf.calibration.core import Core
from streamconf.calibration.keys import Key, checked_key, stored_key
from streamconf.calibration.sets.classes import Class, Classes, class_key
from streamconf.calibration.sets.label_shift import ShiftedWindow
from streamconf.calibration.sets.settings import SetSettings
from streamconf.calibration.sets.shape import Shape
from streamconf.kernels import class_scores
from streamconf.kernels.views import Floats, Ints
from streamconf.storage.score_window import window_store

WEIGHT_WITH_SHIFT = "weight cannot be given with label_shift, which sets the weights"
_DIRECTIONS = {"biased_high": "growing", "biased_low": "shrinking"}


class SetState:
    """The upper bound that a one-sided core gives a prediction of 0 is a threshold on scores.

    It is exact, so a class whose score ties with it is in the set, and the core counts a miss
    just when the set as issued lacks the label. Every prediction has a ticket under its own key;
    a class-conditional one has another for each class, of which only the label's is judged.
    """

    def __init__(self, core: Core, settings: SetSettings) -> None:
        self.core, self.settings = core, settings
        self.classes = Classes(settings.max_classes)
        self.classes.add(settings.classes)
        self.shape = self.shape_with(())
        self.shifted: dict[Key, ShiftedWindow] = {}
        self._shifted_scores = window_store()
        rule = *settings.chosen_score.rule(), settings.class_conditional
        self.rule = np.array([rule], class_scores.RULE)

    def shape_with(self, new: Sequence[Class]) -> Shape:
        """What the shape would be with some more classes."""
        places, settings = self.classes.places, self.settings
        kind = settings.class_conditional, settings.label_shift is not None
        return Shape((*places, *new), places, self.core.levels, *kind)

    def add_classes(self, new: Sequence[Class]) -> None:
        if new:
            self.classes.add(new)
            self.shape = self.shape_with(())

    def ticket_keys(self, keys: Sequence[Key], shape: Shape) -> list[Key]:
        """Some keys, and then those of their classes if each has its own."""
        names = shape.names if shape.by_class else ()
        return [*keys, *(class_key(name, key) for key in keys for name in names)]

    def ticket_rows(self, rows: Ints) -> Ints:
        """The key rows of each event's tickets, by place, from the row of its own key."""
        if not self.shape.by_class:
            return rows[:, None]
        own, codes = np.unique(rows, return_inverse=True)
        keys = self.ticket_keys([self.core.keys[row] for row in own.tolist()], self.shape)
        by_class = self.core.rows_of(keys)[len(own) :].reshape(len(own), self.shape.width - 1)
        return np.column_stack([own, by_class])[codes]

    def score(self, table: Floats, rows: Ints) -> None:
        """Turn probabilities by place into the scores of the next predictions of some keys."""
        order = np.empty(table.shape[1], np.int64)
        class_scores.score_next(table, order, self.rule, self.core.store.keys, rows.copy())

    def shifted_window(self, key: Key) -> ShiftedWindow:
        if (window := self.shifted.get(key)) is None:
            size = self.core.settings.window or 0
            window = ShiftedWindow(self.settings, size, self._shifted_scores)
            self.shifted[checked_key(key)] = window
        return window

    def export_shifted(self, keys: Iterable[Key]) -> list[tuple[Key, object]]:
        return [(key, self.shifted[key].export()) for key in keys if key in self.shifted]

    def adopt(self, content: dict[str, Any]) -> None:
        """Add stored classes and label-shift windows."""
        self.add_classes(self.classes.unknown(content["classes"]))
        for key, window in content["shifted"]:
            self.shifted_window(stored_key(key)).restore(window)


def about_scores(alarm: Alarm) -> Alarm:
    """A class score is itself the size of an error, so a higher one is no bias."""
    direction = _DIRECTIONS.get(alarm.direction, alarm.direction)
    return msgspec.structs.replace(alarm, direction=direction)
