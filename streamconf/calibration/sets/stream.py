"""Sets one event at a time."""

import collections
import functools
import itertools
import struct
from array import array
from typing import Any

import numpy as np

from streamconf.calibration import inputs
from streamconf.calibration.alarms import KEPT_ALARMS, Alarm
from streamconf.calibration.inputs import Time
from streamconf.calibration.keys import Key
from streamconf.calibration.sets import tables
from streamconf.calibration.sets.classes import UNLISTED, Class, checked_class, class_key
from streamconf.calibration.sets.prediction_set import PredictionSet
from streamconf.calibration.sets.shape import Shape
from streamconf.calibration.sets.state import WEIGHT_WITH_SHIFT, SetState, about_scores
from streamconf.errors import InputError
from streamconf.kernels.entries import ALARMED, FOREIGN_TICKET
from streamconf.kernels.jit import unchecked
from streamconf.kernels.sets import IMPROBABLE, issuer_for
from streamconf.kernels.strict import NUMBER
from streamconf.kernels.views import Ints

_ZEROS = itertools.repeat(0.0)
_NO_ROWS = np.zeros(0, np.int64)


class _TicketRows(dict[Key, Ints]):
    """The rows of a key's tickets when it last had a prediction; at first, just its own."""

    def __init__(self, own: dict[Key, int]) -> None:
        self._own = own

    def __missing__(self, key: Key) -> Ints:
        return self.setdefault(key, np.array([self._own[key]])) if key in self._own else _NO_ROWS


