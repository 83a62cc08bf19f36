"""Turns the probabilities and labels that callers pass into cells by place, or refuses them."""

import functools
from array import array
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from streamconf.calibration.inputs import Column
from streamconf.errors import InputError
from streamconf.kernels import class_scores
from streamconf.kernels.jit import unchecked
from streamconf.kernels.views import Floats


def by_class(probabilities: Any, classes: Sequence[Any]) -> Mapping[Any, float]:
    """One event's probabilities. Those without names are of `classes`, or of 0, 1, 2..."""
    if hasattr(probabilities, "items"):
        return dict(probabilities.items())
    if np.ndim(probabilities) != 1:
        raise InputError(
            "probabilities must be a dict by class, or have one number for each class; "
            f"got {probabilities!r:.80}"
        )
    return dict(zip(_column_names(len(probabilities), classes), probabilities, strict=True))


def cells_of(probabilities: Mapping[Any, float], names: Iterable[Any]) -> "array[float]":
    """A cell for the unlisted classes, and then one for each of `names`."""
    try:
        cells = array("d", [0.0] + [probabilities.get(name, 0.0) for name in names])
        if _first_improbable()(cells) < 0:
            return cells
    except (TypeError, OverflowError):
        pass
    raise InputError(f"probabilities must be numbers from 0 to 1; got {probabilities!r:.200}")


def table_of(probabilities: Any, classes: Sequence[Any]) -> tuple[Floats, list[Any]]:
    """A row for each event, and the class of each column."""
    try:
        table = np.require(probabilities, np.float64, ["C", "W", "A", "E"])
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"probabilities must be a table of numbers: {error}") from None
    if table.ndim != 2:
        raise InputError(f"probabilities must have a column per class; its shape is {table.shape}")
    if (bad := class_scores.first_improbable(table.ravel())) >= 0:
        raise InputError(
            f"row {bad // table.shape[1]}: probabilities must be numbers from 0 to 1; "
            f"got {table.flat[bad]}"
        )
    named = hasattr(probabilities, "columns")
    names = list(probabilities.columns if named else _column_names(table.shape[1], classes))
    if len(set(names)) < len(names):
        raise InputError("probabilities has two columns for one class")
    return table, names


def labels_of(column: Column, size: int) -> list[Any]:
    if hasattr(column, "isna"):  # pandas has several missing values
        column = column.astype(object).where(column.notna(), None)
    if not hasattr(column, "__len__") or len(column) != size:
        raise InputError(f"y must have a label for each of the {size} rows of probabilities")
    return column.tolist() if hasattr(column, "tolist") else list(column)


def distinct(labels: list[Any]) -> list[Any]:
    """The classes among some labels, in the order they come."""
    try:
        return [label for label in dict.fromkeys(labels) if not is_missing(label)]
    except TypeError as error:
        raise InputError(f"y must have one class in each row: {error}") from None


def is_missing(label: Any) -> bool:
    return label is None or label != label


@functools.cache
def _first_improbable() -> Any:
    """numba takes microseconds to work out the type of an `array`."""
    return unchecked(class_scores.first_improbable, array("d"))


def _column_names(count: int, classes: Sequence[Any]) -> Sequence[Any]:
    if classes and count != len(classes):
        raise InputError(f"probabilities has {count} columns, and classes names {len(classes)}")
    return classes or range(count)
