"""The columns and verdicts of every task that issues intervals."""

import numpy as np

from streamconf.engine.results import NamedColumns, Verdicts
from streamconf.kernels.views import Floats
from streamconf.levels import percent


def interval_columns(
    levels: tuple[float, ...], prediction: Floats, lower: Floats, upper: Floats
) -> NamedColumns:
    columns = {"y_pred": prediction}
    for place, level in enumerate(levels):
        columns[f"lower_{percent(level)}"] = lower[:, place]
        columns[f"upper_{percent(level)}"] = upper[:, place]
    return columns


def interval_verdicts(
    levels: tuple[float, ...],
    prediction: Floats,
    lower: Floats,
    upper: Floats,
    labels: Floats,
    sides: str = "both",
) -> Verdicts:
    """Scored after Winkler (1972). An empty interval misses by its prediction's error.

    The width of a single bound is measured from the prediction.
    """
    y, empty = labels[:, None], np.isnan(lower)
    covered = (lower <= y) & (y <= upper)
    if empty.any():
        lower, upper = (np.where(empty, prediction[:, None], bound) for bound in (lower, upper))
    side = (y > upper).view(np.int8) - (y < lower).view(np.int8)
    outside = np.maximum(np.maximum(lower - y, y - upper), 0)
    centre = prediction[:, None]
    width = (centre if sides == "lower" else upper) - (centre if sides == "upper" else lower)
    penalty = (2 if sides == "both" else 1) / (1 - np.array(levels))
    return Verdicts(covered, side, width, width + outside * penalty)
