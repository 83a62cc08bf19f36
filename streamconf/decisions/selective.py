"""Intervals for selected events only: SCOP and CAP (Bao et al. 2024, 2025).

Swapping a new event with an old one must leave every selection as it was. So the two must lie on
the same side of each cutoff that has been in force since the window began: in the same *cell*.
Given all selections, the events of a cell are exchangeable, and a split threshold on them is valid.
"""

import bisect
import collections
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamconf.calibration.inputs import Column
from streamconf.calibration.issued import Status
from streamconf.calibration.ranges import FINITE, SCORE
from streamconf.decisions.issuer import Decision, Issuer
from streamconf.decisions.windows import interval_around
from streamconf.errors import SettingError
from streamconf.levels import checked_level
from streamconf.storage.envelope import checked_array, require
from streamconf.storage.score_window import ScoreWindow, checked_window
from streamconf.validation import whole_number

_KEPT_CELLS = 16  # any other cell is sorted afresh when an event falls into it
_HISTORY = 2**53  # the stage of an event that no cutoff was ever applied to


class SelectiveInterval(Decision, gc=False):
    """An event that is not `selected` has no interval: its bounds are NaN."""

    selected: bool
    lower: float
    upper: float
    status: Status
    prediction: float
    priority: float
    stage: int  # how many times the cutoff had changed

    def __contains__(self, y: float) -> bool:
        return self.lower <= y <= self.upper


class SelectiveCalibrator(Issuer):
    """Selects events whose priority is above a cutoff, and covers those at the stated level.

    >>> calibrator = SelectiveCalibrator(cutoff=10, confidence_level=0.8)
    >>> calibrator.learn_many(y_pred=[5] * 9 + [20] * 9, y=[5] * 9 + list(range(21, 30)))
    >>> issued = calibrator.predict(30)
    >>> issued.selected, issued.lower, issued.upper
    (True, 22.0, 38.0)

    `cutoff` is a number, or a schedule by the number of selections so far: `{0: 10, 50: 12}`
    raises it after 50. No other rule can be given, since one that looks at labels voids the
    guarantee; for such a rule, give the selected events alone to `Calibrator(method="aci")`.
    """

    KIND = "selective calibrator"
    Issued = SelectiveInterval

    def __init__(
        self,
        cutoff: float | Mapping[int, float],
        confidence_level: float = 0.9,
        *,
        window: int = 1000,
    ) -> None:
        schedule = _checked_schedule(cutoff)
        self._level, self._size = checked_level(confidence_level), checked_window(window)
        super().__init__(cutoff=schedule, confidence_level=self._level, window=self._size)
        self._starts, self._cutoffs = list(schedule), list(schedule.values())
        self._selections = 0
        self._events: collections.deque[tuple[float, float, int]] = collections.deque()
        self._stages: collections.Counter[int] = collections.Counter()  # of those events
        self._cells: dict[tuple[float, float], ScoreWindow] = {}  # least recently used first

    def predict(self, y_pred: float, priority: float | None = None) -> SelectiveInterval:
        """Select an event or pass it over. Its `priority` is `y_pred` unless given."""
        prediction = FINITE.one("y_pred", y_pred)
        priority = prediction if priority is None else FINITE.one("priority", priority)
        stage = bisect.bisect_right(self._starts, self._selections) - 1
        interval = math.nan, math.nan, Status.EMPTY
        if selected := priority > self._cutoffs[stage]:
            interval = interval_around(prediction, self._cell(priority, stage).upper(self._level))
            self._selections += 1
        return self._ledger.issue(
            SelectiveInterval(selected, *interval, prediction, priority, stage)
        )

    def update(self, issued: SelectiveInterval, y: float) -> None:
        """Learn from a label. Those of events that were passed over are welcome but not needed."""
        self._ledger.require_open(issued)
        score = SCORE.one("the error", abs(FINITE.one("y", y) - issued.prediction))
        self._keep(score, issued.priority, issued.stage)
        self._ledger.close(issued)

    def learn_many(self, y_pred: Column, y: Column, priority: Column = None) -> None:
        """Learn from labelled events that were never given to `predict`."""
        predictions = FINITE.column("y_pred", y_pred)
        size = len(predictions)
        scores = np.abs(FINITE.column("y", y, size) - predictions)
        priorities = predictions if priority is None else FINITE.column("priority", priority, size)
        self._cells.clear()
        for event in np.column_stack([scores, priorities])[-self._size :].tolist():
            self._keep(event[0], event[1], _HISTORY)

    def _keep(self, score: float, priority: float, stage: int) -> None:
        if len(self._events) == self._size:
            oldest = self._events.popleft()[2]
            self._stages[oldest] -= 1
            if not self._stages[oldest]:
                del self._stages[oldest]
        self._events.append((score, priority, stage))
        self._stages[stage] += 1
        for (low, high), window in self._cells.items():
            window.add(score, low < priority <= high)

    def _cell(self, priority: float, stage: int) -> ScoreWindow:
        """The window, in which only the events of this priority's cell have weight."""
        cutoffs = self._cutoffs[min([stage, *self._stages]) : stage + 1]
        low = max(cutoff for cutoff in cutoffs if cutoff < priority)
        high = min((cutoff for cutoff in cutoffs if cutoff >= priority), default=math.inf)
        window = self._cells.pop((low, high), None)
        if window is None:
            scores, priorities, _ = self._table().T
            window = ScoreWindow(self._size)
            window.extend(scores, (low < priorities) & (priorities <= high))
            if len(self._cells) == _KEPT_CELLS:
                del self._cells[next(iter(self._cells))]
        self._cells[low, high] = window
        return window

    def _table(self) -> Any:
        return np.array(self._events, float).reshape(-1, 3)

    def _state(self) -> object:
        return {"selections": self._selections, "events": self._table()}

    def _adopt(self, state: Any) -> None:
        self._selections = whole_number("selections", state["selections"], 0, self._ledger.issued)
        events = checked_array(state["events"], np.float64, -1, 3)
        require(np.isfinite(events).all() and (events[:, 2] >= 0).all(), "an event is impossible")
        for score, priority, stage in events.tolist():
            self._keep(score, priority, int(stage))


def _checked_schedule(cutoff: Any) -> dict[int, float]:
    if not isinstance(cutoff, Mapping):
        return {0: SCORE.setting("cutoff", cutoff)}
    if 0 not in cutoff:
        raise SettingError("cutoff must say what holds from 0 selections on, as in {0: 10, 50: 12}")
    starts = sorted(whole_number("a count in cutoff", start, 0, _HISTORY) for start in cutoff)
    return {start: SCORE.setting("cutoff", cutoff[start]) for start in starts}
