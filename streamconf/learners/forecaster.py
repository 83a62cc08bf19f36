"""Intervals around any river forecaster, calibrated for each horizon apart."""

from collections.abc import Iterator, Sequence
from typing import Any

from river import base, time_series

from streamconf.calibration.calibrator import Calibrator
from streamconf.calibration.issued import Issued
from streamconf.calibration.keys import MAX_HORIZON
from streamconf.calibration.ranges import FINITE
from streamconf.learners.intervals import river_interval
from streamconf.learners.wrapping import build_calibrator, require_method
from streamconf.validation import whole_number


class ConformalForecaster(base.Wrapper[Any], time_series.base.Forecaster[Any]):
    """Each value is judged against every forecast that was made for its step.

    The calibrator's keys are the horizons: 1, 2 and so on.

    >>> from river import time_series
    >>> model = ConformalForecaster(time_series.HoltWinters(0.5), 0.8, horizon=3, method="split")
    >>> for step in range(100):
    ...     model.learn_one(step)
    >>> [round(interval.width) for interval in model.forecast(3, with_interval=True)]
    [4, 6, 8]

    Parameters
    ----------
    forecaster
        A river forecaster.
    confidence_level
        One level or several.
    horizon
        If set, the wrapper forecasts this far by itself wherever the caller has not, so training
        alone calibrates it. Those forecasts get no `xs`.
    settings
        Those of `Calibrator`, such as `method` and `window`.
    """

    def __init__(
        self,
        forecaster: Any,
        confidence_level: float | Sequence[float] = 0.95,
        horizon: int | None = None,
        **settings: Any,
    ) -> None:
        require_method("forecaster", forecaster, "forecast")
        self.forecaster, self.confidence_level = forecaster, confidence_level
        self.horizon = None if horizon is None else _checked_horizon(horizon)
        self.settings = settings
        self.calibrator = build_calibrator(Calibrator, confidence_level, None, settings)
        self._steps = 0
        self._due: dict[int, dict[int, Issued]] = {}  # by the step forecast, then by horizon

    def forecast(
        self, horizon: int, xs: Any = None, with_interval: bool = False, **kwargs: Any
    ) -> list[Any]:
        """The next `horizon` values or, `with_interval`, a `river.conf.Interval` for each.

        Of several forecasts from one step, the last is the one that is judged.
        """
        values: list[float] = self.forecaster.forecast(_checked_horizon(horizon), xs, **kwargs)
        issued = [self._issue(ahead, value) for ahead, value in enumerate(values, 1)]
        return list(map(river_interval, issued)) if with_interval else values

    def learn_one(self, y: float, x: Any = None, **kwargs: Any) -> None:
        FINITE.one("y", y)
        if self.horizon and self.horizon not in self._due.get(self._steps + self.horizon, ()):
            self._fill_in(self.horizon)
        self.forecaster.learn_one(y=y, x=x, **kwargs)  # a pipeline takes x first
        self._steps += 1
        for issued in self._due.pop(self._steps, {}).values():
            self.calibrator.update(issued, y)

    def _issue(self, ahead: int, value: float) -> Issued:
        due = self._due.setdefault(self._steps + ahead, {})
        if ahead not in due or due[ahead].prediction != value:
            due[ahead] = self.calibrator.predict(value, ahead, self._steps)
        return due[ahead]

    def _fill_in(self, horizon: int) -> None:
        try:
            values = self.forecaster.forecast(horizon)
        except IndexError:  # how river's forecasters say that they have seen too little
            return
        for ahead, value in enumerate(values, 1):
            if ahead not in self._due.get(self._steps + ahead, ()):
                self._issue(ahead, value)

    @property
    def _wrapped_model(self) -> Any:
        return self.forecaster

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"forecaster": time_series.HoltWinters(0.4), "horizon": 3}


def _checked_horizon(horizon: int) -> int:
    return whole_number("horizon", horizon, 1, MAX_HORIZON)
