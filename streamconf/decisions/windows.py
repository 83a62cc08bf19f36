"""What the decision objects add to the shared window of scores."""

import math
from typing import Any

import numpy as np

from streamconf.calibration.issued import Interval, Status
from streamconf.kernels import window_entries
from streamconf.kernels.scores import bound_above
from streamconf.kernels.views import Floats
from streamconf.storage.score_window import ScoreWindow


class KernelWindow(ScoreWindow):
    """A window that a kernel can read, as `keys[0].window`."""

    @property
    def arrays(self) -> tuple[Floats, Any]:
        """The heap and the keys. Both grow in place, so they may be kept."""
        return self._store.heap, self._store.keys

    def plain_p_values(self, scores: Floats) -> Floats:
        """`p_values` of a column that has been checked, without the cost of checking it again."""
        ones, p_values = np.ones(len(scores)), np.empty(len(scores))
        self._call(window_entries.p_values, self._at, scores, ones, ones, p_values)
        return p_values


def interval_around(prediction: float, threshold: float) -> Interval:
    """The labels whose absolute error is at most `threshold`."""
    return Interval(
        0.0 - float(bound_above(-prediction, threshold, 1.0)),
        float(bound_above(prediction, threshold, 1.0)),
        Status.OK if threshold < math.inf else Status.WARMING_UP,
    )
