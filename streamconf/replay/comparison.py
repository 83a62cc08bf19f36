"""Runs several methods on the same events, and ranks them."""

import copy
import math
from collections.abc import Sequence

import msgspec
import numpy as np

from streamconf.engine.config import Config
from streamconf.engine.engine import Engine
from streamconf.errors import InputError, SettingError
from streamconf.replay.driver import Batch, Observer, Replay
from streamconf.replay.partitions import Partitions
from streamconf.replay.reader import Table
from streamconf.replay.summary import Scorer

_TOLERATED_SHORTFALL = 0.1  # of the miss rate, on top of three standard errors


class Standing(msgspec.Struct):
    """One method's results at the first level."""

    method: str
    interval_score: float  # this and the width: over the events that every method bounded
    mean_width: float
    coverage: float
    worst_rolling_coverage: float
    unbounded: int  # not counting those of the warm-up
    falls_short: bool  # of its level, by more than chance explains


class Comparison(msgspec.Struct):
    confidence_level: float
    judged: int
    compared: int  # the events that every method bounded
    ranking: list[Standing]  # those that fall short come last


class _Contest(Observer):
    """Hands the events of the first method's replay to the other methods too."""

    def __init__(self, rivals: list[Partitions]) -> None:
        self._rivals = rivals
        self.compared = 0
        self.scores, self.widths = np.zeros((2, 1 + len(rivals)))
        self.unbounded = np.zeros(1 + len(rivals), np.int64)

    def start(self, replay: Replay) -> None:
        task = replay.task
        self.scorers = [Scorer(task.levels, task.statuses) for _ in self.scores]
        self._warming_up = task.statuses.index("warming_up")

    def observe(self, batch: Batch) -> None:
        results = [batch.results, *(rival.process(batch.events) for rival in self._rivals)]
        for scorer, result in zip(self.scorers, results, strict=True):
            scorer.add(result)
        outcomes = [result.outcomes for result in results]
        scores = np.array([judged.verdicts.score[:, 0] for judged in outcomes])
        widths = np.array([judged.verdicts.size[:, 0] for judged in outcomes])
        warm = np.array([judged.issued.status != self._warming_up for judged in outcomes])
        bounded = np.isfinite(widths).all(axis=0)
        self.compared += int(bounded.sum())
        self.scores += scores[:, bounded].sum(axis=1)
        self.widths += widths[:, bounded].sum(axis=1)
        self.unbounded += (np.isinf(widths) & warm).sum(axis=1)


def compare(
    table: Table, config: Config, methods: Sequence[str], *watching: Observer
) -> Comparison:
    """Each method runs on its own defaults, but for what the config sets."""
    if config.task != "regression":
        raise SettingError(f"compare ranks regression methods, and the task is {config.task!r}")
    first, *others = (_with_method(config, method) for method in methods)
    partitions = range(config.replay.partitions)
    contest = _Contest([Partitions([Engine(other) for _ in partitions]) for other in others])
    summary = Replay(table, first, [contest, *watching]).run()
    level = summary.levels[0].confidence_level
    if contest.compared == 0:
        raise InputError(
            f"{table.path}: {summary.judged:,} labels are too few to compare methods at {level}; "
            "no interval got past the warm-up"
        )
    margin = _TOLERATED_SHORTFALL * (1 - level) + 3 * math.sqrt(
        level * (1 - level) / summary.judged
    )
    ranking = []
    for place, method in enumerate(methods):
        totals = contest.scorers[place].levels()[0]
        ranking.append(
            Standing(
                method,
                float(contest.scores[place] / contest.compared),
                float(contest.widths[place] / contest.compared),
                totals.coverage,
                totals.worst_rolling_coverage,
                int(contest.unbounded[place]),
                totals.coverage < level - margin,
            )
        )
    ranking.sort(key=lambda standing: (standing.falls_short, standing.interval_score))
    return Comparison(level, summary.judged, contest.compared, ranking)


def _with_method(config: Config, method: str) -> Config:
    changed = copy.deepcopy(config)
    if method != config.calibration.chosen_method.name:
        changed.calibration.method = method
    return changed
