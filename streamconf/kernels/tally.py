"""Adds outcomes up by series and level."""

import math
from typing import Any

from streamconf.kernels.jit import entry
from streamconf.kernels.views import Floats, Ints, layout

RECENT_LABELS = 200

TOTALS = layout(
    judged=int,
    covered=int,
    above=int,
    below=int,
    unbounded=int,
    size=float,  # this sum and the next leave out unbounded intervals
    score=float,
    recent_coverage=float,  # a moving average over about RECENT_LABELS
)


@entry
def add_outcomes(
    by_series: Any, overall: Any, series: Ints, covered: Any, side: Any, size: Floats, score: Floats
) -> None:
    for row in range(len(series)):
        for level in range(len(overall)):
            for totals in (by_series[series[row], level], overall[level]):
                totals.judged += 1
                totals.covered += covered[row, level]
                totals.above += side[row, level] > 0
                totals.below += side[row, level] < 0
                change = covered[row, level] - totals.recent_coverage
                totals.recent_coverage += change / min(totals.judged, RECENT_LABELS)
                if math.isinf(size[row, level]):
                    totals.unbounded += 1
                else:
                    totals.size += size[row, level]
                    totals.score += score[row, level]
