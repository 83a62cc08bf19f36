"""The built-in classifiers, all for any number of classes. river is imported when one is made."""

from collections.abc import Callable
from typing import Any

from streamconf.engine.models import encoded


def _linear(**options: Any) -> Any:
    from river import linear_model

    return encoded(linear_model.SoftmaxRegression(**options))


def _tree(**options: Any) -> Any:
    from river import tree

    return tree.HoeffdingTreeClassifier(**options)


def _forest(seed: int, **options: Any) -> Any:
    from river import forest

    return forest.ARFClassifier(seed=seed, **options)


def _prior() -> Any:
    from river import dummy

    return dummy.PriorClassifier()


CLASSIFIERS: dict[str, Callable[..., Any]] = {
    "linear": _linear,
    "tree": _tree,
    "forest": _forest,
    "prior": _prior,
}
