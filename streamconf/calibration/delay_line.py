"""The predictions of a `run` whose labels are not yet due."""

from typing import Any, Self

import numpy as np

from streamconf.calibration.core import Columns, Core, Shown
from streamconf.calibration.inputs import NO_CONTEXT
from streamconf.kernels.plan import STEP, plan_delay
from streamconf.kernels.state import LARGEST_VALUE
from streamconf.kernels.views import Floats, Ints
from streamconf.storage.envelope import checked_array, require

MAX_DELAY = 2**31 - 2


class DelayLine:
    """A ring of tickets, and their labels in the same order."""

    def __init__(self, core: Core) -> None:
        self.core = core
        self._tickets: Floats = np.zeros((1, core.ticket_words))
        self._labels: Floats = np.zeros(0)
        self._head = 0

    def advance(self, columns: Columns, delay: int) -> Shown:
        """Issue the predictions in `columns`, and judge each label `delay` predictions later."""
        count, waiting = len(columns.predictions), len(self._labels)
        slots = min(max(delay, waiting), waiting + count) + 1
        if slots > len(self._tickets):
            grown = np.zeros((max(slots, min(2 * waiting, delay + 1)), self.core.ticket_words))
            grown[:waiting] = self._tickets[self._slots()]
            self._tickets, self._head = grown, 0
        labels = np.concatenate([self._labels, columns.labels])
        plan, queue = np.empty(2 * count + waiting, STEP), np.array([self._head, waiting])
        steps = plan_delay(plan, count, labels, queue, len(self._tickets), delay)
        columns = columns._replace(labels=labels)
        shown = self.core.execute(plan[:steps], self._tickets, columns, count)
        self._head, self._labels = int(queue[0]), labels[len(labels) - queue[1] :].copy()
        return shown

    def flush(self) -> Shown:
        nothing = np.zeros(0)
        with self.core.store.lock:
            return self.advance(Columns(np.zeros(0, np.int64), nothing, nothing, NO_CONTEXT), 0)

    def export(self) -> dict[str, Any]:
        """With the whole of its core."""
        with self.core.store.lock:
            delayed = {"tickets": self._tickets[self._slots()], "labels": self._labels}
            return {"core": self.core.export(), "delayed": delayed}

    @classmethod
    def restore(cls, content: dict[str, Any]) -> Self:
        self, delayed = cls(Core.restore(content["core"])), content["delayed"]
        self.core.adopt(content["core"])
        tickets = self.core.checked_tickets(delayed["tickets"])
        self._labels = checked_array(delayed["labels"], np.float64, len(tickets))
        require(not (np.abs(self._labels) > LARGEST_VALUE).any(), "a label is not finite")
        self._tickets = np.concatenate([tickets, self._tickets])
        return self

    def _slots(self) -> Ints:
        return (self._head + np.arange(len(self._labels))) % len(self._tickets)
