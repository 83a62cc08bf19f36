"""One partition's engine. Replay and the Kafka worker are loops around `Engine.process`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamconf.engine.config import Config
from streamconf.engine.events import Events, partitions_of_keys
from streamconf.engine.join import Join, Joined
from streamconf.engine.learner import Learner
from streamconf.engine.results import (
    COUNTERS,
    Answers,
    Disposition,
    Outcomes,
    RaisedAlarm,
    Results,
    Series,
)
from streamconf.engine.screening import screen
from streamconf.engine.series import SeriesTable, calibration_key
from streamconf.engine.tasks import task_class
from streamconf.engine.tasks.base import Done, Work
from streamconf.errors import SettingError
from streamconf.kernels.join import OUTCOME
from streamconf.kernels.plan import ISSUE, STEP
from streamconf.kernels.views import Ints
from streamconf.storage.envelope import require

_COUNTED_DISPOSITIONS = ("repeated", "early", "duplicate", "late", "refused")
_COUNTED_STATUSES = ("warming_up", "pooled")


class Engine:
    """The same events in the same order give the same results, however they are batched."""

    def __init__(self, config: Config, *, with_p_values: bool = False) -> None:
        self.config, self.with_p_values = config, with_p_values
        self.task = task_class(config)(config)
        self.counters = dict.fromkeys(COUNTERS | self.task.counters, 0)
        self._table = SeriesTable(config.calibration.max_keys)
        self._join = Join(config.join)
        self._learner = None
        if config.learner:
            if self.task.needs.prediction is None:
                raise SettingError(f"the task {config.task!r} fits its own model: drop [learner]")
            self._learner = Learner(config.learner, self.task, config.calibration.seed)

    @property
    def series(self) -> list[Series]:
        return self._table.series

    @property
    def pending(self) -> int:
        """Predictions that wait for a label."""
        return self._join.pending

    @property
    def early(self) -> int:
        """Labels that wait for a prediction."""
        return self._join.early

    def process(self, events: Events) -> Results:
        """Screen, join, predict, calibrate. After a `LearnerError` the engine is unusable."""
        refusals, unpredicted = screen(events, self.task, self._learner is not None)
        known = len(self.series)
        series = self._table.number(events, ~events.is_label & ~_marked(events, refusals), refusals)
        self.task.add_series([calibration_key(new) for new in self.series[known:]])
        labels = np.where(events.is_label, self.task.label_codes(events, refusals), np.nan)

        dispositions = _marked(events, refusals) * np.uint8(Disposition.REFUSED)
        answered = np.flatnonzero(series >= 0)
        if self.task.needs.label:
            joined = self._join.join(events, series, labels, dispositions)
        else:
            joined = _without_labels(answered)
        judged_labels, causes = joined.outcomes["label"].copy(), joined.outcomes["event"].copy()
        if self._learner:
            events = self._learner.follow(
                events, unpredicted, series, joined.plan, judged_labels, causes
            )
        slots, outputs = self._join.slots + 1, len(answered)
        done = self.task.execute(
            Work(events, series, joined.plan, slots, outputs, judged_labels, self.with_p_values)
        )

        answers = _rows(done.answers, slice(outputs))
        counts = self._count(dispositions, answers, joined, done)
        outcomes = self._outcomes(events, joined, done, outputs)
        alarms = []
        for step, alarm in done.alarms:
            outcome = joined.outcomes[joined.plan[step]["row"]]
            alarms.append(RaisedAlarm(int(outcome["event"]), self.series[outcome["series"]], alarm))
        return Results(dispositions, refusals, answered, answers, outcomes, alarms, counts)

    def export(self, partition: int = 0, partitions: int = 1) -> dict[str, Any]:
        """The shared state, and that of the keys that belong to one of some partitions."""
        homes = partitions_of_keys([series.key for series in self.series], partitions)
        series = np.flatnonzero(homes == partition)
        join, slots = self._join.export(series, partition, partitions)
        return {
            "counters": self.counters,
            "series": [self.series[number] for number in series.tolist()],
            "join": join,
            "task": self.task.export(series, slots),
            "learner": self._learner and self._learner.export(series, slots),
        }

    def adopt(self, content: dict[str, Any], *, with_learner: bool = True) -> None:
        """Add the keys of an `export`, once the task has its shared state."""
        series = self._table.add([Series(str(key), int(n)) for key, n in content["series"]])
        slots = self._join.adopt(content["join"], series)
        self.task.adopt(content["task"], slots)
        require(len(self.task) == len(self.series), "the task has other keys than the engine")
        if self._learner and content["learner"]:
            self._learner.adopt(content["learner"], series, slots, with_learner)

    def _outcomes(self, events: Events, joined: Joined, done: Done, outputs: int) -> Outcomes:
        judged = joined.outcomes
        return Outcomes(
            events=judged["event"].copy(),
            series=judged["series"].copy(),
            time=judged["time"].copy(),
            delay=events.time[judged["event"]] - judged["time"],
            tag=judged["tag"].copy(),
            label=self.task.labels_of(judged["label"].copy()),
            issued=_rows(done.answers, slice(outputs, None)),
            verdicts=done.verdicts,
            p_value=done.p_values,
        )

    def _count(
        self, dispositions: NDArray[np.uint8], answers: Answers, joined: Joined, done: Done
    ) -> dict[str, int]:
        counts = dict.fromkeys(self.counters, 0) | joined.counts | done.counts
        for name in _COUNTED_DISPOSITIONS:
            counts[name] = int(np.count_nonzero(dispositions == Disposition[name.upper()].value))
        for code, name in enumerate(self.task.statuses):
            if name in _COUNTED_STATUSES:
                counts[name] = int(np.count_nonzero(answers.status == code))
        counts["predictions"] = len(answers.status)
        counts["labels"] = len(dispositions) - counts["predictions"] - counts["refused"]
        counts["judged"], counts["alarms"] = len(joined.outcomes), len(done.alarms)
        for name in self.counters.keys() - {"refused"}:  # which must leave no trace in the state
            self.counters[name] += counts[name]
        return counts


def _marked(events: Events, refusals: dict[int, str]) -> NDArray[np.bool_]:
    marks = np.zeros(len(events), np.bool_)
    marks[list(refusals)] = True
    return marks


def _without_labels(answered: Ints) -> Joined:
    plan = np.zeros(len(answered), STEP)
    plan["action"], plan["row"], plan["out"] = ISSUE, answered, np.arange(len(answered))
    return Joined(plan, np.zeros(0, OUTCOME), {})


def _rows(answers: Answers, rows: slice) -> Answers:
    columns = {name: column[rows] for name, column in answers.columns.items()}
    return Answers(answers.status[rows], columns)
