"""What the engine makes of a batch of events."""

import dataclasses
import enum
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamconf.calibration.alarms import Alarm
from streamconf.kernels import join
from streamconf.kernels.views import Floats, Ints

NamedColumns: TypeAlias = dict[str, NDArray[Any]]

# Every counter, with what it counts. A task may add its own.
COUNTERS = {
    "predictions": "predictions that were answered",
    "labels": "labels that were accepted",
    "judged": "predictions that were judged against their label",
    "warming_up": "predictions whose key had too few scores for an answer",
    "pooled": "predictions that borrowed the scores of other keys",
    "alarms": "drift alarms",
    "repeated": "predictions whose key, id and horizon had been seen before",
    "out_of_order": "predictions that were judged after a later one of their key",
    "early": "labels that came before any prediction of theirs",
    "duplicate": "labels for an id that had one already",
    "late": "labels whose prediction had expired or been evicted",
    "unmatched": "early labels that were given up on",
    "expired": "predictions that waited longer than label_timeout",
    "evicted": "predictions that made way at max_pending",
    "refused": "events that were refused",
}


class Disposition(enum.IntEnum):
    ISSUED = join.ISSUED
    REPEATED = join.REPEATED
    MATCHED = join.MATCHED
    EARLY = join.HELD
    DUPLICATE = join.DUPLICATE
    LATE = join.LATE
    REFUSED = join.REFUSED


class Series(NamedTuple):
    """What is calibrated on its own."""

    key: str
    horizon: int


class Answers(NamedTuple):
    """What was issued for some predictions."""

    status: NDArray[np.uint8]  # places in the task's `statuses`
    columns: NamedColumns  # such as y_pred, lower_90 and upper_90; NaN where there is no number


class Verdicts(NamedTuple):
    """How some answers fared, with a column per level."""

    covered: NDArray[np.bool_]
    side: NDArray[np.int8]  # 1 for a label above the interval, -1 below, else 0
    size: Floats  # the width of an interval or the size of a set; inf if unbounded
    score: Floats  # the interval score; NaN for a task that has none


class RaisedAlarm(NamedTuple):
    event: int  # the row of the event that brought the label and the prediction together
    series: Series
    alarm: Alarm


@dataclasses.dataclass(frozen=True, slots=True)
class Outcomes:
    """A row for each judged prediction."""

    events: Ints  # the row of the later of its two events, which has its key and id
    series: Ints  # places in `Engine.series`
    time: Floats  # of the prediction
    delay: Floats  # seconds from the prediction to the event that got it judged
    tag: Floats
    label: NDArray[Any]
    issued: Answers
    verdicts: Verdicts
    p_value: Floats  # smoothed; NaN unless the engine was asked for them

    def __len__(self) -> int:
        return len(self.events)


@dataclasses.dataclass(frozen=True, slots=True)
class Results:
    dispositions: NDArray[np.uint8]  # a Disposition for each event
    refusals: dict[int, str]  # why, by row; a refused event has changed nothing
    events: Ints  # the rows of the predictions that were answered: all but the refused ones
    answers: Answers
    outcomes: Outcomes
    alarms: list[RaisedAlarm]
    counts: dict[str, int]  # this batch's share of each counter