class SetStream:
    """`predict` and `update`, each of which is one call of a kernel for most events."""

    def _open(self, state: SetState) -> None:
        self.alarms = collections.deque[Alarm](maxlen=KEPT_ALARMS)
        self.settings, self.core = state.settings, state.core
        self._state, self._places = state, state.classes.places
        self._heap, self._keys = self.core.store.heap, self.core.store.keys
        self._blank_ticket = bytearray(self.core.blank_ticket)
        self._rows = _TicketRows(self.core.rows)
        self._order = np.zeros(0, np.int64)  # room to rank the classes; new ones do not fit

    @property
    def classes(self) -> tuple[Class, ...]:
        """Every class that has had a probability or a label, under any key."""
        return self._state.shape.names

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
        state = self._state
        shape, order = state.shape, self._order
        if type(probabilities) is not dict:
            probabilities = tables.by_class(probabilities, self.settings.classes)
        if tuple(probabilities) == shape.names:
            values = probabilities.values()
        else:
            if not probabilities.keys() <= self._places.keys():
                shape = state.shape_with(state.classes.unknown(probabilities))
            values = map(probabilities.get, shape.names, _ZEROS)
        cells, tickets = shape.blank[:], self._blank_ticket * shape.tickets
        try:
            shape.write_probabilities(cells, 0, *values)
        except (struct.error, OverflowError):
            raise tables.improbable(probabilities) from None
        if time is not None or weight is not None:
            if weight is not None and shape.shifted:
                raise InputError(WEIGHT_WITH_SHIFT)
            inputs.write_context(tickets, time, weight, None, None)
        try:
            rows = self._rows[key]
        except TypeError:
            rows = _NO_ROWS
        if len(rows) != shape.tickets or shape.width > len(order):
            if not tables.are_probabilities(cells.tolist()):
                raise tables.improbable(probabilities)
            if fault := self.core.fault_in(0.0, tickets):
                raise inputs.refusal(fault, {"time": time, "weight": weight})
            rows = self._admit(key, shape)
            order = self._order = np.empty(shape.width, np.int64)

        while True:
            code, size = self._issue(
                self._heap, self._keys, state.rule, order, rows, tickets, cells, shape.width
            )
            if not code:
                break
            if code == IMPROBABLE:
                raise tables.improbable(probabilities)
            self.core.prepare_retry(code, time=time, weight=weight)
        if not shape.shifted:
            return PredictionSet(shape, key, tickets, cells, size)
        window, issued = state.shifted_window(key), PredictionSet(shape, key, tickets, cells)
        window.write_thresholds(shape, cells)
        window.see(issued.likeliest)
        return issued

    def update(self, issued: PredictionSet, y: Any) -> Alarm | None:
        """Learn from the label of a prediction: at any time, in any order, and once only.

        Returns the drift alarm that this label raised, if any.
        """
        if type(issued) is not PredictionSet:
            raise inputs.refusal(FOREIGN_TICKET, {})
        new, score, present = self.check_label(y), issued.score(y), self._state.shape
        if present.by_class:
            alarm = self._judge_by_class(issued, y, score)
        else:
            alarm = self._judge(issued.tickets, score, issued.key)
        if new:
            self._state.add_classes(new)
        if present.shifted:
            name = self._state.shape.names[self._places[y] - 1]  # as a snapshot can hold it
            self._state.shifted_window(issued.key).learn(issued.likeliest, name, score)
        return alarm

    def check_label(self, y: Any) -> list[Class]:
        """Raise what `update` would raise for this label. Returns it in a list if it is new."""
        try:
            if y in self._places:
                return []
        except TypeError:
            pass
        return self._state.classes.unknown([y])

    @functools.cached_property
    def _issue(self) -> Any:
        arrays = self._state.rule, self._order, _NO_ROWS, self._blank_ticket, array("d")
        return unchecked(issuer_for(self.core.method), self._heap, self._keys, *arrays, 0)

    @functools.cached_property
    def _update(self) -> Any:
        entry = self.core.entries.update
        return unchecked(entry, self._heap, self._keys, NUMBER, self._blank_ticket)

    def _admit(self, key: Key, shape: Shape) -> Ints:
        """Add the key and the classes of a checked prediction; returns the rows of its tickets."""
        state = self._state
        rows = self._rows[key] = self.core.rows_of(state.ticket_keys([key], shape))
        state.add_classes(shape.names[len(self._places) :])
        return rows

    def _judge(self, ticket: Any, score: float, key: Key, name: Any = None) -> Alarm | None:
        """`name` is the class, for a ticket of one."""
        while code := self._update(self._heap, self._keys, score, ticket):
            if code == ALARMED:
                key = key if name is None else class_key(checked_class(name), key)
                if alarm := self.core.alarms.fetch(key, self.core.rows[key]):
                    self.alarms.append(alarm := about_scores(alarm))
                return alarm
            self.core.prepare_retry(code, y=score)
        return None

    def _judge_by_class(self, issued: PredictionSet, y: Any, score: float) -> Alarm | None:
        shape, key = issued.shape, issued.key
        tickets, size = memoryview(issued.tickets), len(self._blank_ticket)
        if len(tickets) != shape.width * size:
            raise inputs.refusal(FOREIGN_TICKET, {})
        place = shape.places.get(y, UNLISTED)
        if listed := UNLISTED < place < shape.width:
            own: Any = tickets[place * size : (place + 1) * size]
        else:
            self.core.unknown([class_key(checked_class(y), key)])
        alarm = self._judge(tickets[:size], score, key)
        if not listed:
            own = self._belated_ticket(tickets, class_key(checked_class(y), key))
        return self._judge(own, score, key, y) or alarm

    def _belated_ticket(self, tickets: memoryview, key: Key) -> bytearray:
        """For a class that was unknown to the prediction, and so was in its set for certain."""
        ticket, context = self._blank_ticket.copy(), slice(inputs.NO_CONTEXT.nbytes)
        ticket[context] = tickets[context]
        row, entry = int(self.core.rows_of([key])[0]), self.core.entries.predict
        issue = unchecked(entry, self._heap, self._keys, row, NUMBER, ticket)
        while code := issue(self._heap, self._keys, row, 0.0, ticket)[0]:
            self.core.prepare_retry(code)
        return ticket
