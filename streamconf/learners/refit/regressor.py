"""Refitting methods for any regressor."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamconf.errors import SettingError
from streamconf.kernels.refit.roles import FOLDS, HALVES, SCORED, TRAINED, WHOLE, write_roles
from streamconf.kernels.state import LARGEST_VALUE
from streamconf.kernels.views import Floats
from streamconf.learners.refit.issued import IssuedInterval
from streamconf.learners.refit.learner import Learner
from streamconf.learners.refit.model import PointModel
from streamconf.learners.refit.points import Features
from streamconf.learners.refit.quorums import quorums
from streamconf.learners.refit.rules import UNBOUNDED, Bounds, LeftOut, bounds_of, scheme_of

MAX_GRID = 10_000
MAX_JACKKNIFE_POINTS = 2_000  # each has a fit of its own, on all the others


class RefitRegressor(PointModel):
    """Intervals from refitting copies of `learner` on the latest points.

    >>> from sklearn.linear_model import Ridge
    >>> model = RefitRegressor(Ridge(fit_intercept=False), 0.8, "jackknife+")
    >>> for x, y in [(1, 1), (2, 3), (3, 2), (4, 5)]:
    ...     model.learn([x], y)
    >>> model.predict([2])
    IssuedInterval(lower=0.2, upper=4.136363636, status='ok')

    Parameters
    ----------
    learner
        An unfitted regressor of scikit-learn or river, or any object with `fit` and `predict`.
    grid
        For the method "full": the labels to try. Every label is rounded to the nearest of them,
        which keeps the guarantee (Chen, Chun & Barber 2018).

    The others are those of `ConformalRidge`.
    """

    def __init__(
        self,
        learner: Any,
        confidence_level: float | Sequence[float] = 0.9,
        method: str = "cv+",
        *,
        window: int = 200,
        grid: Sequence[float] | Floats | None = None,
        folds: int = 5,
        splits: int = 10,
        seed: int = 0,
    ) -> None:
        self._method, scheme = method, scheme_of(method, folds, splits, seed)
        if (method == "full") != (grid is not None):
            raise SettingError('the method "full" needs a grid of labels, and no other takes one')
        self._grid = np.zeros(0) if grid is None else _checked_grid(grid)
        self._edges = np.array([-math.inf, *(self._grid[1:] + self._grid[:-1]) / 2, math.inf])
        super().__init__(confidence_level, window, method=method, scheme=scheme)
        if scheme[0] == WHOLE and method != "full":
            if window > MAX_JACKKNIFE_POINTS:
                raise SettingError(
                    f"window must be at most {MAX_JACKKNIFE_POINTS:,} for a jackknife, which fits "
                    'once per point; use "cv+" or ConformalRidge for more'
                )
            scheme = FOLDS, int(window), 0
        self._scheme, self._learner = scheme, Learner(learner, "predict", int(seed))
        self._models: dict[int, Any] = {}  # the fits whose points have not changed since

    def predict(self, x: Features) -> IssuedInterval:
        """The intervals for the features `x`: a dict, or a sequence of numbers."""
        with self._lock:
            row = self._points.read(x)
            if len(self) < 2 or not any(quorums(self.levels, len(self))):
                return self._issue(row, math.nan, [UNBOUNDED] * len(self.levels))
            if self._method == "full":
                return self._issue(row, self._whole_prediction(row), self._full(row))
            fits = self._left_out(row)
            return self._issue(row, fits.prediction, bounds_of(self._method, fits, self.levels))

    def learn(self, x: Features, y: float) -> None:
        """Add a labelled point that had no prediction, such as one from the past. Fits nothing."""
        self._learn_unissued(x, y)

    def _learn(self, row: Floats) -> None:
        slot, _ = self._points.push(row)
        kept = [fit for fit in self._models if fit >= 0 and self._roles(fit)[slot] != TRAINED]
        self._models = {fit: self._models[fit] for fit in kept}

    def _roles(self, fit: int) -> Any:
        write_roles(self._scheme, fit, roles := np.empty(len(self), np.uint8))
        return roles

    def _predictions(self, fit: int, trained: Floats, asked: Floats) -> Floats:
        if fit not in self._models:
            self._models[fit] = self._learner.fit(trained, self._points.names)
        return self._learner.predict(self._models[fit], asked, self._points.names)

    def _whole_prediction(self, row: Floats) -> float:
        return float(self._predictions(-1, self._points.rows, row[None])[0])

    def _left_out(self, row: Floats) -> LeftOut:
        points, (kind, fits, _) = self._points.rows, self._scheme
        predictions, errors = [], []
        for fit in range(fits if kind == HALVES else min(fits, len(points))):
            roles = self._roles(fit)
            asked = np.vstack([points[roles == SCORED], row])
            predicted = self._predictions(fit, points[roles == TRAINED], asked)
            predictions.append(predicted[-1])
            errors.append(np.abs(asked[:-1, -1] - predicted[:-1]))
        whole = self._method.startswith("jackknife")
        prediction = self._whole_prediction(row) if whole else float(np.mean(predictions))
        centres = np.repeat(predictions, [len(part) for part in errors])
        shape = (fits, -1) if kind == HALVES else (-1,)
        return LeftOut(prediction, centres.reshape(shape), np.concatenate(errors).reshape(shape))

    def _full(self, row: Floats) -> Bounds:
        """Tries the grid from both ends, and so skips the labels between two accepted ones."""
        rows, names, edges = np.vstack([self._points.rows, row]), self._points.names, self._edges
        rows[:, -1] = self._grid[np.searchsorted(edges, rows[:, -1]) - 1]

        @functools.cache
        def support(cell: int) -> int:
            rows[-1, -1] = self._grid[cell]
            model = self._learner.fit(rows, names)
            errors = np.abs(rows[:, -1] - self._learner.predict(model, rows, names))
            return len(self) - int(np.count_nonzero(errors[:-1] < errors[-1]))

        def bounds(quorum: int) -> tuple[float, float]:
            cells = range(len(self._grid))
            first = next((cell for cell in cells if support(cell) >= quorum), None)
            if first is None:
                return math.nan, math.nan
            last = next(cell for cell in reversed(cells) if support(cell) >= quorum)
            return edges.item(first), edges.item(last + 1)

        return [bounds(q) if q else UNBOUNDED for q in quorums(self.levels, len(self))]


def _checked_grid(grid: Any) -> Floats:
    try:
        labels = np.unique(np.asarray(grid, float))
    except (TypeError, ValueError):
        labels = np.zeros(0)
    if not (3 <= len(labels) <= MAX_GRID and (np.abs(labels) <= LARGEST_VALUE).all()):
        raise SettingError(
            f"grid must hold 3 to {MAX_GRID:,} different finite labels; got {grid!r:.80}"
        )
    return labels
