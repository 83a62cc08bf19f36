"""The predictions of `Calibrator.run` whose labels are not yet due."""

from typing import Any

import numpy as np

from streamconf.calibration.core import Columns, Core, Shown
from streamconf.kernels.plan import STEP, plan_delay
from streamconf.kernels.state import LARGEST_VALUE
from streamconf.kernels.views import Floats, Ints
from streamconf.storage.envelope import checked_array, require


class DelayLine:
    """A ring of tickets, and their labels in the same order."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._tickets: Floats = np.zeros((1, core.ticket_words))
        self._labels: Floats = np.zeros(0)
        self._head = 0

    def advance(self, columns: Columns, delay: int) -> Shown:
        """Issue the predictions in `columns`, and judge each label `delay` predictions later."""
        count, waiting = len(columns.predictions), len(self._labels)
        slots = min(max(delay, waiting), waiting + count) + 1
        if slots > len(self._tickets):
            grown = np.zeros((max(slots, min(2 * waiting, delay + 1)), self._core.ticket_words))
            grown[:waiting] = self._tickets[self._slots()]
            self._tickets, self._head = grown, 0
        labels = np.concatenate([self._labels, columns.labels])
        plan, queue = np.empty(2 * count + waiting, STEP), np.array([self._head, waiting])
        steps = plan_delay(plan, count, labels, queue, len(self._tickets), delay)
        columns = columns._replace(labels=labels)
        shown = self._core.execute(plan[:steps], self._tickets, columns, count)
        self._head, self._labels = int(queue[0]), labels[len(labels) - queue[1] :].copy()
        return shown

    def export(self) -> dict[str, Floats]:
        return {"tickets": self._tickets[self._slots()], "labels": self._labels}

    def restore(self, content: dict[str, Any]) -> None:
        tickets = self._core.checked_tickets(content["tickets"])
        self._labels = checked_array(content["labels"], np.float64, len(tickets))
        require(not (np.abs(self._labels) > LARGEST_VALUE).any(), "a label is not finite")
        self._tickets = np.concatenate([tickets, self._tickets])

    def _slots(self) -> Ints:
        return (self._head + np.arange(len(self._labels))) % len(self._tickets)
