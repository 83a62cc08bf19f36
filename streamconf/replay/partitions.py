"""The engines of a deployment, one for each partition, behind the interface of one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamconf.engine.engine import Engine
from streamconf.engine.events import Events, partitions_of
from streamconf.engine.learner import LearnerError
from streamconf.engine.results import Answers, Outcomes, Results, Series, Verdicts

__all__ = ["Partitions"]

Indexes = NDArray[np.int64]
Merge = Callable[[Sequence[NDArray[Any]]], NDArray[Any]]


class Partitions:
    """Routes events as Kafka would, and puts the results back in the order of the events."""

    def __init__(self, engines: Sequence[Engine]) -> None:
        self.engines = engines
        self.task = engines[0].task
        self.latest: list[tuple[Engine, Results]] = []
        """Each engine's own results for the last batch."""
        self._series: list[Series] = []
        self._numbers = [np.zeros(0, np.int64) for _ in engines]  # of each engine's series, here

    @property
    def series(self) -> list[Series]:
        return self._series if len(self.engines) > 1 else self.engines[0].series

    @property
    def pending(self) -> int:
        return sum(engine.pending for engine in self.engines)

    def process(self, events: Events) -> Results:
        if len(self.engines) == 1:
            self.latest = [(self.engines[0], self.engines[0].process(events))]
            return self.latest[0][1]
        homes = partitions_of(events.identity, len(self.engines))
        self.latest, shares, series = [], [], []
        for partition in np.flatnonzero(np.bincount(homes)).tolist():
            engine, share = self.engines[partition], np.flatnonzero(homes == partition)
            try:
                results = engine.process(events.take(share))
            except LearnerError as error:
                error.event = int(share[error.event])
                raise
            self.latest.append((engine, results))
            shares.append(share)
            series.append(self._renumber(partition)[results.outcomes.series])
        return _merge_results([results for _, results in self.latest], shares, series)

    def _renumber(self, partition: int) -> Indexes:
        known = self._numbers[partition]
        if new := self.engines[partition].series[len(known) :]:
            self._numbers[partition] = np.append(known, len(self._series) + np.arange(len(new)))
            self._series += new
        return self._numbers[partition]


def _by_event(events: Sequence[Indexes]) -> Merge:
    order = np.argsort(np.concatenate(events), kind="stable")
    return lambda parts: np.concatenate(parts).take(order, axis=0)


def _merge_results(parts: list[Results], shares: list[Indexes], series: list[Indexes]) -> Results:
    pairs = list(zip(parts, shares, strict=True))
    answered = [share[part.events] for part, share in pairs]
    judged = [share[part.outcomes.events] for part, share in pairs]
    merge_answered, merge_judged = _by_event(answered), _by_event(judged)
    outcomes = [part.outcomes for part in parts]
    plain = ("time", "delay", "tag", "label", "p_value")
    verdicts = zip(*(outcome.verdicts for outcome in outcomes), strict=True)
    alarms = [a._replace(event=int(share[a.event])) for part, share in pairs for a in part.alarms]
    return Results(
        dispositions=_by_event(shares)([part.dispositions for part in parts]),
        refusals={int(share[i]): why for part, share in pairs for i, why in part.refusals.items()},
        events=merge_answered(answered),
        answers=_merge_answers([part.answers for part in parts], merge_answered),
        outcomes=Outcomes(
            events=merge_judged(judged),
            series=merge_judged(series),
            issued=_merge_answers([outcome.issued for outcome in outcomes], merge_judged),
            verdicts=Verdicts(*map(merge_judged, verdicts)),
            **{name: merge_judged([getattr(o, name) for o in outcomes]) for name in plain},
        ),
        alarms=sorted(alarms, key=lambda alarm: alarm.event),
        counts={name: sum(part.counts[name] for part in parts) for name in parts[0].counts},
    )


def _merge_answers(parts: list[Answers], merge: Merge) -> Answers:
    columns = {name: merge([part.columns[name] for part in parts]) for name in parts[0].columns}
    return Answers(merge([part.status for part in parts]), columns)
