"""Finds the events of a batch that must be refused, before any state moves."""

import numpy as np
from numpy.typing import NDArray

from streamconf.calibration.keys import MAX_HORIZON
from streamconf.engine.events import Events
from streamconf.engine.learner import feature_fault
from streamconf.engine.tasks.base import Task


def screen(
    events: Events, task: Task, has_learner: bool
) -> tuple[dict[int, str], NDArray[np.bool_]]:
    """The reasons by row, and which predictions are to be made from features."""
    refusals: dict[int, str] = {}

    def refuse(rows: NDArray[np.bool_], reason: str) -> None:
        refusals.update(dict.fromkeys(np.flatnonzero(rows).tolist(), reason))

    unpredicted = ~events.is_label & _lacks_prediction(events, task)
    if events.features is None or not (has_learner or task.needs.prediction is None):
        wanted = task.needs.prediction or "features"
        other = ", or features" if has_learner else ""
        hint = "; features need a [learner] in the config" if events.features is not None else ""
        refuse(unpredicted, f"a prediction needs {wanted}{other}{hint}")
    else:
        for row in np.flatnonzero(unpredicted).tolist():
            if fault := feature_fault(events.features[row]):
                refusals[row] = fault
    refuse(np.isinf(events.time), "time must be finite")
    if events.horizon is not None:
        strange = ~events.is_label & ((events.horizon < 0) | (events.horizon > MAX_HORIZON))
        refuse(strange, f"horizon must be a whole number from 0 to {MAX_HORIZON:,}")
    if task.needs.label is None:
        refuse(events.is_label, "this task takes no labels")
    return task.refusals(events, unpredicted) | refusals, unpredicted


def _lacks_prediction(events: Events, task: Task) -> NDArray[np.bool_]:
    if task.needs.prediction in ("y_pred", "score"):
        return np.isnan(events.value)
    if task.needs.prediction is None or events.payload is None:
        return np.ones(len(events), np.bool_)
    return np.array([item is None for item in events.payload], np.bool_)
