"""What chance explains, and what is too small to matter.

The law is binomial, which is exact for independent misses. A sliding window or a controller with
prompt labels varies less than that. Late labels and errors that come in runs can vary more.
"""

from typing import Any

import numpy as np
from scipy import stats

from streamconf.kernels.views import Floats

CERTAINTY = 0.99


def chance_range(trials: Any, rate: float, looks: int = 1) -> tuple[Floats, Floats]:
    """The shares between which all of so many looks lie, with at least that certainty.

    >>> [float(share) for share in chance_range(1000, 0.9)]
    [0.875, 0.924]
    """
    tail = (1 - CERTAINTY) / 2 / max(looks, 1)
    distinct, places = np.unique(np.maximum(trials, 1), return_inverse=True)
    law = stats.binom(distinct, rate)
    return (law.ppf(tail) / distinct)[places], (law.isf(tail) / distinct)[places]


def tolerance(level: float) -> float:
    """A gap in overall coverage too small to matter: a point, or less at high levels."""
    return min(0.01, (1 - level) / 10)


def falls_short(covered: Any, judged: Any, level: float, looks: int) -> Any:
    """Whether parts of a stream lie below chance, and by three tolerances or more."""
    least = np.minimum(chance_range(judged, level, looks)[0], level - 3 * tolerance(level))
    return covered < least * judged - 1e-6
