"""Turns the probabilities and labels that callers pass into tables, or refuses them."""

from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamconf.calibration.inputs import Column
from streamconf.errors import InputError
from streamconf.kernels import class_scores
from streamconf.kernels.views import Floats
from streamconf.validation import as_list, floats


def by_class(probabilities: Any, classes: Sequence[Any]) -> dict[Any, float]:
    """One event's probabilities. Those without names are of `classes`, or of 0, 1, 2..."""
    if hasattr(probabilities, "items"):
        return dict(probabilities.items())
    row = probabilities.tolist() if isinstance(probabilities, np.ndarray) else probabilities
    if isinstance(row, str | bytes | set) or not hasattr(row, "__len__"):
        raise InputError(
            "probabilities must be a dict by class, or have one number for each class; "
            f"got {probabilities!r:.80}"
        )
    return dict(zip(_column_names(len(row), classes), row, strict=True))


def improbable(probabilities: Any) -> InputError:
    return InputError(f"probabilities must be numbers from 0 to 1; got {probabilities!r:.200}")


def are_probabilities(values: list[Any]) -> bool:
    try:
        return class_scores.first_improbable(np.frombuffer(array("d", values))) < 0
    except (TypeError, ValueError, OverflowError):
        return False


def table_of(probabilities: Any, classes: Sequence[Any]) -> tuple[Floats, list[Any]]:
    """A row for each event, and the class of each column."""
    table = floats("probabilities", probabilities)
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
    if getattr(column, "ndim", 1) == 0 or not hasattr(column, "__len__") or len(column) != size:
        raise InputError(f"y must have a label for each of the {size} rows of probabilities")
    return as_list(column)


def distinct(labels: list[Any]) -> list[Any]:
    """The classes among some labels, in the order they come."""
    try:
        return [label for label in dict.fromkeys(labels) if not is_missing(label)]
    except TypeError as error:
        raise InputError(f"y must have one class in each row: {error}") from None


def is_missing(label: Any) -> bool:
    return label is None or label != label


def _column_names(count: int, classes: Sequence[Any]) -> Sequence[Any]:
    if classes and count != len(classes):
        raise InputError(f"probabilities has {count} columns, and classes names {len(classes)}")
    return classes or range(count)
