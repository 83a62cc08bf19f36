"""Gathers what the report shows, a batch at a time."""

import numpy as np

from streamconf.engine.results import Outcomes, Results
from streamconf.kernels.views import Floats, Ints
from streamconf.levels import percent
from streamconf.replay.columns import Column
from streamconf.replay.driver import Batch, Replay
from streamconf.replay.report.groups import Breakdown, Categories, Ranges
from streamconf.replay.report.timeline import LATEST_ROWS, Sample, Timeline
from streamconf.replay.rows import Rows

CHARTED_LEVELS = 3
P_VALUE_BARS = 20

_LONGEST_NAME = 80


class Findings:
    """Groups and samples are of the first level. Only a feature takes memory by the row."""

    def __init__(self, replay: Replay, feature: Column | None) -> None:
        self.levels = replay.task.levels[:CHARTED_LEVELS]
        self.size_name = replay.task.size_name.replace("_", " ")
        self.timeline = Timeline(replay.table.size)
        self.timed = "time" in replay.table.columns
        self.p_values = np.zeros(P_VALUE_BARS, np.int64)

        self._replay, self._feature = replay, feature
        self._by_series, self._by_size = Categories(), Ranges()
        self._texts = replay.table.vocabularies.get(feature.name) if feature else None
        self._by_category, self._by_number = Categories(), Ranges()
        self._features: Floats = np.zeros(replay.table.size if feature else 0)
        self._focus = -1  # the series that is busiest at first
        self._of_focus, self._of_all = Sample(), Sample()

    def add(self, batch: Batch) -> None:
        results, rows = batch.results, batch.rows["row"] - self._replay.first_row
        times = batch.rows["time"] if self.timed else rows + 1.0
        self.timeline.add(rows, {"rows": None, "time": times})
        if self._feature:
            self._features[rows] = batch.rows[self._feature.name]
        if not self.levels:
            self._add_flags(results, self._rows_of(np.asarray(batch.events.tag)[results.events]))
        elif len(results.outcomes):
            self._add_outcomes(results, self._rows_of(results.outcomes.tag))

    def stream(self) -> tuple[Sample, str, Floats]:
        """The sample to draw, whose it is, and their alarms by bin."""
        judged, sums = self._by_series.counts.sum(axis=1), self.timeline.sums
        if np.count_nonzero(judged) < 2:
            return self._of_all, "", sums["alarms"]
        if self._of_focus.seen < max(LATEST_ROWS, judged.max() // 4):
            return self._of_all, "all keys together", sums["alarms"]
        return self._of_focus, f"key {self._series_name(self._focus)}", sums["alarms in focus"]

    def breakdowns(self) -> list[Breakdown]:
        if not self._by_series.counts.any():
            return []
        level, texts = self.levels[0], self._texts
        found = [
            self._by_series.breakdown("key", level, self._series_name),
            self._by_size.breakdown(self.size_name, level)._replace(of_sizes=True),
        ]
        found = [breakdown for breakdown in found if breakdown.groups > 1]
        if self._feature and texts is None:
            found.append(self._by_number.breakdown(_shown(self._feature.header), level))
        elif self._feature and texts:
            by = _shown(self._feature.header)
            found.append(self._by_category.breakdown(by, level, lambda code: _shown(texts[code])))
        return found

    def _rows_of(self, tags: Floats) -> Ints:
        return tags.astype(np.int64) - self._replay.first_row

    def _add_flags(self, results: Results, rows: Ints) -> None:
        columns = results.answers.columns
        self.timeline.add(rows, {"answered": None, "flagged": columns["flag"]})
        self._add_p_values(columns["p_value"])

    def _add_outcomes(self, results: Results, rows: Ints) -> None:
        outcomes = results.outcomes
        covered, sizes = outcomes.verdicts.covered, outcomes.verdicts.size
        self.timeline.add(rows, {"judged": None})
        for place, level in enumerate(self.levels):
            bounded = np.isfinite(sizes[:, place])
            sums = {
                f"covered {level}": covered[:, place],
                f"bounded {level}": bounded,
                f"size {level}": np.where(bounded, sizes[:, place], 0),
            }
            self.timeline.add(rows, sums)
        self._add_p_values(outcomes.p_value)
        self._add_groups(outcomes, rows)

        if self._focus < 0:
            self._focus = int(self._by_series.counts.sum(axis=1).argmax())
        in_focus = outcomes.series == self._focus
        if results.alarms:
            at = outcomes.events.searchsorted([raised.event for raised in results.alarms])
            focus = self._replay.partitions.series[self._focus]
            ours = np.array([raised.series == focus for raised in results.alarms])
            self.timeline.add(rows[at], {"alarms": None, "alarms in focus": ours})
        if "y_pred" in outcomes.issued.columns and outcomes.label.dtype.kind == "f":
            drawn = self._drawn(outcomes, rows)
            self._of_all.add(drawn, np.arange(len(rows)))
            self._of_focus.add(drawn, np.flatnonzero(in_focus))

    def _add_groups(self, outcomes: Outcomes, rows: Ints) -> None:
        covered = outcomes.verdicts.covered[:, 0]
        self._by_series.add(outcomes.series, covered)
        self._by_size.add(outcomes.verdicts.size[:, 0], covered)
        if self._feature:
            here = rows >= 0  # and not in the file of the run that this one resumes
            values = self._features[rows[here]]
            if self._texts is None:
                self._by_number.add(values, covered[here])
            else:
                self._by_category.add(values.astype(np.int64), covered[here])

    def _add_p_values(self, p_values: Floats) -> None:
        bars = (p_values[p_values >= 0] * P_VALUE_BARS).astype(np.int64)
        self.p_values += np.bincount(np.minimum(bars, P_VALUE_BARS - 1), minlength=P_VALUE_BARS)

    def _drawn(self, outcomes: Outcomes, rows: Ints) -> Rows:
        columns, level = outcomes.issued.columns, percent(self.levels[0])
        return Rows(
            row=rows,
            time=outcomes.time,
            y=outcomes.label,
            y_pred=columns["y_pred"],
            lower=columns[f"lower_{level}"],
            upper=columns[f"upper_{level}"],
            covered=outcomes.verdicts.covered[:, 0],
        )

    def _series_name(self, series: int) -> str:
        key, horizon = self._replay.partitions.series[series]
        if not horizon:
            return _shown(key)
        return f"{_shown(key)}, horizon {horizon}" if key else f"horizon {horizon}"


def _shown(text: str) -> str:
    text = text if text.isprintable() else repr(text)
    return text[: _LONGEST_NAME - 1] + "…" if len(text) > _LONGEST_NAME else text or "(blank)"
