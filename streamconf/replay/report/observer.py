"""Watches a replay, and writes the page when it ends."""

import importlib.util
from pathlib import Path

from streamconf.errors import SettingError
from streamconf.replay.driver import Batch, Observer, Replay
from streamconf.replay.fields import feature_column
from streamconf.replay.report.findings import Findings
from streamconf.replay.summary import Summary


class Report(Observer):
    """`feature` is the header of a column to break coverage down by."""

    wants_p_values = True

    def __init__(self, path: Path, feature: str | None = None) -> None:
        if not all(map(importlib.util.find_spec, ("jinja2", "matplotlib"))):
            raise SettingError(
                "a report needs Jinja2 and matplotlib: in streamconf's folder, run "
                'pip install ".[report]"'
            )
        self._path = path
        self.columns = [] if feature is None else [feature_column(feature)]

    def start(self, replay: Replay) -> None:
        if self.columns and not replay.task.levels:
            raise SettingError(f"the task {replay.config.task!r} has no coverage by a feature")
        self._replay, self._findings = replay, Findings(replay, next(iter(self.columns), None))

    def observe(self, batch: Batch) -> None:
        self._findings.add(batch)

    def finish(self, summary: Summary) -> None:
        from streamconf.replay.report.page import render

        page = render(self._replay, summary, self._findings)
        self._path.write_text(page, encoding="utf-8", errors="replace")
