"""Coverage and width so far, overall and by series."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamconf.engine.results import Outcomes
from streamconf.kernels.tally import TOTALS, add_outcomes
from streamconf.storage.arrays import grown


class Tally:
    """Adds up one engine's outcomes in TOTALS records. It is no part of a snapshot."""

    def __init__(self, levels: int) -> None:
        self.overall: NDArray[np.void] = np.zeros(levels, TOTALS)
        self.by_series: NDArray[np.void] = np.zeros((0, levels), TOTALS)  # may have spare rows

    def add(self, outcomes: Outcomes) -> None:
        if len(outcomes) == 0:
            return
        self.by_series = grown(self.by_series, int(outcomes.series.max()) + 1)
        columns: Any = map(np.ascontiguousarray, (outcomes.series, *outcomes.verdicts))
        add_outcomes(self.by_series, self.overall, *columns)
