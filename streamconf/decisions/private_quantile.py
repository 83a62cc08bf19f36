"""The exponential mechanism for a conformal threshold (Angelopoulos et al. 2022)."""

import math
import secrets

import numpy as np

from streamconf.kernels.views import Floats, Ints

_UNLUCKY_SHARE = 0.01  # of the misses, set aside for draws that land far too low
_random = secrets.SystemRandom()


def raised_level(size: int, edges: int, misses: float, epsilon: float) -> float:
    """The quantile to aim for, so that coverage survives the noise.

    >>> round(raised_level(size=2000, edges=100, misses=0.1, epsilon=1), 10)
    0.9128642768
    """
    unlucky = _UNLUCKY_SHARE * misses
    conformal = (size + 1) * (1 - misses) / (size * (1 - unlucky))
    return conformal + 2 * math.log(edges / unlucky) / (epsilon * size)


def penalties(counts: Ints, level: float, epsilon: float) -> Floats:
    """Minus the log of each edge's relative chance; `counts` has the scores rounded up to it."""
    up_to = np.cumsum(counts)
    costs = np.maximum((up_to - counts) / level, (up_to[-1] - up_to) / (1 - level))
    scaled: Floats = epsilon * min(level, 1 - level) * (costs - costs.min()) / 2
    return scaled


def draw_edge(counts: Ints, misses: float, epsilon: float) -> int:
    """The place of the edge to release, drawn with the operating system's randomness."""
    level = raised_level(int(counts.sum()), len(counts), misses, epsilon)
    if level >= 1:
        return len(counts) - 1
    unlikeliness = penalties(counts, level, epsilon)
    while not _survives(unlikeliness[edge := _random.randrange(len(counts))]):
        pass
    return edge


def _survives(penalty: float) -> bool:
    """True with chance exp(-penalty), in steps: a chance that rounded to 0 would break privacy."""
    while penalty > 0:
        if _random.random() >= math.exp(-min(penalty, 1)):
            return False
        penalty -= 1
    return True
