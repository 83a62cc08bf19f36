"""Intervals for counterfactuals and individual treatment effects (Lei and Candès 2021)."""

from typing import Any, NamedTuple

import numpy as np

from streamconf.calibration.inputs import Column
from streamconf.calibration.issued import Interval, Status
from streamconf.calibration.ranges import FINITE, SHARE, Range
from streamconf.decisions.issuer import Decision, Issuer
from streamconf.decisions.windows import KernelWindow, interval_around
from streamconf.errors import InputError
from streamconf.kernels.jit import unchecked
from streamconf.kernels.sensitivity import robust_threshold
from streamconf.levels import checked_level, miss_rate
from streamconf.storage.score_window import checked_window

_PROPENSITY = Range(1e-12, 1 - 1e-12, "the chance of treatment, strictly between 0 and 1")
_SENSITIVITY = Range(1, 1e6, "from 1, for no hidden confounding, to 1e6")

# A unit weighs this plus its odds of being in the other arm; it depends on who is to be covered.
_EVERYONE, _THE_OTHER_ARM = 1.0, 0.0


class Effects(Decision, gc=False):
    """A new unit's outcome without and with treatment, and their difference: each at the level."""

    untreated: Interval
    treated: Interval
    effect: Interval
    predictions: tuple[float, float]
    propensity: float


class Counterfactual(NamedTuple):
    """What would have happened in the other arm, and so the effect of treatment on this unit."""

    outcome: Interval
    effect: Interval


class _Arm:
    """The errors of the units that had one treatment."""

    def __init__(self, size: int, sensitivity: float) -> None:
        self.plain, self.weighted = KernelWindow(size), KernelWindow(size)
        self._arrays, self._sensitivity = (*self.plain.arrays, *self.weighted.arrays), sensitivity
        self._threshold = unchecked(robust_threshold, *self._arrays, 0.0, 0.0, 0.0, 0.0)

    def add(self, score: float, odds: float) -> None:
        self.weighted.add(score, odds)
        self.plain.add(score)

    def extend(self, scores: Column, odds: Column) -> None:
        self.weighted.extend(scores, odds)
        self.plain.extend(scores)

    def interval(self, prediction: float, odds: float, misses: float, base: float) -> Interval:
        threshold = self._threshold(*self._arrays, misses, base, odds, self._sensitivity)
        return interval_around(prediction, threshold)


class EffectCalibrator(Issuer):
    """Calibrates a model of each arm's outcome, from units that were each seen in one arm.

    >>> calibrator = EffectCalibrator(confidence_level=0.7)
    >>> calibrator.learn_many([0] * 9, [0] * 9, propensity=0.5, y=range(1, 10), treated=True)
    >>> issued = calibrator.predict(y_untreated=3, y_treated=20, propensity=0.5)
    >>> issued.treated[:2]
    (13.0, 27.0)
    >>> calibrator.counterfactual(issued, y=2, treated=False).effect[:2]
    (11.0, 25.0)

    `sensitivity` is the factor by which hidden confounding may change the odds of treatment
    (Jin, Ren and Candès 2023). `window` counts the units of each arm.
    """

    KIND = "effect calibrator"
    Issued = Effects

    def __init__(
        self, confidence_level: float = 0.9, *, sensitivity: float = 1.0, window: int = 1000
    ) -> None:
        level, size = checked_level(confidence_level), checked_window(window)
        sensitivity = _SENSITIVITY.setting("sensitivity", sensitivity)
        super().__init__(confidence_level=level, sensitivity=sensitivity, window=size)
        self._misses = float(miss_rate(level))
        self._arms = _Arm(size, sensitivity), _Arm(size, sensitivity)

    def predict(self, y_untreated: float, y_treated: float, propensity: float) -> Effects:
        """From the model's two predictions and the logged chance that this unit is treated."""
        predictions = FINITE.one("y_untreated", y_untreated), FINITE.one("y_treated", y_treated)
        propensity = _PROPENSITY.one("propensity", propensity)

        def interval(arm: int, misses: float) -> Interval:
            odds = _odds(propensity, arm)
            return self._arms[arm].interval(predictions[arm], odds, misses, _EVERYONE)

        untreated, treated = interval(0, self._misses), interval(1, self._misses)
        effect = _difference(interval(1, self._misses / 2), interval(0, self._misses / 2))
        return self._ledger.issue(Effects(untreated, treated, effect, predictions, propensity))

    def counterfactual(self, issued: Effects, y: float, treated: bool) -> Counterfactual:
        """For a unit whose outcome is known: tighter than `issued.effect`. It changes nothing."""
        self._ledger.require_own(issued)
        outcome, other = FINITE.one("y", y), 1 - _arm(treated)
        odds = _odds(issued.propensity, other)
        prediction = issued.predictions[other]
        unseen = self._arms[other].interval(prediction, odds, self._misses, _THE_OTHER_ARM)
        seen = Interval(outcome, outcome, Status.OK)
        effect = _difference(unseen, seen) if other else _difference(seen, unseen)
        return Counterfactual(unseen, effect)

    def update(self, issued: Effects, y: float, treated: bool) -> None:
        """Learn from a unit's outcome in the arm that it was given."""
        self._ledger.require_open(issued)
        arm = _arm(treated)
        score = abs(FINITE.one("y", y) - issued.predictions[arm])
        self._arms[arm].add(score, _odds(issued.propensity, arm))
        self._ledger.close(issued)

    def learn_many(
        self, y_untreated: Column, y_treated: Column, propensity: Column, y: Column, treated: Column
    ) -> None:
        """Learn from logged units that have no tickets."""
        size = len(untreated := FINITE.column("y_untreated", y_untreated))
        predictions = untreated, FINITE.column("y_treated", y_treated, size)
        propensities = _PROPENSITY.column("propensity", propensity, size)
        outcomes, arms = FINITE.column("y", y, size), SHARE.column("treated", treated, size)
        for value in np.unique(arms).tolist():
            _arm(value)
        for arm in (0, 1):
            scores = np.abs(outcomes - predictions[arm])
            self._arms[arm].extend(scores[arms == arm], _odds(propensities[arms == arm], arm))

    def _state(self) -> object:
        return [(arm.weighted.scores(), arm.weighted.weights()) for arm in self._arms]

    def _adopt(self, state: Any) -> None:
        for arm, (scores, odds) in zip(self._arms, state, strict=True):
            arm.extend(scores, odds)


def _arm(treated: Any) -> int:
    if not np.isscalar(treated) or treated not in (0, 1):
        raise InputError(f"treated must be True or False; got {treated!r:.80}")
    return int(treated == 1)


def _odds(propensity: Any, arm: int) -> Any:
    """Of being in the other arm."""
    return (1 - propensity) / propensity if arm else propensity / (1 - propensity)


def _difference(treated: Interval, untreated: Interval) -> Interval:
    status = untreated.status if treated.status is Status.OK else treated.status
    return Interval(treated.lower - untreated.upper, treated.upper - untreated.lower, status)
