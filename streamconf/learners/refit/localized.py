"""Intervals whose width follows the errors made on similar features."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamconf.calibration.ranges import FINITE
from streamconf.errors import InputError, SettingError
from streamconf.kernels.refit import localized
from streamconf.kernels.refit.spans import TALLY
from streamconf.kernels.views import Floats
from streamconf.learners.refit.issued import IssuedInterval
from streamconf.learners.refit.model import SaveablePointModel
from streamconf.learners.refit.points import Features, Points
from streamconf.learners.refit.quorums import miss_rates, quorums
from streamconf.learners.refit.rules import UNBOUNDED
from streamconf.storage.arrays import grown
from streamconf.storage.envelope import checked_array
from streamconf.validation import checked_flag, require_choice, whole_number

METHODS = ("localized", "randomly_localized")


class LocalizedCalibrator(SaveablePointModel):
    """Calibrates any model's absolute errors, giving nearby points the most say.

    "localized" is Guan 2023 and "randomly_localized" is Hore & Barber 2025, both with a Gaussian
    kernel. For n points of d features, an event costs O(nd + n log n).

    >>> calibrator = LocalizedCalibrator(0.8, bandwidth=1)
    >>> for error in range(1, 21):
    ...     calibrator.learn({"hour": 3}, y_pred=0, y=error)
    ...     calibrator.learn({"hour": 18}, y_pred=0, y=10 * error)
    >>> calibrator.predict({"hour": 3}, y_pred=500)
    IssuedInterval(lower=483, upper=517, status='ok')

    Parameters
    ----------
    bandwidth
        How far apart two values of a feature may be and still count as near, in its own units:
        one number for all features, or a dict or a sequence with one for each.
    window
        How many labelled points it keeps.
    smoothed, seed
        For "randomly_localized": whether to randomize the p-value too, which makes coverage
        exact but can give an empty interval; and the seed of its draws.
    """

    KIND = "localized calibrator"

    def __init__(
        self,
        confidence_level: float | Sequence[float] = 0.9,
        method: str = "localized",
        *,
        bandwidth: float | Features,
        window: int = 1000,
        smoothed: bool = False,
        seed: int = 0,
    ) -> None:
        require_choice("method", method, METHODS)
        self._random = method == "randomly_localized"
        if smoothed and not self._random:
            raise SettingError('smoothed is only for the method "randomly_localized"')
        super().__init__(
            confidence_level,
            window,
            method=method,
            bandwidth=(bandwidth := _checked_bandwidth(bandwidth)),
            smoothed=checked_flag("smoothed", smoothed),
            seed=whole_number("seed", seed, 0, 2**63 - 1),
        )
        if not isinstance(bandwidth, float):
            self._points.read(bandwidth)  # fixes the features
        self._bandwidths = np.zeros(0)
        self._sums = np.zeros((0, 2))

    def predict(self, x: Features, y_pred: float) -> IssuedInterval:
        """The intervals around `y_pred`, a model's prediction for the features `x`."""
        with self._lock:
            prediction = FINITE.one("y_pred", y_pred)
            row = self._points.read(x)
            row[-1] = prediction
            needed = quorums(self.levels, len(self))
            bounds = [
                (prediction - threshold, prediction + threshold) if quorum else UNBOUNDED
                for threshold, quorum in zip(self._thresholds(row, needed), needed, strict=True)
            ]
            return self._issue(row, prediction, bounds)

    def learn(self, x: Features, y_pred: float, y: float) -> None:
        """Add a labelled prediction that had no interval, such as one from the past."""
        self._learn_unissued(x, y, FINITE.one("y_pred", y_pred))

    def _thresholds(self, row: Floats, needed: tuple[int, ...]) -> Any:
        points, widths = self._points.rows, self._bandwidths
        out, work = np.empty(len(needed)), np.empty((5, len(points)))
        if self._random:
            draw = self._settings["seed"], self._ledger.issued, self._settings["smoothed"]
            tally, rates = np.empty(1, TALLY), miss_rates(self.levels)
            localized.random_thresholds(tally, rates, widths, points, row.copy(), draw, out, work)
        else:
            localized.thresholds(self._sums, widths, points, row, np.array(needed), out, work)
        return out.tolist()

    def _label(self, y: Any, noted: float) -> float:
        return abs(FINITE.one("y", y) - noted)

    def _learn(self, row: Floats) -> None:
        points = self._points
        if not points.learned:
            self._spread_bandwidths()
        slot, evicted = points.push(row)
        if not self._random:
            self._sums = grown(self._sums, slot + 1)
            localized.learn(self._sums, self._bandwidths, points.rows, slot, evicted)

    def _spread_bandwidths(self) -> None:
        given = self._settings["bandwidth"]
        widths = list(given.values()) if isinstance(given, dict) else given
        self._bandwidths = np.full(self._points.width - 1, widths)

    def _export_fits(self) -> dict[str, Any]:
        return {"sums": self._sums[: len(self)]}

    def _restore_fits(self, content: dict[str, Any]) -> None:
        self._sums = checked_array(content["sums"], np.float64, 0 if self._random else len(self), 2)
        if len(self):
            self._spread_bandwidths()


def _checked_bandwidth(bandwidth: Any) -> float | list[float] | dict[Any, float]:
    single, reader = isinstance(bandwidth, numbers.Real), Points(1)
    try:
        widths: list[float] = reader.read([bandwidth] if single else bandwidth)[:-1].tolist()
    except InputError:
        widths = [0.0]
    if min(widths) <= 0:
        raise SettingError(
            "bandwidth must be a finite number above 0, or a dict or a sequence with one for each "
            f"feature; got {bandwidth!r:.80}"
        )
    if reader.names:
        return dict(zip(reader.names, widths, strict=True))
    return widths[0] if single else widths
