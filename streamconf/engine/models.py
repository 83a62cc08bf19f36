"""The built-in regressors. river is imported when one is made."""

from collections.abc import Callable
from typing import Any


def encoded(model: Any) -> Any:
    """`model` behind a step that standardizes numbers and makes a feature of each category."""
    from river import compose, preprocessing

    numbers = compose.SelectType(int, float) | preprocessing.StandardScaler()
    categories = compose.SelectType(str) | preprocessing.OneHotEncoder(drop_zeros=True)
    return (numbers + categories) | model


def _linear(**options: Any) -> Any:
    from river import linear_model, preprocessing

    return encoded(preprocessing.TargetStandardScaler(linear_model.LinearRegression(**options)))


def _tree(**options: Any) -> Any:
    from river import tree

    return tree.HoeffdingTreeRegressor(**{"leaf_prediction": "mean", **options})


def _forest(seed: int, **options: Any) -> Any:
    from river import forest

    return forest.ARFRegressor(seed=seed, **{"leaf_prediction": "mean", **options})


def _mean() -> Any:
    from river import dummy, stats

    return dummy.StatisticRegressor(stats.Mean())


REGRESSORS: dict[str, Callable[..., Any]] = {
    "linear": _linear,
    "tree": _tree,
    "forest": _forest,
    "mean": _mean,
}
