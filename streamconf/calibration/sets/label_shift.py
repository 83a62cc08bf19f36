"""Thresholds for a stream whose classes change in frequency (Podkopaev and Ramdas 2021)."""

import collections
import contextlib
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from streamconf.calibration.sets.classes import Class, checked_class
from streamconf.calibration.sets.settings import SetSettings
from streamconf.errors import InputError
from streamconf.storage.envelope import require
from streamconf.storage.score_window import ScoreWindow

_SINGULAR = 1e-8  # of the confusion matrix's largest singular value
_SHORTEST_PERIOD = 25  # predictions between two estimates
_ESTIMATES_PER_WINDOW = 20  # each costs O(window), so this keeps the cost per event flat


def label_shift_weights(
    predicted: Iterable[Any], labels: Iterable[Any], recently_predicted: Iterable[Any]
) -> dict[Any, float]:
    """Each class's new share divided by its old, from predictions alone (Lipton et al. 2018).

    `predicted` and `labels` are pairs from before the shift.

    >>> weights = label_shift_weights("aaab", "aaab", "ab")
    >>> {name: round(weight, 2) for name, weight in weights.items()}
    {'a': 0.67, 'b': 2.0}
    """
    predicted, labels = list(predicted), list(labels)
    recent = collections.Counter(recently_predicted)
    if not (recent and 0 < len(labels) == len(predicted)):
        raise InputError("label shift needs a label for each old prediction, and some recent ones")
    rows, columns = (
        {name: place for place, name in enumerate(dict.fromkeys(names))}
        for names in (predicted, labels)
    )
    confusion = np.zeros((len(rows), len(columns)))
    for (row, column), count in collections.Counter(zip(predicted, labels, strict=True)).items():
        confusion[rows[row], columns[column]] = count / len(labels)
    shares = np.array([recent[name] for name in rows]) / recent.total()
    weights, _, rank, _ = np.linalg.lstsq(confusion, shares, rcond=_SINGULAR)
    if rank < len(columns):
        raise InputError(
            "the predictions do not tell every class apart (their confusion matrix is singular), "
            "so label shift cannot be estimated"
        )
    return dict(zip(columns, np.maximum(weights, 0).tolist(), strict=True))


class ShiftedWindow:
    """One key's scores, each weighted by its class. A class without a weight has 1."""

    def __init__(self, settings: SetSettings, size: int) -> None:
        shift = settings.label_shift
        self.weights: dict[Any, float] = shift if isinstance(shift, dict) else {}
        self._estimates = shift == "estimate"
        self._window = ScoreWindow(size)
        self._labelled = collections.deque[tuple[Class | None, Class]](maxlen=size)
        self._recent = collections.deque[Class | None](maxlen=settings.shift_window)
        self._until_estimate = 0

    def thresholds(self, classes: Iterable[Class], levels: Sequence[float]) -> list[list[float]]:
        """By level and by place. The candidate class gives the new point its weight."""
        weights = [1.0, *(self.weights.get(name, 1.0) for name in classes)]
        return [[self._window.upper(level, weight) for weight in weights] for level in levels]

    def see(self, likeliest: Class | None) -> None:
        """Count a prediction, which later ones will be weighted by."""
        if self._estimates:
            self._recent.append(likeliest)
            self._until_estimate -= 1
            if self._until_estimate <= 0 and self._labelled:
                self._estimate()

    def learn(self, likeliest: Class | None, label: Class, score: float) -> None:
        self._window.add(score, self.weights.get(label, 1.0))
        if self._estimates:
            self._labelled.append((likeliest, label))

    def _estimate(self) -> None:
        """Without an estimate, the weights go back to 1."""
        predicted, labels = zip(*self._labelled, strict=True)
        self.weights = {}
        with contextlib.suppress(InputError):
            self.weights = label_shift_weights(predicted, labels, self._recent)
        self._window.set_weights([self.weights.get(label, 1.0) for label in labels])
        self._until_estimate = max(_SHORTEST_PERIOD, len(labels) // _ESTIMATES_PER_WINDOW)

    def export(self) -> dict[str, Any]:
        return {
            "window": self._window._export(),
            "weights": list(self.weights.items()),
            "labelled": list(self._labelled),
            "recent": list(self._recent),
            "until_estimate": self._until_estimate,
        }

    def restore(self, content: dict[str, Any]) -> Self:
        self._window = ScoreWindow._restore(content["window"])
        self.weights = {checked_class(name): float(weight) for name, weight in content["weights"]}
        self._labelled.extend((_stored(a), checked_class(b)) for a, b in content["labelled"])
        self._recent.extend(map(_stored, content["recent"]))
        self._until_estimate = int(content["until_estimate"])
        require(len(self._labelled) == len(self._window) * self._estimates, "a score has no class")
        return self


def _stored(likeliest: Any) -> Class | None:
    return None if likeliest is None else checked_class(likeliest)
