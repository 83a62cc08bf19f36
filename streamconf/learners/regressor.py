"""Intervals around any river regressor."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from river import base, linear_model, preprocessing
from river.base.estimator import unwrap_estimator

from streamconf.calibration.calibrator import Calibrator
from streamconf.calibration.inputs import Time
from streamconf.calibration.issued import Issued
from streamconf.calibration.keys import Key
from streamconf.calibration.ranges import FINITE
from streamconf.errors import SettingError
from streamconf.kernels.entries import ALARMED
from streamconf.learners.bands import Band
from streamconf.learners.intervals import RiverInterval, river_interval, unpacked
from streamconf.learners.pending import MAX_PENDING, POINT, REGION, Pending, named, private_copy
from streamconf.learners.wrapping import build_calibrator, require_method

_UNUSUAL = (LookupError, TypeError, ValueError, OverflowError)
_NAMING = frozenset({"key", "id"})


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
        alone, clones of `regressor` learn those of its errors, on river's quantile loss.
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
        require_method("regressor", regressor, "predict_one")
        if isinstance(unwrap_estimator(regressor), base.Classifier):
            raise SettingError(f"{regressor} is a classifier; ConformalClassifier wraps those")
        self.regressor, self.confidence_level = regressor, confidence_level
        self.window_size, self.max_pending, self.settings = window_size, max_pending, settings
        self.lower_regressor, self.upper_regressor = lower_regressor, upper_regressor

        self._band: Band | None = None
        if lower_regressor is not None or upper_regressor is not None:
            require_method("lower_regressor", lower_regressor, "predict_one")
            require_method("upper_regressor", upper_regressor, "predict_one")
            self._band = Band((lower_regressor, upper_regressor), of_errors=False)
            if (settings := {"score": "cqr"} | settings)["score"] != "cqr":
                raise SettingError('lower_regressor and upper_regressor need the score "cqr"')
        self.calibrator = build_calibrator(Calibrator, confidence_level, window_size, settings)
        self.pending = Pending[bytearray](max_pending)
        if self.calibrator.settings.score == "cqr" and self._band is None:
            self._band = Band.around(regressor, self.calibrator.settings)

    # For the usual event, these two call the calibrator's kernels themselves: each Python call or
    # named parameter in between costs a noticeable share of calibrating. A kernel that refuses an
    # event has changed nothing, so the methods further down can start over, and say what is wrong.

    def predict_one(self, x: Any, with_interval: bool = False, **kwargs: Any) -> Any:
        """The model's prediction or, `with_interval`, a `river.conf.Interval` around it.

        `learn_one` finds this prediction by `id=` or, without one, by `x`. `key=`, `time=`,
        `weight=` and `scale=` go to the calibrator, and any other keyword to the model.
        """
        pending, calibrator, key = self.pending, self.calibrator, None
        if pending.asked and not pending.takes_another(REGION if with_interval else POINT):
            return self._predict(x, with_interval, **kwargs)
        try:
            content = x.copy()
        except AttributeError:
            return self._predict(x, with_interval, **kwargs)
        if kwargs:
            if not _NAMING.issuperset(kwargs):
                return self._predict(x, with_interval, **kwargs)
            content = named(content, key := kwargs.get("key"), kwargs.get("id"))
        y_pred = self.regressor.predict_one(x.copy())
        ticket, kernel = calibrator._blank_ticket.copy(), calibrator._predict
        try:
            refused, lower, upper = kernel(
                calibrator._heap, calibrator._keys, calibrator._rows[key], y_pred, ticket
            )
        except _UNUSUAL:
            refused = True
        if refused:
            return self._answer(x, y_pred, with_interval, **kwargs)
        pending.queue.append((content, ticket))
        if not with_interval:
            pending.asked = POINT
            return y_pred
        pending.asked = REGION
        interval = RiverInterval()
        interval.lower = lower
        interval.upper = upper
        interval._ticket = ticket
        interval._levels = calibrator._levels
        interval._key = key
        return interval

    def learn_one(self, x: Any, y: float, **kwargs: Any) -> None:
        """Judge `y` against what was issued, or against a fresh prediction, and train the model.

        It takes the keywords of `predict_one`.
        """
        pending, calibrator, content = self.pending, self.calibrator, x
        if pending.overtaken or self._band is not None:
            return self._learn(x, y, **kwargs)
        if kwargs:
            if not _NAMING.issuperset(kwargs):
                return self._learn(x, y, **kwargs)
            content = named(x, kwargs.get("key"), kwargs.get("id"))
        try:
            oldest, ticket = pending.queue.popleft()
        except IndexError:
            return self._learn(x, y, **kwargs)
        kernel = calibrator._update
        try:
            code = oldest != content or kernel(calibrator._heap, calibrator._keys, y, ticket)
        except _UNUSUAL:  # features that hold arrays, or a label that is no number
            code = True
        if code:
            if code != ALARMED:
                pending.queue.appendleft((oldest, ticket))
                return self._learn(x, y, **kwargs)
            issued = unpacked(ticket, calibrator._levels, kwargs.get("key"))
            calibrator._after_update(code, issued, y)
        pending.asked = 0
        self.regressor.learn_one(x, y)
        return None

    def _predict(
        self,
        x: Any,
        with_interval: bool,
        id: Any = None,
        key: Key = None,
        time: Time | None = None,
        weight: float | None = None,
        scale: float | None = None,
        **kwargs: Any,
    ) -> Any:
        # A pipeline step may change its input, so the model gets a copy and so does the record.
        y_pred = self.regressor.predict_one(private_copy(x), **kwargs)
        return self._answer(x, y_pred, with_interval, id, key, (time, weight, scale))

    def _answer(
        self,
        x: Any,
        y_pred: float | None,
        with_interval: bool,
        id: Any = None,
        key: Key = None,
        context: tuple[Any, Any, Any] = (None, None, None),
    ) -> Any:
        content, way = named(private_copy(x), key, id), REGION if with_interval else POINT
        ticket = self.pending.again(content, way)
        if ticket is None:
            issued = self._issue(x, y_pred, key, *context)
            self.pending.add(content, issued.ticket, way)
        elif with_interval:
            issued = unpacked(ticket, self.calibrator._levels, key)
        return river_interval(issued) if with_interval else y_pred

    def _learn(
        self,
        x: Any,
        y: float,
        id: Any = None,
        key: Key = None,
        time: Time | None = None,
        weight: float | None = None,
        scale: float | None = None,
        **kwargs: Any,
    ) -> None:
        label = FINITE.one("y", y)
        ticket = self.pending.take(named(x, key, id))
        if ticket is None:
            y_pred = self.regressor.predict_one(private_copy(x))
            issued = self._issue(x, y_pred, key, time, weight, scale)
        else:  # an update reads no bounds
            issued = Issued(math.nan, math.nan, key, self.calibrator._levels, ticket)
        self.calibrator.update(issued, label)
        if self._band is not None:
            self._band.learn(x, issued.prediction, label, **kwargs)
        self.regressor.learn_one(x, y, **kwargs)

    def _issue(self, x: Any, y_pred: Any, key: Key, time: Any, weight: Any, scale: Any) -> Issued:
        if y_pred is None:  # some river models say this until they have learnt, and the rest 0
            y_pred = 0.0
        band = None if self._band is None else self._band.predict(x, y_pred)
        return self.calibrator.predict(y_pred, key, time, weight, scale, band)

    @property
    def _wrapped_model(self) -> Any:
        return self.regressor

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"regressor": preprocessing.StandardScaler() | linear_model.LinearRegression()}
