"""Sets one event at a time, over a one-sided `Calibrator`. The library and the engine share it."""

import math
from array import array
from collections.abc import Collection
from typing import Any

import msgspec
import numpy as np

from streamconf.calibration.alarms import Alarm
from streamconf.calibration.calibrator import Calibrator
from streamconf.calibration.core import Core
from streamconf.calibration.inputs import Time
from streamconf.calibration.issued import Issued
from streamconf.calibration.keys import Key, checked_key
from streamconf.calibration.sets import tables
from streamconf.calibration.sets.classes import UNLISTED, Class, Classes, checked_class, class_key
from streamconf.calibration.sets.label_shift import ShiftedWindow
from streamconf.calibration.sets.prediction_set import PredictionSet
from streamconf.calibration.sets.settings import SetSettings
from streamconf.errors import InputError
from streamconf.kernels import class_scores
from streamconf.kernels.jit import unchecked

_DIRECTIONS = {"biased_high": "growing", "biased_low": "shrinking"}


class SetStream:
    """The upper bound that the calibrator gives a prediction of 0 is a threshold on scores.

    It is exact, so a class whose score ties with it is in the set, and the calibrator counts a
    miss just when the set as issued lacks the label. Every prediction has a ticket under its own
    key; a class-conditional one has another for each class, of which only the label's is judged.
    """

    def _open(self, core: Core, settings: SetSettings) -> None:
        self.settings, self._core = settings, core
        self._thresholds = Calibrator.__new__(Calibrator)
        self._thresholds._attach(core)
        self._classes = Classes(settings.max_classes)
        self._classes.add(settings.classes)
        self._shifted: dict[Key, ShiftedWindow] = {}
        self._rule = np.array([settings.chosen_score.rule()], class_scores.RULE)
        self._order = np.zeros(len(settings.classes) + 1, np.int64)
        example = array("d"), self._order, self._rule, core.store.keys, 0
        self._score = unchecked(class_scores.score_latest, *example)

    @property
    def alarms(self) -> list[Alarm]:
        """The latest drift alarms, oldest first."""
        return list(map(_about_scores, self._thresholds.alarms))

    @property
    def classes(self) -> tuple[Class, ...]:
        """Every class that has had a probability or a label, under any key."""
        return tuple(self._classes.places)

    def predict(
        self,
        probabilities: Any,
        key: Key = None,
        time: Time | None = None,
        weight: float | None = None,
    ) -> PredictionSet:
        """The sets for one event: a dict of probabilities by class, or a row of them.

        A class that is left out has probability 0.
        """
        settings, places = self.settings, self._classes.places
        if type(probabilities) is not dict:
            probabilities = tables.by_class(probabilities, settings.classes)
        new = () if probabilities.keys() <= places.keys() else self._classes.unknown(probabilities)
        names: Collection[Class] = [*places, *new] if new else places
        cells = tables.cells_of(probabilities, names)
        if settings.class_conditional:
            self._require_room(names, key)
        elif weight is not None:
            self._require_unshifted()

        tickets = [self._thresholds.predict(0.0, key, time, weight)]
        if new:
            self._add_classes(new)
        self._score(cells, self._order, self._rule, self._core.store.keys, self._core.rows[key])
        if settings.class_conditional:
            issue = self._thresholds.predict
            tickets += [issue(0.0, class_key(name, key), time, weight) for name in places]
            thresholds = [ticket.upper for ticket in tickets]
            thresholds[UNLISTED] = math.inf  # a class with no scores cannot be ruled out
            return PredictionSet(places, cells, tickets, thresholds)
        if settings.label_shift is None:
            return PredictionSet(places, cells, tickets, [tickets[0].upper] * len(cells))
        window = self._shifted_window(key)
        by_level = window.thresholds(places, self._core.levels)
        issued = PredictionSet(places, cells, tickets, by_level[0], by_level)
        window.see(issued.likeliest)
        return issued

    def update(self, issued: PredictionSet, y: Any) -> Alarm | None:
        """Learn from the label of a prediction: at any time, in any order, and once only.

        Returns the drift alarm that this label raised, if any.
        """
        if type(issued) is not PredictionSet:
            raise InputError(f"issued must come from predict; got a {type(issued).__name__}")
        new, place = self.check_label(y), issued._place(y)
        tickets, score = issued._tickets, issued._scores[place]
        if self.settings.class_conditional:
            if len(tickets) != len(issued._scores):
                raise InputError("issued must come from this calibrator's predict")
            self._require_room([y], issued.key)

        alarm = self._thresholds.update(tickets[UNLISTED], score)
        if new:
            self._add_classes(new)
        if self.settings.class_conditional:
            ticket = tickets[place] if place else self._belated_ticket(tickets[UNLISTED], y)
            alarm = self._thresholds.update(ticket, score) or alarm
        elif self.settings.label_shift is not None:
            self._shifted_window(issued.key).learn(issued.likeliest, checked_class(y), score)
        return alarm and _about_scores(alarm)

    def check_label(self, y: Any) -> list[Class]:
        """Raise what `update` would raise for this label. Returns it in a list if it is new."""
        try:
            if y in self._classes.places:
                return []
        except TypeError:
            pass
        return self._classes.unknown([y])

    def _add_classes(self, new: Collection[Class]) -> None:
        if len(self._order) <= len(self._classes.places) + len(new):
            self._order = np.zeros(2 * (len(self._order) + len(new)), np.int64)
        self._classes.add(new)

    def _require_room(self, names: Collection[Class], key: Key) -> None:
        """Refuse a key now, and not after some of its classes have issued."""
        rows = self._core.rows
        if isinstance(key, tuple):
            checked_key(class_key(0, key))
        if len(rows) + len(names) >= self._core.settings.max_keys:
            key = checked_key(key)
            self._core.rows_of([key, *(class_key(name, key) for name in names)])

    def _require_unshifted(self) -> None:
        if self.settings.label_shift is not None:
            raise InputError("weight cannot be given with label_shift, which sets the weights")

    def _belated_ticket(self, first: Issued, y: Class) -> Issued:
        """For a class that was unknown to the prediction, and so was in its set for certain."""
        given = first.fields()["given"]
        time, weight = (None if math.isnan(given[n]) else given[n] for n in ("time", "weight"))
        return self._thresholds.predict(0.0, class_key(y, first.key), time, weight)

    def _shifted_window(self, key: Key) -> ShiftedWindow:
        if (window := self._shifted.get(key)) is None:
            size = self._core.settings.window or 0
            window = self._shifted[checked_key(key)] = ShiftedWindow(self.settings, size)
        return window


def _about_scores(alarm: Alarm) -> Alarm:
    """A class score is itself the size of an error, so a higher one is no bias."""
    direction = _DIRECTIONS.get(alarm.direction, alarm.direction)
    return msgspec.structs.replace(alarm, direction=direction)
