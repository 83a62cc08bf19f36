"""How many points must be at least as strange as a label for each level to accept it."""

import functools

import numpy as np
from numpy.typing import NDArray

from streamconf.kernels.ranks import MISS_RATE
from streamconf.kernels.refit.spans import TALLY, write_quorums
from streamconf.levels import miss_rate, rate_fields


@functools.lru_cache(maxsize=256)
def miss_rates(levels: tuple[float, ...], halved: bool = False) -> NDArray[np.void]:
    return np.array([rate_fields(miss_rate(level) / (1 + halved)) for level in levels], MISS_RATE)


@functools.lru_cache(maxsize=4096)
def quorums(
    levels: tuple[float, ...], scores: int, splits: int = 1, halved: bool = False
) -> tuple[int, ...]:
    """0 where there are too few scores to refuse any label.

    >>> quorums((0.8, 0.9, 0.99), 24)
    (5, 2, 0)
    """
    out = np.empty(len(levels), np.int64)
    write_quorums(np.zeros(1, TALLY), miss_rates(levels, halved), scores, splits, out)
    return tuple(out.tolist())
