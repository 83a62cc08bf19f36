"""Prediction sets from any river classifier."""

from collections.abc import Iterator, Sequence
from typing import Any

from river import base, linear_model, preprocessing
from river.base.estimator import unwrap_estimator

from streamconf.calibration.inputs import Time
from streamconf.calibration.keys import Key
from streamconf.calibration.sets import PredictionSet, SetCalibrator
from streamconf.errors import SettingError
from streamconf.learners.pending import (
    MAX_PENDING,
    POINT,
    PROBABILITIES,
    REGION,
    Pending,
    named,
    private_copy,
)
from streamconf.learners.wrapping import build_calibrator, require_method


class ConformalClassifier(base.Wrapper[Any], base.Classifier):
    """Gives the set of classes that holds the true one at the stated rate.

    Each label is judged against the set that was issued for its features.

    >>> from river import datasets, linear_model, preprocessing
    >>> model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    >>> model = ConformalClassifier(model, confidence_level=0.9)
    >>> covered = []
    >>> for x, y in datasets.Phishing():
    ...     covered.append(y in model.predict_set_one(x))
    ...     model.learn_one(x, y)
    >>> round(sum(covered) / len(covered), 1)
    0.9

    Parameters
    ----------
    classifier
        A river classifier or pipeline that gives probabilities.
    confidence_level
        One level or several.
    window_size
        river's name for `window`.
    max_pending
        How many predictions may wait for their labels. Past it, the oldest is forgotten.
    settings
        Those of `SetCalibrator`, such as `score` and `class_conditional`.
    """

    def __init__(
        self,
        classifier: Any,
        confidence_level: float | Sequence[float] = 0.95,
        window_size: int | None = None,
        *,
        max_pending: int = MAX_PENDING,
        **settings: Any,
    ) -> None:
        require_method("classifier", classifier, "predict_one")
        last_step = type(unwrap_estimator(classifier))
        if getattr(last_step, "predict_proba_one", None) in (None, _NO_PROBABILITIES):
            raise SettingError(f"classifier must give probabilities; {last_step.__name__} does not")
        self.classifier, self.confidence_level = classifier, confidence_level
        self.window_size, self.max_pending, self.settings = window_size, max_pending, settings
        self.calibrator = build_calibrator(SetCalibrator, confidence_level, window_size, settings)
        self.pending = Pending[PredictionSet](max_pending)
        self._predicts_likeliest = getattr(last_step, "predict_one", None) is _LIKELIEST

    def predict_set_one(
        self, x: Any, id: Any = None, key: Key = None, time: Time | None = None, **kwargs: Any
    ) -> PredictionSet:
        """`learn_one` finds this prediction by its `key` and its `id` or, without one, by `x`."""
        return self._ask(REGION, x, id, key, time, kwargs)[1]

    def predict_proba_one(
        self, x: Any, id: Any = None, key: Key = None, time: Time | None = None, **kwargs: Any
    ) -> dict[Any, float]:
        return self._ask(PROBABILITIES, x, id, key, time, kwargs)[0]

    def predict_one(
        self,
        x: Any,
        with_set: bool = False,
        id: Any = None,
        key: Key = None,
        time: Time | None = None,
        **kwargs: Any,
    ) -> Any:
        """The model's class. `with_set` gives the set, also from the end of a pipeline."""
        probabilities, issued = self._ask(REGION if with_set else POINT, x, id, key, time, kwargs)
        if with_set:
            return issued
        if self._predicts_likeliest:
            return max(probabilities, key=probabilities.__getitem__, default=None)
        return self.classifier.predict_one(private_copy(x), **kwargs)

    def learn_one(
        self,
        x: Any,
        y: Any,
        id: Any = None,
        key: Key = None,
        time: Time | None = None,
        **kwargs: Any,
    ) -> None:
        """Judge `y` against what was issued, or against a fresh prediction, and train the model."""
        self.calibrator.check_label(y)
        issued = self.pending.take(named(x, key, id))
        if issued is None:
            probabilities = self.classifier.predict_proba_one(private_copy(x))
            issued = self.calibrator.predict(probabilities, key, time)
        self.calibrator.update(issued, y)
        self.classifier.learn_one(x, y, **kwargs)

    def _ask(
        self, way: int, x: Any, id: Any, key: Key, time: Time | None, kwargs: dict[str, Any]
    ) -> tuple[dict[Any, float], PredictionSet]:
        probabilities = self.classifier.predict_proba_one(private_copy(x), **kwargs)
        content = named(private_copy(x), key, id)
        issued = self.pending.again(content, way)
        if issued is None:
            issued = self.calibrator.predict(probabilities, key, time)
            self.pending.add(content, issued, way)
        return probabilities, issued

    @property
    def _wrapped_model(self) -> Any:
        return self.classifier

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"classifier": preprocessing.StandardScaler() | linear_model.LogisticRegression()}


_NO_PROBABILITIES, _LIKELIEST = base.Classifier.predict_proba_one, base.Classifier.predict_one
