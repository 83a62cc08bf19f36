"""Runs a table's rows through the engine, and shows each batch to some observers."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamconf.engine.config import Config
from streamconf.engine.engine import Engine
from streamconf.engine.events import Events
from streamconf.engine.learner import LearnerError
from streamconf.engine.results import Results
from streamconf.engine.snapshots import restore, snapshot
from streamconf.errors import InputError, StateError
from streamconf.replay.columns import Column
from streamconf.replay.feed import EARLIER_FILE, Fed, Feed
from streamconf.replay.partitions import Partitions
from streamconf.replay.reader import BATCH_ROWS, Table
from streamconf.replay.rows import Rows
from streamconf.replay.summary import Scorer, Summary

__all__ = ["Batch", "Observer", "Replay"]

# Where Python runs for every row, small batches keep the progress bar moving.
BATCH_ROWS_WITH_FEATURES = 8192


class Batch(NamedTuple):
    """Rows in time order, their events, and what the engines together made of those.

    `rows["row"]` numbers the rows, and comes back as `results.outcomes.tag`. The last batches
    have no rows, only the labels that were still on their way.
    """

    frame: pl.DataFrame
    rows: Rows  # the same, without the text
    events: Events
    results: Results
    positions: NDArray[np.int64]  # in the file, of each event's row


class Observer:
    """Watches a replay. Override what you need."""

    columns: Sequence[Column] = ()  # to be read besides those of the config
    wants_p_values = False

    def start(self, replay: "Replay") -> None:
        pass

    def observe(self, batch: Batch) -> None:
        pass

    def finish(self, summary: Summary) -> None:
        """Not called if the replay fails."""

    def close(self) -> None:
        """Called last, whether or not the replay failed."""


class Replay:
    """One run over a table from `fields.read_file`, from nothing or from saved state."""

    def __init__(
        self,
        table: Table,
        config: Config,
        observers: Sequence[Observer] = (),
        resume: Path | None = None,
        fresh_learner: bool = False,
    ) -> None:
        self.table, self.config, self._observers = table, config, observers
        self._feed = Feed(table, config)
        _require_room_for_keys(table, config)
        count, p_values = config.replay.partitions, any(o.wants_p_values for o in observers)
        if resume is None:
            engines = [Engine(config, with_p_values=p_values) for _ in range(count)]
        else:
            try:
                engines, saved = restore(
                    resume.read_bytes(),
                    config,
                    count,
                    fresh_learner=fresh_learner,
                    with_p_values=p_values,
                )
                if saved:
                    self._feed.resume(saved)
            except StateError as error:
                raise StateError(f"{resume}: {error}") from None
        self.partitions = Partitions(engines)
        self.task = self.partitions.task
        self.first_row = self._feed.schedule.rows_seen
        self.state = b""
        self._scorer = Scorer(self.task.levels, self.task.statuses)

    def run(self, keep_state: bool = False, batch_rows: int | None = None) -> Summary:
        """With `keep_state`, `state` is left holding what a later run can resume from."""
        size = batch_rows or (BATCH_ROWS_WITH_FEATURES if self._feed.has_features else BATCH_ROWS)
        with contextlib.ExitStack() as closing:
            for observer in self._observers:
                closing.callback(observer.close)
                observer.start(self)
            for fed in self._feed.batches(size):
                self._process(fed)
            # Labels that are due after the last row count in this summary, but the saved state
            # must not have seen them: in an unbroken run they would come among later rows.
            if keep_state:
                self.state = snapshot(self.partitions.engines, self._feed.export())
            for fed in self._feed.remaining(size):
                self._process(fed)
            summary = self._summarize()
            for observer in self._observers:
                observer.finish(summary)
        return summary

    def _process(self, fed: Fed) -> None:
        try:
            results = self.partitions.process(fed.events)
        except LearnerError as error:
            raise InputError(f"{self._locate(fed.positions[error.event])}: {error}") from error
        if results.refusals:
            self._handle_refusals(fed, results.refusals)
        self._scorer.add(results)
        batch = Batch(fed.frame, fed.rows, fed.events, results, fed.positions)
        for observer in self._observers:
            observer.observe(batch)

    def _handle_refusals(self, fed: Fed, refusals: dict[int, str]) -> None:
        first = min(refusals)
        if not self.config.replay.skip_bad_rows:
            raise InputError(f"{self._locate(fed.positions[first])}: {refusals[first]}")
        if rows := sorted(event for event in refusals if not fed.events.is_label[event]):
            self.table.discard(fed.positions[rows], refusals[rows[0]])

    def _locate(self, position: int) -> str:
        if position == EARLIER_FILE:
            return "a label from the saved run"
        return f"{self.table.path}: {self.table.locate(int(position))}"

    def _summarize(self) -> Summary:
        scorer, table, series = self._scorer, self.table, self.partitions.series
        config = self.config
        method = config.points.method if config.points else self.task.settings.get("method")
        return Summary(
            task=config.task,
            method=method if isinstance(method, str) else config.calibration.chosen_method.name,
            size_name=self.task.size_name,
            columns={name: column.header for name, column in table.columns.items()},
            labels_revealed=self._feed.labels_revealed,
            reordered=not table.was_in_order,
            predictions=scorer.counters["predictions"],
            judged=scorer.counters["judged"],
            unlabelled=self.partitions.pending,
            labels_before_prediction=self._feed.schedule.early_labels,
            keys=len({key for key, _ in series}),
            levels=scorer.levels(),
            worst_keys=scorer.worst_keys(series),
            alarms=list(scorer.alarms),
            statuses=scorer.statuses,
            counters=dict(scorer.counters),
            skipped=table.skipped,
        )


def _require_room_for_keys(table: Table, config: Config) -> None:
    """Say so at once, not after the work on all the keys that fit."""
    keys = len(table.vocabularies.get("key", ()))
    limit = config.calibration.max_keys * config.replay.partitions
    if keys > limit and not config.replay.skip_bad_rows:
        raise InputError(
            f"{table.path}: it has {keys:,} keys, and the limit is {limit:,}; "
            "raise max_keys if the keys are right"
        )
