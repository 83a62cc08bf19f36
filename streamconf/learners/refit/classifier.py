"""Full conformal prediction for any classifier."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from streamconf.calibration.issued import Status
from streamconf.errors import InputError, SettingError
from streamconf.kernels.views import Floats
from streamconf.learners.refit.issued import IssuedSet
from streamconf.learners.refit.learner import Learner
from streamconf.learners.refit.model import PointModel
from streamconf.learners.refit.points import Features
from streamconf.learners.refit.quorums import quorums
from streamconf.validation import whole_number

MAX_CLASSES = 1000


class RefitClassifier(PointModel):
    """Sets of classes, from one refit of `learner` per class (Vovk et al. 2005).

    A class is in the set unless the refit finds it less probable than nearly all known labels.

    >>> from sklearn.linear_model import LogisticRegression
    >>> model = RefitClassifier(LogisticRegression(), classes=["cold", "warm"])
    >>> for degrees in range(30):
    ...     model.learn([degrees], "warm" if degrees > 15 else "cold")
    >>> model.predict([25])
    IssuedSet(['warm'], status='ok')

    Parameters
    ----------
    learner
        An unfitted classifier of scikit-learn or river, or any object with `fit` and
        `predict_proba`. It sees each class as its place in `classes`.
    classes
        Every class that can occur, seen yet or not.
    window, seed
        How many labelled points it keeps, and the seed for a learner that has none.
    """

    def __init__(
        self,
        learner: Any,
        confidence_level: float | Sequence[float] = 0.9,
        *,
        classes: Iterable[Hashable],
        window: int = 200,
        seed: int = 0,
    ) -> None:
        self._codes = _codes_of(classes)
        seed = whole_number("seed", seed, 0, 2**63 - 1)
        super().__init__(confidence_level, window, classes=list(map(str, self._codes)), seed=seed)
        self._learner = Learner(learner, "predict_proba", seed)

    def predict(self, x: Features) -> IssuedSet:
        """The sets for the features `x`: a dict, or a sequence of numbers."""
        with self._lock:
            row, size = self._points.read(x), len(self)
            needed, rows = quorums(self.levels, size), np.vstack([self._points.rows, row])
            support = {
                label: self._support(rows, code) if any(needed) else size
                for label, code in self._codes.items()
            }
            sets = [tuple(label for label in support if support[label] >= q) for q in needed]
            status = Status.OK if all(sets) else Status.EMPTY
            return IssuedSet(
                {label: (1 + count) / (1 + size) for label, count in support.items()},
                status if all(needed) else Status.WARMING_UP,
                self.levels,
                sets,
                self._ticket(row),
            )

    def learn(self, x: Features, y: Hashable) -> None:
        """Add a labelled point that had no prediction, such as one from the past. Fits nothing."""
        self._learn_unissued(x, y)

    def _support(self, rows: Floats, code: int) -> int:
        """How many points are at least as strange as the last would be in this class."""
        rows[-1, -1] = code
        if (rows[:, -1] == code).all():  # most learners refuse to fit a single class
            return len(self)
        model = self._learner.fit(rows, self._points.names, int)
        chances = self._learner.label_chances(model, rows, self._points.names)
        return len(self) - int(np.count_nonzero(chances[:-1] > chances[-1]))

    def _label(self, y: Any, noted: float) -> float:
        try:
            return self._codes[y]
        except (KeyError, TypeError):
            classes = list(self._codes)
            raise InputError(
                f"y must be one of the classes {classes!r:.200}; got {y!r:.80}"
            ) from None

    def _learn(self, row: Floats) -> None:
        self._points.push(row)


def _codes_of(classes: Any) -> dict[Hashable, int]:
    codes: dict[Hashable, int] = {}
    try:
        for label in () if isinstance(classes, str) else classes:
            if codes.setdefault(label, len(codes)) == MAX_CLASSES:
                break
    except TypeError:
        codes = {}
    if not 2 <= len(codes) <= MAX_CLASSES:
        raise SettingError(f"classes must list 2 to {MAX_CLASSES:,} labels; got {classes!r:.80}")
    return codes
