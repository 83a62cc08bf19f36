"""Intervals around any river regressor."""

from collections.abc import Iterator, Sequence
from typing import Any

from river import base, linear_model, optim, preprocessing
from river.base.estimator import unwrap_estimator

from streamconf.calibration.calibrator import Calibrator
from streamconf.calibration.inputs import Time
from streamconf.calibration.issued import Issued
from streamconf.calibration.keys import Key
from streamconf.calibration.ranges import FINITE
from streamconf.errors import SettingError
from streamconf.learners.pending import MAX_PENDING, POINT, REGION, Pending, named, private_copy
from streamconf.learners.wrapping import (
    RiverInterval,
    build_calibrator,
    require_method,
    river_interval,
)

_NUMBERS = (float, int)


class ConformalRegressor(base.Wrapper[Any], base.Regressor):
    """Takes the place of river's `RegressionJackknife`, and holds its coverage with late labels.

    Each label is judged against the interval that was issued for its features.

    >>> from river import datasets, linear_model, preprocessing
    >>> model = preprocessing.StandardScaler() | linear_model.LinearRegression(intercept_lr=0.1)
    >>> model = ConformalRegressor(model, confidence_level=0.9)
    >>> covered = []
    >>> for x, y in datasets.TrumpApproval():
    ...     covered.append(y in model.predict_one(x, with_interval=True))
    ...     model.learn_one(x, y)
    >>> round(sum(covered) / len(covered), 1)
    0.9

    Parameters
    ----------
    regressor
        A river regressor or pipeline.
    confidence_level
        One level or several.
    window_size
        river's name for `window`.
    lower_regressor, upper_regressor
        Models of a low and a high quantile, for CQR (Romano et al. 2019). With `score="cqr"`
        alone, they are clones of `regressor` on river's quantile loss.
    max_pending
        How many predictions may wait for their labels. Past it, the oldest is forgotten.
    settings
        Those of `Calibrator`, such as `method`, `score` and `limits`.
    """

    def __init__(
        self,
        regressor: Any,
        confidence_level: float | Sequence[float] = 0.95,
        window_size: int | None = None,
        *,
        lower_regressor: Any = None,
        upper_regressor: Any = None,
        max_pending: int = MAX_PENDING,
        **settings: Any,
    ) -> None:
        hint = "; ConformalForecaster wraps a forecaster" if hasattr(regressor, "forecast") else ""
        require_method("regressor", regressor, "predict_one", hint)
        self.regressor, self.confidence_level = regressor, confidence_level
        self.window_size, self.max_pending, self.settings = window_size, max_pending, settings
        self.lower_regressor, self.upper_regressor = lower_regressor, upper_regressor

        self._band_models: tuple[Any, ...] | None = None
        if lower_regressor is not None or upper_regressor is not None:
            require_method("lower_regressor", lower_regressor, "predict_one")
            require_method("upper_regressor", upper_regressor, "predict_one")
            self._band_models = lower_regressor, upper_regressor
            if (settings := {"score": "cqr"} | settings)["score"] != "cqr":
                raise SettingError('lower_regressor and upper_regressor need the score "cqr"')
        self.calibrator = build_calibrator(Calibrator, confidence_level, window_size, settings)
        self.pending = Pending[Issued](max_pending)
        if self.calibrator.settings.score == "cqr" and not self._band_models:
            tail = (1 - self.calibrator.settings.levels[0]) / 2
            self._band_models = tuple(_quantile_model(regressor, q) for q in (tail, 1 - tail))

    def predict_one(
        self,
        x: Any,
        with_interval: bool = False,
        id: Any = None,
        key: Key = None,
        time: Time | None = None,
        **kwargs: Any,
    ) -> Any:
        """The model's prediction or, `with_interval`, a `river.conf.Interval` around it.

        `learn_one` finds this prediction by its `key` and its `id` or, without one, by `x`.
        """
        pending = self.pending
        if (
            id is not None
            or key is not None
            or kwargs
            or type(x) is not dict
            or self._band_models
            or pending.asked
        ):
            return self._predict_in_full(x, with_interval, id, key, time, kwargs)
        # The same for the usual event, without the calls that would cost as much as calibrating.
        y_pred = self.regressor.predict_one(x.copy())
        issued = self.calibrator.predict(y_pred, None, time)
        pending.queue.append((x.copy(), issued))
        if not with_interval:
            pending.asked = POINT
            return y_pred
        pending.asked = REGION
        interval = RiverInterval()
        interval.lower, interval.upper, interval.issued = issued.lower, issued.upper, issued
        return interval

    def learn_one(
        self,
        x: Any,
        y: float,
        id: Any = None,
        key: Key = None,
        time: Time | None = None,
        **kwargs: Any,
    ) -> None:
        """Judge `y` against what was issued, or against a fresh prediction, and train the model."""
        pending = self.pending
        try:
            oldest, issued = pending.queue[0]
            in_turn = oldest == x and not pending.overtaken and isinstance(y, _NUMBERS)
        except (IndexError, TypeError, ValueError):  # none waits, or the features hold arrays
            in_turn = False
        if in_turn and id is None and key is None and self._band_models is None and not kwargs:
            self.calibrator.update(issued, y)
            pending.queue.popleft()
            pending.asked = 0
            self.regressor.learn_one(x, y)
        else:
            self._learn_in_full(x, y, id, key, time, kwargs)

    def _predict_in_full(
        self, x: Any, with_interval: bool, id: Any, key: Key, time: Any, kwargs: dict[str, Any]
    ) -> Any:
        # A pipeline step may change its input, so the model gets a copy and so does the record.
        y_pred = self.regressor.predict_one(private_copy(x), **kwargs)
        content, way = named(private_copy(x), key, id), REGION if with_interval else POINT
        issued = self.pending.again(content, way)
        if issued is None:
            issued = self.calibrator.predict(y_pred, key, time, band=self._band(x))
            self.pending.add(content, issued, way)
        return river_interval(issued) if with_interval else y_pred

    def _learn_in_full(
        self, x: Any, y: float, id: Any, key: Key, time: Any, kwargs: dict[str, Any]
    ) -> None:
        FINITE.one("y", y)
        issued = self.pending.take(named(x, key, id))
        if issued is None:
            y_pred = self.regressor.predict_one(private_copy(x))
            issued = self.calibrator.predict(y_pred, key, time, band=self._band(x))
        self.calibrator.update(issued, y)
        for model in self._band_models or ():
            model.learn_one(private_copy(x), y, **kwargs)
        self.regressor.learn_one(x, y, **kwargs)

    def _band(self, x: Any) -> tuple[float, float] | None:
        """Two models that learn apart can cross."""
        if self._band_models is None:
            return None
        low, high = sorted(model.predict_one(private_copy(x)) for model in self._band_models)
        return low, high

    @property
    def _wrapped_model(self) -> Any:
        return self.regressor

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"regressor": preprocessing.StandardScaler() | linear_model.LinearRegression()}


def _quantile_model(regressor: Any, quantile: float) -> Any:
    model = regressor.clone()
    last_step: Any = unwrap_estimator(model)
    if not isinstance(getattr(last_step, "loss", None), optim.losses.RegressionLoss):
        raise SettingError(
            f'the score "cqr" needs quantile models, and {last_step} takes no loss; '
            "give lower_regressor and upper_regressor"
        )
    last_step.loss = optim.losses.Quantile(quantile)
    return model
