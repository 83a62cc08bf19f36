"""Lower bounds on survival times under censoring (Candès, Lei and Ren 2023)."""

import heapq
import math
from typing import Any

import numpy as np

from streamconf.calibration.inputs import Column
from streamconf.calibration.issued import Status
from streamconf.calibration.ranges import FINITE, POSITIVE, SIZE, Range
from streamconf.decisions.issuer import Decision, Issuer
from streamconf.errors import InputError
from streamconf.kernels.scores import bound_above
from streamconf.levels import checked_level
from streamconf.storage.envelope import checked_array, require
from streamconf.storage.score_window import ScoreWindow, checked_window
from streamconf.validation import whole_number

_CHANCE = Range(1e-12, 1, "the chance of being followed up to the cutoff, above 0 and at most 1")
_FOLLOW_UP = Range(0, math.inf, "0 or more")


class SurvivalBound(Decision, gc=False):
    """The unit lasts at least `lower`, which is 0 while the calibrator is warming up."""

    lower: float
    status: Status
    prediction: float
    time: float
    follow_up_chance: float


class SurvivalCalibrator(Issuer):
    """Says how long a unit will last at least, up to `cutoff`.

    >>> calibrator = SurvivalCalibrator(cutoff=30, confidence_level=0.8)
    >>> calibrator.learn_many(y_pred=[20] * 9, y=range(11, 20), follow_up=60)
    >>> calibrator.predict(25, time=0).lower
    17.0

    Only units that could be followed for `cutoff` count. Early failures are known first, so an
    outcome waits, among at most `max_waiting`, until a unit enters `cutoff` or more after its own
    did. All times are numbers in one unit.
    """

    KIND = "survival calibrator"
    Issued = SurvivalBound

    def __init__(
        self,
        cutoff: float,
        confidence_level: float = 0.9,
        *,
        window: int = 1000,
        max_waiting: int = 1_000_000,
    ) -> None:
        self._cutoff = POSITIVE.setting("cutoff", cutoff)
        self._level, size = checked_level(confidence_level), checked_window(window)
        self._max_waiting = whole_number("max_waiting", max_waiting, 1, 10**8)
        super().__init__(
            cutoff=self._cutoff,
            confidence_level=self._level,
            window=size,
            max_waiting=self._max_waiting,
        )
        self._window = ScoreWindow(size)
        self._waiting: list[tuple[float, ...]] = []  # a heap of (due, number, score, weight)

    def predict(self, y_pred: float, time: float, follow_up_chance: float = 1.0) -> SurvivalBound:
        """The bound for a unit that enters at `time`; `y_pred` is a low quantile of its life.

        `follow_up_chance` is the chance, given its features, that it can be followed for `cutoff`.
        Any constant will do if that chance is the same for all units.
        """
        prediction, time = FINITE.one("y_pred", y_pred), FINITE.one("time", time)
        chance = _CHANCE.one("follow_up_chance", follow_up_chance)
        while self._waiting and self._waiting[0][0] <= time:
            self._window.add(*heapq.heappop(self._waiting)[2:])
        threshold = self._window.upper(self._level, 1 / chance)
        lower = min(max(0.0, -float(bound_above(-prediction, threshold, 1.0))), self._cutoff)
        status = Status.OK if threshold < math.inf else Status.WARMING_UP
        return self._ledger.issue(SurvivalBound(lower, status, prediction, time, chance))

    def update(self, issued: SurvivalBound, y: float, follow_up: float) -> None:
        """Report a unit once it has failed, has been censored or has lasted for `cutoff`.

        `y` is how long it was seen to last. `follow_up` is its censoring time: how long it could
        have been followed, had it not failed.
        """
        self._ledger.require_open(issued)
        life = min(SIZE.one("y", y), self._cutoff)
        if _FOLLOW_UP.one("follow_up", follow_up) >= self._cutoff:
            if len(self._waiting) >= self._max_waiting:
                raise InputError(
                    f"{self._max_waiting:,} outcomes are waiting for their cutoff to pass; raise "
                    "max_waiting, or check that time is in the same unit as cutoff"
                )
            score = FINITE.one("y_pred", issued.prediction) - life
            weight = 1 / _CHANCE.one("follow_up_chance", issued.follow_up_chance)
            heapq.heappush(
                self._waiting, (issued.time + self._cutoff, issued.number, score, weight)
            )
        self._ledger.close(issued)

    def learn_many(
        self, y_pred: Column, y: Column, follow_up: Column, follow_up_chance: Column = 1.0
    ) -> None:
        """Learn at once from past units, whose `follow_up` ends no later than today."""
        size = len(predictions := FINITE.column("y_pred", y_pred))
        scores = predictions - np.minimum(SIZE.column("y", y, size), self._cutoff)
        weights = 1 / _CHANCE.column("follow_up_chance", follow_up_chance, size)
        followed = _FOLLOW_UP.column("follow_up", follow_up, size) >= self._cutoff
        self._window.extend(scores[followed], weights[followed])

    def _state(self) -> object:
        return {
            "scores": self._window.scores(),
            "weights": self._window.weights(),
            "waiting": np.array(sorted(self._waiting), float).reshape(-1, 4),
        }

    def _adopt(self, state: Any) -> None:
        self._window.extend(state["scores"], state["weights"])
        waiting = checked_array(state["waiting"], np.float64, -1, 4)
        require(np.isfinite(waiting).all(), "a waiting outcome is impossible")
        _CHANCE.array("follow_up_chance", 1 / np.maximum(waiting[:, 3], 0.5))
        self._waiting = sorted(map(tuple, waiting.tolist()))
