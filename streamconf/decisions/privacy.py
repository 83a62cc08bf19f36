"""A conformal threshold that is differentially private in the scores behind it."""

import bisect
import math
import os
import secrets
import threading
from collections.abc import Iterable
from fractions import Fraction
from typing import Any, Self

import numpy as np

from streamconf.calibration.issued import Status
from streamconf.calibration.ranges import FINITE, Range
from streamconf.decisions.issuer import Decision, Issuer
from streamconf.decisions.private_quantile import draw_edge
from streamconf.decisions.windows import interval_around
from streamconf.errors import InputError, SettingError
from streamconf.levels import checked_level, miss_rate
from streamconf.storage.score_window import checked_window
from streamconf.validation import as_float, whole_number

_EPSILON = Range(1e-6, 100, "a number from 1e-6 to 100")


class PrivateInterval(Decision, gc=False):
    lower: float
    upper: float
    status: Status
    prediction: float

    def __contains__(self, y: float) -> bool:
        return self.lower <= y <= self.upper


class _Vault:
    """The histogram of an unfinished window. No attribute holds it, so no dump of one shows it."""

    __slots__ = ("add", "draw", "owner")

    def __init__(self, edges: list[float], misses: float, epsilon: float) -> None:
        counts = [0] * len(edges)

        def add(score: float) -> None:
            counts[bisect.bisect_left(edges, score, hi=len(edges) - 1)] += 1

        def draw() -> float:
            held, counts[:] = np.array(counts), [0] * len(edges)
            return edges[draw_edge(held, misses, epsilon)]

        self.add, self.draw, self.owner = add, draw, os.getpid()


class PrivateThreshold(Issuer):
    """Releases one threshold for each `window` scores, and then forgets those scores.

    >>> private = PrivateThreshold(bounds=(0, 1), confidence_level=0.9, epsilon=1.0)
    >>> private.extend(np.linspace(0, 1, 2000))
    >>> 0.85 < private.threshold <= 1, private.spent
    (True, 1.0)

    A release is `epsilon`-private against replacing one score, and no score is in two releases.
    `bounds` must be public; a score outside them counts as the nearer one. The threshold is one of
    `edges` evenly spaced values. Releases stop before `spent` would pass `budget`.

    A save, a copy, a pickle and a forked process get the threshold and the budget spent, but not
    the scores of the unfinished window, so that none of them can release those a second time.
    """

    KIND = "private threshold"
    Issued = PrivateInterval
    __slots__ = ("_allowed", "_edges", "_lock", "_pending", "_releases", "_threshold", "_vault")

    def __init__(
        self,
        bounds: tuple[float, float],
        confidence_level: float = 0.9,
        epsilon: float = 1.0,
        *,
        window: int = 2000,
        edges: int = 100,
        budget: float = math.inf,
    ) -> None:
        low, high = _checked_bounds(bounds)
        epsilon = _EPSILON.setting("epsilon", epsilon)
        budget = Range(epsilon, math.inf, "at least epsilon").setting("budget", budget)
        edges = whole_number("edges", edges, 2, 100_000)
        super().__init__(
            bounds=(low, high),
            confidence_level=checked_level(confidence_level),
            epsilon=epsilon,
            window=checked_window(window),
            edges=edges,
            budget=budget,
        )
        self._allowed = budget if math.isinf(budget) else _decimal(budget) // _decimal(epsilon)
        self._edges: list[float] = np.linspace(low, high, edges + 1)[1:].tolist()
        self._threshold, self._releases = math.inf, 0
        self._lock, self._pending = threading.Lock(), 0
        self._start_afresh()

    @property
    def threshold(self) -> float:
        """The latest release, or inf before the first. Reading it costs no privacy."""
        return self._threshold

    @property
    def releases(self) -> int:
        return self._releases

    @property
    def spent(self) -> float:
        """The privacy lost by someone with one score in every window: `epsilon` for each."""
        return float(self._releases * _decimal(self._settings["epsilon"]))

    @property
    def pending(self) -> int:
        """How many scores wait for the next release. That number is not private."""
        return self._pending

    def predict(self, y_pred: float) -> PrivateInterval:
        """The interval for a prediction, where scores are absolute errors."""
        prediction = FINITE.one("y_pred", y_pred)
        with self._lock:
            self._leave_parent()
            interval = interval_around(prediction, max(self._threshold, 0.0))
            return self._ledger.issue(PrivateInterval(*interval, prediction))

    def update(self, issued: PrivateInterval, y: float) -> None:
        """Add a label's absolute error. Only the very object that issued a ticket takes it."""
        with self._lock:
            self._leave_parent()
            if isinstance(issued, Decision) and issued.origin != self._ledger.origin:
                raise InputError(
                    "issued must come from this very object: a loaded or copied private threshold "
                    "refuses earlier tickets, whose labels the original may have released"
                )
            self._ledger.require_open(issued)
            self._take("y", [abs(as_float(y) - issued.prediction)])
            self._ledger.close(issued)

    def add(self, score: float) -> None:
        self.extend([score])

    def extend(self, scores: Iterable[float]) -> None:
        if not isinstance(scores, Iterable) or isinstance(scores, str | bytes):
            raise InputError("scores must be a column of numbers")
        with self._lock:
            self._leave_parent()
            self._take("each score", list(map(as_float, scores)))

    def _take(self, name: str, scores: list[float]) -> None:
        if any(map(math.isnan, scores)):
            raise InputError(f"{name} must be a number other than NaN")  # and quotes no value
        size = self._settings["window"]
        for score in scores:
            if self._releases >= self._allowed:
                return
            self._vault.add(score)
            self._pending += 1
            if self._pending == size:
                self._pending, self._releases = 0, self._releases + 1
                self._threshold = self._vault.draw()

    def _start_afresh(self) -> None:
        misses = float(miss_rate(self._settings["confidence_level"]))
        self._vault, self._pending = _Vault(self._edges, misses, self._settings["epsilon"]), 0
        self._ledger.origin = secrets.randbits(63)

    def _leave_parent(self) -> None:
        if self._vault.owner != os.getpid():
            self._start_afresh()

    def __getstate__(self) -> object:
        return self._export()

    def _export(self) -> object:
        with self._lock:
            return {
                "settings": self._settings,
                "threshold": self._threshold,
                "releases": self._releases,
            }

    @classmethod
    def _restore(cls, content: Any) -> Self:
        private = cls(**content["settings"])
        released = Range(private._edges[0], math.inf, "an edge")
        private._threshold = released.one("threshold", content["threshold"])
        private._releases = whole_number("releases", content["releases"], 0, 2**62)
        return private


def _decimal(value: float) -> Fraction:
    return Fraction(repr(value))


def _checked_bounds(bounds: Any) -> tuple[float, float]:
    try:
        low, high = (FINITE.setting("bounds", bound) for bound in bounds)
    except (TypeError, ValueError):
        low = high = math.nan
    if not low < high:
        raise SettingError(
            f"bounds must be the least and greatest score, such as (0, 1); got {bounds!r:.80}"
        )
    return low, high
