"""Picks the events whose label will pass a threshold (Jin and Candès 2023)."""

import math
from typing import Any

import numpy as np

from streamconf.calibration.inputs import Column
from streamconf.calibration.ranges import FINITE, exact_rate
from streamconf.decisions.fdr import Flags, discoveries
from streamconf.decisions.issuer import Decision, Issuer
from streamconf.decisions.windows import KernelWindow
from streamconf.storage.score_window import checked_window

_PASSED = -math.inf  # the score of an event that passed: it is counted, but outranks nothing


class Candidate(Decision, gc=False):
    """A small `p_value` is evidence that the label will pass the threshold."""

    p_value: float
    prediction: float


class Selector(Issuer):
    """Selects events with `y > threshold`; on average, at most `fdr` of a batch's picks fall short.

    >>> selector = Selector(threshold=50, fdr=0.1)
    >>> selector.learn_many(y_pred=range(100), y=range(100))
    >>> selector.select_many([20, 80, 60]).tolist()
    [False, True, True]

    `y_pred` may be any fixed model's output that rises with the label.
    """

    KIND = "selector"
    Issued = Candidate

    def __init__(self, threshold: float, fdr: float = 0.1, *, window: int = 1000) -> None:
        self._threshold, self._fdr = FINITE.setting("threshold", threshold), exact_rate("fdr", fdr)
        size = checked_window(window)
        super().__init__(threshold=self._threshold, fdr=float(self._fdr), window=size)
        self._window = KernelWindow(size)

    def select_many(self, y_pred: Column) -> Flags:
        """Benjamini-Hochberg on one batch, all of it against the present window."""
        return discoveries(self._window, FINITE.column("y_pred", y_pred), self._fdr)

    def predict(self, y_pred: float) -> Candidate:
        """One event's p-value, and the ticket that its label comes back with."""
        prediction = FINITE.one("y_pred", y_pred)
        return self._ledger.issue(Candidate(self._window.p_value(prediction), prediction))

    def update(self, issued: Candidate, y: float) -> None:
        """Learn from a label, whether or not its event was selected."""
        self._ledger.require_open(issued)
        self._window.add(_PASSED if FINITE.one("y", y) > self._threshold else issued.prediction)
        self._ledger.close(issued)

    def learn_many(self, y_pred: Column, y: Column) -> None:
        """Learn from labelled events that have no tickets."""
        predictions = FINITE.column("y_pred", y_pred)
        passed = FINITE.column("y", y, len(predictions)) > self._threshold
        self._window.extend(np.where(passed, _PASSED, predictions))

    def _state(self) -> object:
        return self._window.scores()

    def _adopt(self, state: Any) -> None:
        self._window.extend(state)
