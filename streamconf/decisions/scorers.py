"""Fixed functions from an event to its outlier score."""

import copy
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from streamconf.calibration.inputs import Column
from streamconf.calibration.ranges import SCORE
from streamconf.errors import SettingError
from streamconf.kernels.views import Floats
from streamconf.storage.envelope import Saveable
from streamconf.storage.score_window import ScoreWindow


class FrozenScorer:
    """A trained river anomaly detector or pipeline, which can learn no more.

    Scores are comparable with the reference only while the model stays as it was, so this keeps
    its own copy. Train the model on other events than those of the reference.

    >>> from river import anomaly
    >>> model = anomaly.LODA(seed=1)
    >>> for value in range(500):
    ...     model.learn_one({"load": value % 10})
    >>> scorer = FrozenScorer(model)
    >>> scorer.score_one({"load": 70}) > scorer.score_one({"load": 7})
    True
    """

    def __init__(self, model: Any) -> None:
        if not hasattr(model, "score_one"):
            raise SettingError(
                f"model must be an anomaly detector, with score_one; got a {type(model).__name__}"
            )
        self._model = copy.deepcopy(model)

    def score_one(self, x: Any, *y: Any) -> float:
        """A supervised detector also takes the target."""
        return SCORE.one("the model's score", self._model.score_one(x, *y))

    def score_many(self, events: Iterable[Any]) -> Floats:
        return np.fromiter(map(self.score_one, events), float)


class RatioScorer(Saveable):
    """Sharpens a score with labelled outliers (after Liang, Sesia and Sun 2024).

    It takes two models' scores: how strange an event is among inliers, and how strange among
    outliers. Each becomes a p-value against held-out events of its own kind, and the result is
    the outlier p-value over the inlier p-value. Keep these events out of the detector's reference.

    >>> scorer = RatioScorer(inlier_scores=[1, 2, 3], outlier_scores=[1, 2, 3])
    >>> scorer.score_many(among_inliers=[9, 0], among_outliers=[0, 9]).tolist()
    [4.0, 0.25]
    """

    KIND = "ratio scorer"

    def __init__(self, inlier_scores: Column, outlier_scores: Column) -> None:
        self._inliers = _held_out("inlier_scores", inlier_scores)
        self._outliers = _held_out("outlier_scores", outlier_scores)

    def score_one(self, among_inliers: float, among_outliers: float) -> float:
        as_inlier = self._inliers.p_value(SCORE.one("among_inliers", among_inliers))
        return self._outliers.p_value(SCORE.one("among_outliers", among_outliers)) / as_inlier

    def score_many(self, among_inliers: Column, among_outliers: Column) -> Floats:
        as_inliers = self._inliers.p_values(SCORE.column("among_inliers", among_inliers))
        scores = SCORE.column("among_outliers", among_outliers, len(as_inliers))
        return self._outliers.p_values(scores) / as_inliers

    def _export(self) -> object:
        return {"inlier_scores": self._inliers.scores(), "outlier_scores": self._outliers.scores()}

    @classmethod
    def _restore(cls, content: Any) -> Self:
        return cls(**content)


def _held_out(name: str, scores: Column) -> ScoreWindow:
    values = SCORE.column(name, scores)
    window = ScoreWindow(max(len(values), 1))
    window.extend(values)
    return window
