"""Intervals around numeric predictions."""

import math
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamconf.calibration import inputs
from streamconf.calibration.core import Columns, Core
from streamconf.calibration.keys import Key
from streamconf.engine.config import Config
from streamconf.engine.events import Events, Features
from streamconf.engine.models import REGRESSORS
from streamconf.engine.readings import readings_of
from streamconf.engine.results import Answers
from streamconf.engine.tasks.base import Done, Needs, Task, Work
from streamconf.engine.tasks.intervals import interval_columns, interval_verdicts
from streamconf.kernels import checks
from streamconf.kernels.state import LARGEST_VALUE
from streamconf.kernels.views import Floats, Ints
from streamconf.storage.arrays import grown
from streamconf.storage.envelope import require

_FIRST_ROW = 1  # of the core's keys, which holds series 0


class Regression(Task):
    needs = Needs(prediction="y_pred", label="number")
    models = REGRESSORS

    def __init__(self, config: Config) -> None:
        self._core = Core(config.calibration)
        self._tickets: Floats = np.zeros((0, self._core.ticket_words))
        self.levels = self._core.levels
        self.settings = msgspec.structs.asdict(self._core.settings)
        self._max_keys = self.settings.pop("max_keys")

    def refusals(self, events: Events, unpredicted: NDArray[np.bool_]) -> dict[int, str]:
        context = events.context(with_time=bool(self._core.settings.max_age))
        faults = self._core.faults(np.where(unpredicted, 0.0, events.value), context)
        if faults.any():  # a label's value has the same limit, and it has no context
            usable = np.abs(events.value) <= LARGEST_VALUE
            faults = np.where(events.is_label, np.where(usable, 0, checks.BAD_LABEL), faults)
        return {
            row: str(inputs.refusal_in(faults[row], events.value, events.value, context, row))
            for row in np.flatnonzero(faults).tolist()
        }

    def add_series(self, keys: list[Key]) -> None:
        self._core.add_keys(keys)

    def consult(self, model: Any, features: Features) -> float:
        prediction = float(model.predict_one(features))
        if not checks.is_usable(prediction):
            raise ValueError(f"it predicted {prediction}")
        return prediction

    def execute(self, work: Work) -> Done:
        self._tickets = grown(self._tickets, work.slots)
        predictions = inputs.numbers("y_pred", work.events.value)
        columns = Columns(work.series + _FIRST_ROW, predictions, work.labels, work.events.context())
        lower, upper, details, alarms = self._core.execute(
            work.plan,
            self._tickets,
            columns,
            work.outputs + len(work.labels),
            details=True,
            p_values=work.with_p_values,
        )
        issued, judged = (details["prediction"], lower, upper), slice(work.outputs, None)
        prediction, lower, upper = (column[judged] for column in issued)
        return Done(
            Answers(details["status"].astype(np.uint8), interval_columns(self.levels, *issued)),
            interval_verdicts(
                self.levels, prediction, lower, upper, work.labels, self.settings["side"]
            ),
            details["p_value"][judged] if work.with_p_values else np.full(len(lower), math.nan),
            alarms,
            {},
        )

    def gauges(self, series: Ints) -> dict[str, Floats]:
        return readings_of(self._core, series + _FIRST_ROW)

    def export(self, series: Ints, slots: Ints) -> dict[str, Any]:
        tickets = self._tickets[slots]
        rows = self._core.ticket_rows(tickets)
        rows[:] = np.searchsorted(series, rows - _FIRST_ROW) + _FIRST_ROW
        return {"core": self._core.export(series + _FIRST_ROW), "tickets": tickets}

    def restore_shared(self, content: dict[str, Any]) -> None:
        ticket_words = self._core.ticket_words
        self._core = Core.restore(content["core"])
        self._core.settings.max_keys = self._max_keys
        same = (self._core.levels, self._core.ticket_words) == (self.levels, ticket_words)
        require(same, "its calibration is not the one that it names")

    def adopt(self, content: dict[str, Any], slots: Ints) -> None:
        new_rows = self._core.adopt(content["core"])
        tickets = self._core.checked_tickets(content["tickets"])
        rows = self._core.ticket_rows(tickets)
        rows[:] = new_rows[rows - _FIRST_ROW]
        self._tickets = grown(self._tickets, int(slots.max(initial=-1)) + 1)
        require(len(tickets) == len(slots), "a pending prediction has no ticket")
        self._tickets[slots] = tickets

    def __len__(self) -> int:
        return len(self._core.keys) - _FIRST_ROW
