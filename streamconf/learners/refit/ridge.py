"""Refitting methods for ridge regression, in closed form."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamconf.errors import SettingError
from streamconf.kernels.refit import ridge
from streamconf.kernels.refit.roles import HALVES, WHOLE
from streamconf.kernels.views import Floats
from streamconf.learners.refit.issued import IssuedInterval
from streamconf.learners.refit.model import SaveablePointModel
from streamconf.learners.refit.points import Features
from streamconf.learners.refit.quorums import quorums
from streamconf.learners.refit.rules import UNBOUNDED, Bounds, LeftOut, bounds_of, hulls, scheme_of
from streamconf.storage.arrays import grown
from streamconf.storage.envelope import checked_array
from streamconf.validation import checked_flag


class ConformalRidge(SaveablePointModel):
    """Ridge regression on the latest points, with the intervals that refitting it would give.

    The default is exact full conformal prediction (Nouretdinov et al. 2001). For n points of
    d features, an event costs O(nd + d^2 + n log n), times the number of splits if any.

    >>> model = ConformalRidge(0.8, intercept=False)
    >>> for x, y in [(1, 1), (2, 3), (3, 2), (4, 5)]:
    ...     model.update(model.predict([x]), y)
    >>> model.predict([2])
    IssuedInterval(lower=1, upper=3.8, status='ok')

    Parameters
    ----------
    method
        "full", "jackknife", "jackknife+", "jackknife_minmax", "cv+", "cross",
        "multi_split_cauchy", "multi_split_mean" or "multi_split_vote".
    window
        How many labelled points it keeps.
    penalty, intercept
        The weight of the squared coefficients, and whether to fit an unpenalized constant.
    folds, splits, seed
        The folds of "cv+" and "cross"; the number of random halvings for multi-split, and its seed.
    """

    KIND = "conformal ridge"

    def __init__(
        self,
        confidence_level: float | Sequence[float] = 0.9,
        method: str = "full",
        *,
        window: int = 1000,
        penalty: float = 1.0,
        intercept: bool = True,
        folds: int = 5,
        splits: int = 10,
        seed: int = 0,
    ) -> None:
        self._method, self._scheme = method, scheme_of(method, folds, splits, seed)
        if not isinstance(penalty, numbers.Real) or not 1e-100 <= penalty <= 1e100:
            raise SettingError(f"penalty must be a number from 1e-100 to 1e100; got {penalty!r}")
        super().__init__(
            confidence_level,
            window,
            method=method,
            penalty=float(penalty),
            intercept=checked_flag("intercept", intercept),
            folds=int(folds),
            splits=int(splits),
            seed=int(seed),
        )
        self._leaves_one_out: bool = method != "full" and self._scheme[0] == WHOLE
        self._leverages: Floats = np.zeros(0)
        self._open_fits()

    def predict(self, x: Features) -> IssuedInterval:
        """The intervals for the features `x`: a dict, or a sequence of numbers."""
        with self._lock:
            row = self._points.read(x)
            if len(self) < 2:
                return self._issue(row, math.nan, [UNBOUNDED] * len(self.levels))
            if self._method == "full":
                return self._issue(row, *self._full(row))
            fits = self._left_out(row)
            return self._issue(row, fits.prediction, bounds_of(self._method, fits, self.levels))

    def learn(self, x: Features, y: float) -> None:
        """Add a labelled point that had no prediction, such as one from the past."""
        self._learn_unissued(x, y)

    def _full(self, row: Floats) -> tuple[float, Bounds]:
        points = self._points.rows
        spans = np.empty((2, 2 * len(points)))
        prediction, count = ridge.full_spans(self._fits, points, row, spans, self._work)
        if not math.isfinite(prediction):
            return math.nan, [UNBOUNDED] * len(self.levels)
        needed = quorums(self.levels, len(points))
        return prediction, hulls(spans[0, :count], spans[1, :count], needed)

    def _left_out(self, row: Floats) -> LeftOut:
        points, (kind, fits, _) = self._points.rows, self._scheme
        out = np.empty((2, len(points) // 2 * fits if kind == HALVES else len(points)))
        if self._leaves_one_out:
            spare = np.empty(self._fits[0].shape[1:])
            arrays = self._leverages, points, row, out, spare, self._work
            return LeftOut(ridge.leave_one_out(self._fits, *arrays), out[0], out[1])
        prediction = ridge.held_out(self._fits, points, row, out, self._work)
        return LeftOut(prediction, *(out.reshape(2, fits, -1) if kind == HALVES else out))

    def _learn(self, row: Floats) -> None:
        points = self._points
        if not points.learned:
            self._open_fits(points.width)
        slot, evicted = points.push(row)
        if self._leaves_one_out:
            self._leverages = grown(self._leverages, slot + 1)
        ridge.learn(self._fits, self._leverages, points.rows, slot, evicted, self._work)

    def _open_fits(self, width: int = 0) -> None:
        fits, settings = self._scheme[1], self._settings
        factors, peaks = np.zeros((fits, width, width + 1)), np.zeros((fits, width + 1))
        self._fits = factors, peaks, self._scheme, settings["penalty"], settings["intercept"]
        self._work = np.empty((2, width + 1))
        if width:
            ridge.clear(self._fits)

    def _export_fits(self) -> dict[str, Any]:
        factors, peaks, *_ = self._fits
        return {"factors": factors, "peaks": peaks, "leverages": self._leverages[: len(self)]}

    def _restore_fits(self, content: dict[str, Any]) -> None:
        self._open_fits(self._points.width if len(self) else 0)
        for name, array in zip(("factors", "peaks"), self._fits[:2], strict=True):
            array[:] = checked_array(content[name], np.float64, *array.shape)
        size = len(self) if self._leaves_one_out else 0
        self._leverages = checked_array(content["leverages"], np.float64, size)
