"""Fresh fits of the user's learner, in scikit-learn's style or river's."""

import copy
from typing import Any

import numpy as np

from streamconf.errors import SettingError
from streamconf.kernels.views import Floats, Ints

_ODD = np.uint64(0x9E3779B97F4A7C15)


def content_order(rows: Floats) -> Ints:
    """A shuffle that depends on the rows' content alone.

    The guarantees need a fit that ignores the order of its points. Any learner does, in this order.
    """
    words = rows.view(np.uint64)
    salted = (words ^ words >> np.uint64(32)) + np.arange(rows.shape[1], dtype=np.uint64) * _ODD
    mixed = salted * _ODD
    mixed = (mixed ^ mixed >> np.uint64(29)) * _ODD
    return np.argsort((mixed ^ mixed >> np.uint64(32)).sum(axis=1), kind="stable")


class Learner:
    """Copies the user's learner, and seeds the copy where it has no seed."""

    def __init__(self, learner: Any, predicts: str, seed: int) -> None:
        self._online = hasattr(learner, "learn_one") and hasattr(learner, f"{predicts}_one")
        batch = hasattr(learner, "fit") and hasattr(learner, predicts)
        if isinstance(learner, type) or not (self._online or batch):
            raise SettingError(
                f"learner must be an object with fit and {predicts}, or a river model with "
                f"learn_one and {predicts}_one; got {learner!r:.80}"
            )
        self._blank = learner.clone() if self._online else copy.deepcopy(learner)
        if self._online:
            self._blank = _seeded_river(self._blank, seed)
        elif hasattr(learner, "get_params"):
            unseeded = [
                name
                for name, value in learner.get_params().items()
                if name.rpartition("__")[2] == "random_state" and value is None
            ]
            self._blank.set_params(**dict.fromkeys(unseeded, seed % 2**32))

    def fit(self, rows: Floats, names: tuple[Any, ...] | None, label_type: Any = float) -> Any:
        rows = rows[content_order(rows)]
        model, labels = copy.deepcopy(self._blank), rows[:, -1].astype(label_type)
        if self._online:
            for x, y in zip(_dicts(rows, names), labels.tolist(), strict=True):
                model.learn_one(x, y)
        else:
            model.fit(rows[:, :-1], labels)
        return model

    def predict(self, model: Any, rows: Floats, names: tuple[Any, ...] | None) -> Floats:
        if self._online:
            return np.array([model.predict_one(x) for x in _dicts(rows, names)], float)
        return np.asarray(model.predict(rows[:, :-1].copy()), float).reshape(len(rows))

    def label_chances(self, model: Any, rows: Floats, names: tuple[Any, ...] | None) -> Floats:
        """The probability that a fit on `rows` gives to each row's own class."""
        labels = rows[:, -1].astype(int)
        if self._online:
            pairs = zip(_dicts(rows, names), labels.tolist(), strict=True)
            return np.array([model.predict_proba_one(x).get(y, 0.0) for x, y in pairs], float)
        columns = np.searchsorted(np.unique(labels), labels)
        chances = np.asarray(model.predict_proba(rows[:, :-1].copy()), float)
        return chances[np.arange(len(rows)), columns]


def _dicts(rows: Floats, names: tuple[Any, ...] | None) -> list[dict[Any, float]]:
    keys = names or range(rows.shape[1] - 1)
    return [dict(zip(keys, values, strict=True)) for values in rows[:, :-1].tolist()]


def _seeded_river(model: Any, seed: int) -> Any:
    if hasattr(model, "steps"):
        return type(model)(*((name, _seeded_river(s, seed)) for name, s in model.steps.items()))
    return model.clone({"seed": seed}) if getattr(model, "seed", 0) is None else model
