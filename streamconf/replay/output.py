"""`--out`: the observer that writes every prediction's result."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from streamconf.replay.columns import Column, Kind
from streamconf.replay.driver import Batch, Observer, Replay
from streamconf.replay.fields import KEPT
from streamconf.replay.summary import Summary
from streamconf.replay.writer import Writer

__all__ = ["Output"]

_IDENTIFYING = ("key", "id", "horizon")


class Output(Observer):
    """Writes what identifies each row, the engine's answer, and the columns named in `keep`."""

    def __init__(self, path: Path, keep: Sequence[str]) -> None:
        self._path, self._closing = path, contextlib.ExitStack()
        self.columns = [
            Column(KEPT + header, header, Kind.VERBATIM, may_be_blank=True)
            for header in dict.fromkeys(keep)
        ]

    def start(self, replay: Replay) -> None:
        table, given = replay.table, replay.task.needs.prediction
        before = [name for name in _IDENTIFYING if name in table.columns]
        shown = {table.columns[name].header for name in before}
        after = [column.name for column in self.columns if column.header not in shown]
        file = self._closing.enter_context(self._path.open("wb"))
        self._writer = Writer(file, table, before, after, {"status": replay.task.statuses})
        # A prediction that came from the file is not a result.
        self._left_out = None if replay.config.learner else given

    def observe(self, batch: Batch) -> None:
        answers = batch.results.answers
        if len(answers.status):
            columns = {name: c for name, c in answers.columns.items() if name != self._left_out}
            rows = batch.frame
            if len(answers.status) < rows.height:  # the engine refused some
                rows = rows.filter(
                    np.isin(batch.rows["position"], batch.positions[batch.results.events])
                )
            self._writer.add(rows, {"status": answers.status} | columns)

    def finish(self, summary: Summary) -> None:
        self._writer.finish()

    def close(self) -> None:
        self._closing.close()
