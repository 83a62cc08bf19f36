"""Thresholds for a stream whose classes change in frequency (Podkopaev and Ramdas 2021)."""

import contextlib
import functools
import itertools
import operator
from array import array
from collections import Counter, deque
from collections.abc import Iterable
from typing import Any

import numpy as np

from streamconf.calibration.sets.classes import Class, checked_class
from streamconf.calibration.sets.settings import SetSettings
from streamconf.calibration.sets.shape import Shape
from streamconf.errors import InputError
from streamconf.kernels.jit import unchecked
from streamconf.kernels.ranks import MISS_RATE
from streamconf.kernels.sets import weighted_thresholds
from streamconf.kernels.views import Floats
from streamconf.levels import miss_rate, rate_fields
from streamconf.storage.envelope import require
from streamconf.storage.score_window import ScoreWindow, window_store
from streamconf.storage.store import Store
from streamconf.validation import as_list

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
    predicted, labels = as_list(predicted), as_list(labels)
    recent = Counter(as_list(recently_predicted))
    if not (recent and 0 < len(labels) == len(predicted)):
        raise InputError("label shift needs a label for each old prediction, and some recent ones")
    if any(label is None or label != label for label in labels):
        raise InputError("labels has a missing one; leave out the predictions without a label")
    return _solved(Counter(zip(predicted, labels, strict=True)), recent)


def _solved(pairs: Counter[tuple[Any, Any]], recent: Counter[Any]) -> dict[Any, float]:
    rows, columns = (
        {name: place for place, name in enumerate(dict.fromkeys(names))}
        for names in zip(*pairs, strict=True)
    )
    confusion = np.zeros((len(rows), len(columns)))
    for (row, column), count in pairs.items():
        confusion[rows[row], columns[column]] = count
    confusion /= pairs.total()
    shares = np.array([recent[name] for name in rows]) / recent.total()
    weights, _, rank, _ = np.linalg.lstsq(confusion, shares, rcond=_SINGULAR)
    if rank < len(columns):
        raise InputError(
            "the predictions do not tell every class apart (their confusion matrix is singular), "
            "so label shift cannot be estimated"
        )
    return dict(zip(columns, np.maximum(weights, 0).tolist(), strict=True))


class _Scores(ScoreWindow):
    def write_thresholds(self, rates: Any, weights: Floats, cells: Any) -> None:
        store = self._store
        with store.lock:
            _thresholds_kernel()(store.heap, store.keys, self._at, rates, weights, cells)


class ShiftedWindow:
    """One key's scores, each weighted by its class. A class without a weight has 1."""

    def __init__(self, settings: SetSettings, size: int, store: Store) -> None:
        shift = settings.label_shift
        self.weights: dict[Any, float] = shift if isinstance(shift, dict) else {}
        self._estimates = shift == "estimate"
        self._window = _Scores(size, store)
        self._labelled = deque[tuple[Class | None, Class]](maxlen=size)
        self._recent = deque[Class | None](maxlen=settings.shift_window)
        self._until_estimate = 0
        self._shape: Shape | None = None  # for which `_by_place` has the weights
        self._by_place = np.ones(0)

    def write_thresholds(self, shape: Shape, cells: Any) -> None:
        """Into a set's cells. The candidate class gives the new point its weight."""
        by_place = self._by_place
        if shape is not self._shape or len(by_place) != shape.width:
            by_place = np.array([1.0, *self._weights_of(shape.names)])
            self._shape, self._by_place = shape, by_place
        self._window.write_thresholds(_rates(shape.levels), by_place, cells)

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
        self.weights, self._shape = {}, None
        with contextlib.suppress(InputError):
            self.weights = _solved(Counter(self._labelled), Counter(self._recent))
        labels = map(operator.itemgetter(1), self._labelled)
        self._window.set_weights(np.fromiter(self._weights_of(labels), float))
        self._until_estimate = max(_SHORTEST_PERIOD, len(self._labelled) // _ESTIMATES_PER_WINDOW)

    def _weights_of(self, names: Iterable[Class]) -> Iterable[float]:
        return map(self.weights.get, names, itertools.repeat(1.0))

    def export(self) -> dict[str, Any]:
        return {
            "window": self._window._export(),
            "weights": list(self.weights.items()),
            "labelled": list(self._labelled),
            "recent": list(self._recent),
            "until_estimate": self._until_estimate,
        }

    def restore(self, content: dict[str, Any]) -> None:
        self._window._fill(content["window"])
        self.weights = {checked_class(name): float(weight) for name, weight in content["weights"]}
        self._labelled.extend((_stored(a), checked_class(b)) for a, b in content["labelled"])
        self._recent.extend(map(_stored, content["recent"]))
        self._until_estimate = int(content["until_estimate"])
        require(len(self._labelled) == len(self._window) * self._estimates, "a score has no class")


@functools.cache
def _thresholds_kernel() -> Any:
    keys, rates = window_store().keys, _rates((0.5,))
    return unchecked(weighted_thresholds, np.ones(1), keys, 0, rates, np.ones(1), array("d"))


@functools.lru_cache(maxsize=64)
def _rates(levels: tuple[float, ...]) -> Any:
    return np.array([rate_fields(miss_rate(level)) for level in sorted(levels)], MISS_RATE)


def _stored(likeliest: Any) -> Class | None:
    return None if likeliest is None else checked_class(likeliest)
