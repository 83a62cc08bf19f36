"""The jobs that replay and the Kafka worker are given: a config, and events to match."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.streams import CLASSES, FEATURES, RANDOM, classified, linear, outlier_scores

_FEATURES = f"features = {list(FEATURES)}"


class Task(NamedTuple):
    config: str  # TOML, with {window} in it
    columns: Callable[[int], dict[str, np.ndarray]]  # named as in a file
    windows: tuple[int, int] = 1000, 100_000
    labelled: bool = True
    slow: bool = False  # whether Python runs for each event


def predictions(count):
    y_pred = RANDOM.uniform(0, 100, count).round(4)
    return {"y_pred": y_pred, "y": (y_pred + RANDOM.laplace(size=count)).round(4)}


def features(count):
    table, y = linear(count)
    return dict(zip(FEATURES, table.T.round(4), strict=True)) | {"y": y.round(4)}


def predictions_and_features(count):
    return features(count) | {"y_pred": RANDOM.normal(size=count).round(4)}


def probabilities(count):
    table, labels = classified(count)
    columns = {f"p_{label}": table[:, label].round(4) for label in CLASSES}
    return columns | {"y": labels}


def regression(method, score=None):
    config = f'[calibration]\nwindow = {{window}}\nmethod = "{method}"\n'
    return Task(config + (f'score = "{score}"' if score else ""), predictions)


def _config(task, *lines):
    return "\n".join([f'task = "{task}"', "[calibration]", "window = {window}", *lines])


SPLIT, AUTO = regression("split", "signed"), regression("auto")
LEARNER = Task(
    _config("regression", "[learner]", 'model = "river.linear_model:LinearRegression"', _FEATURES),
    features,
    slow=True,
)
OTHERS = {
    "Sets, auto": Task(_config("classification"), probabilities),
    "Outliers, LOND": Task(
        'task = "outliers"\n[outliers]\nreference_size = {window}',
        lambda count: {"score": outlier_scores(count).round(4)},
        labelled=False,
    ),
    "Ridge, full": Task(_config("refit", "[refit]", _FEATURES), features, (100, 1000), slow=True),
    "localized": Task(
        _config("localized", "[localized]", "bandwidth = 3", _FEATURES),
        predictions_and_features,
        (100, 1000),
        slow=True,
    ),
}
