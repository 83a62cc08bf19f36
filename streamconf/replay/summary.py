"""What a replay found, as plain data. `--json` prints it, with null where there is no number."""

import collections
import heapq
import math

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamconf.engine.results import Results, Series
from streamconf.engine.tally import Tally
from streamconf.replay.reader import Skipped

__all__ = ["AlarmSummary", "KeySummary", "LevelSummary", "Scorer", "Summary"]

ROLLING_LABELS = 500
WORST_KEYS = 5
LATEST_ALARMS = 1000


class LevelSummary(msgspec.Struct):
    confidence_level: float
    coverage: float  # of all judged predictions; an unbounded interval covers
    bounded_coverage: float  # of those with a finite width, like the next two
    mean_size: float  # the width of an interval, or the size of a set
    interval_score: float
    worst_rolling_coverage: float  # over ROLLING_LABELS consecutive labels
    covered: int
    above: int
    below: int
    unbounded: int


class KeySummary(msgspec.Struct):
    key: str
    horizon: int
    judged: int
    coverage: float
    mean_size: float


class AlarmSummary(msgspec.Struct):
    key: str
    horizon: int
    direction: str
    time: float | None
    change_time: float | None
    serial: int  # predictions are numbered from 0 within their key
    change_serial: int


class Summary(msgspec.Struct, kw_only=True):
    """Of one run: a resumed run does not count what came before it."""

    task: str
    method: str
    size_name: str
    columns: dict[str, str]  # the file's name for each field that was used
    labels_revealed: str
    reordered: bool  # whether the rows had to be put in time order
    predictions: int
    judged: int
    unlabelled: int  # predictions that still wait for a label
    labels_before_prediction: int
    keys: int
    levels: list[LevelSummary]
    worst_keys: list[KeySummary]  # at the first level
    alarms: list[AlarmSummary]  # the latest; `counters` has the number of all
    statuses: dict[str, int]
    counters: dict[str, int]
    skipped: list[Skipped]


class Scorer:
    """Adds up results in memory that does not grow with the rows."""

    def __init__(self, levels: tuple[float, ...], statuses: tuple[str, ...]) -> None:
        self.counters: collections.Counter[str] = collections.Counter()
        self.statuses = dict.fromkeys(statuses, 0)
        self.alarms: collections.deque[AlarmSummary] = collections.deque(maxlen=LATEST_ALARMS)
        self._levels = levels
        self._tally = Tally(len(levels))
        self._recent = np.zeros((0, len(levels)), np.bool_)
        self._worst = np.full(len(levels), math.nan)

    def add(self, results: Results) -> None:
        self.counters.update(results.counts)
        for code, status in enumerate(self.statuses):
            self.statuses[status] += int(np.count_nonzero(results.answers.status == code))
        self._tally.add(results.outcomes)
        self._roll(results.outcomes.verdicts.covered)
        for _, series, alarm in results.alarms:
            times, serials = (alarm.time, alarm.change_time), (alarm.serial, alarm.change_serial)
            self.alarms.append(AlarmSummary(*series, alarm.direction, *times, *serials))

    def _roll(self, covered: NDArray[np.bool_]) -> None:
        covered = np.concatenate([self._recent, covered])
        self._recent = covered[1 - ROLLING_LABELS :]
        if len(covered) >= ROLLING_LABELS:
            sums = np.cumulative_sum(covered, axis=0, dtype=np.int32, include_initial=True)
            least = (sums[ROLLING_LABELS:] - sums[:-ROLLING_LABELS]).min(axis=0)
            self._worst = np.fmin(self._worst, least / ROLLING_LABELS)

    def levels(self) -> list[LevelSummary]:
        summaries = []
        for level, totals, worst in zip(
            self._levels, self._tally.overall, self._worst, strict=True
        ):
            judged, covered, unbounded = (
                int(totals[n]) for n in ("judged", "covered", "unbounded")
            )
            summaries.append(
                LevelSummary(
                    confidence_level=level,
                    coverage=_ratio(covered, judged),
                    bounded_coverage=_ratio(covered - unbounded, judged - unbounded),
                    mean_size=_ratio(totals["size"], judged - unbounded),
                    interval_score=_ratio(totals["score"], judged - unbounded),
                    worst_rolling_coverage=float(worst),
                    covered=covered,
                    above=int(totals["above"]),
                    below=int(totals["below"]),
                    unbounded=unbounded,
                )
            )
        return summaries

    def worst_keys(self, series: list[Series]) -> list[KeySummary]:
        """Those most standard errors short of the target, so that few labels weigh little."""
        if not self._levels or len(series) < 2:
            return []
        totals = self._tally.by_series[:, 0]
        judged = totals["judged"]
        shortfall = (self._levels[0] * judged - totals["covered"]) / np.sqrt(np.maximum(judged, 1))
        short = np.flatnonzero(shortfall > 0).tolist()
        return [
            KeySummary(
                *series[n],
                judged=int(judged[n]),
                coverage=_ratio(totals["covered"][n], judged[n]),
                mean_size=_ratio(totals["size"][n], judged[n] - totals["unbounded"][n]),
            )
            for n in heapq.nsmallest(WORST_KEYS, short, key=lambda n: (-shortfall[n], series[n]))
        ]


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan
