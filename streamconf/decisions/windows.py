"""What the decision objects add to the shared window of scores."""

import math
from typing import Any

from streamconf.calibration.issued import Interval, Status
from streamconf.kernels.scores import bound_above
from streamconf.kernels.views import Floats
from streamconf.storage.score_window import ScoreWindow


class KernelWindow(ScoreWindow):
    """A window that a kernel can read, as `keys[0].window`."""

    @property
    def arrays(self) -> tuple[Floats, Any]:
        """The heap and the keys. Both grow in place, so they may be kept."""
        return self._store.heap, self._store.keys


def interval_around(prediction: float, threshold: float) -> Interval:
    """The labels whose absolute error is at most `threshold`."""
    return Interval(
        0.0 - float(bound_above(-prediction, threshold, 1.0)),
        float(bound_above(prediction, threshold, 1.0)),
        Status.OK if threshold < math.inf else Status.WARMING_UP,
    )
