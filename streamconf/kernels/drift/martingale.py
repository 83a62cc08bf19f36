"""Conformal test martingales (Vovk et al. 2003; Vovk 2021), as CUSUM or Shiryaev-Roberts.

Each score is ranked in a bag, from which one score then leaves at random, the newcomer included.
For exchangeable scores the smoothed ranks are therefore independent and uniform, and a bet on
them whose payouts average 1 is fair. The block holds the bets and then the bag.
"""

import itertools
import math
from statistics import NormalDist

import numpy as np

from streamconf.kernels import chance
from streamconf.kernels.drift import bag
from streamconf.kernels.drift.records import BIASED_HIGH, BIASED_LOW, GROWING, SHRINKING
from streamconf.kernels.heap import enlarge
from streamconf.kernels.jit import inlined, kernel
from streamconf.kernels.leaves import count_below, count_up_to
from streamconf.kernels.views import (
    FLOAT,
    WORD,
    Floats,
    Record,
    choose,
    layout,
    record,
    span,
    words,
)

BAG_SIZE = 255
_BINS = BAG_SIZE + 1
_HEDGE = 0.05  # the share of a stake that is held back, so that one outlier cannot ruin a bet
_RICHEST = 1e300

# Each bet is the best one against this change of a standard normal, and fair for any scores.
_CHANGES = (
    (GROWING, NormalDist(0, 2.5)),
    (GROWING, NormalDist(0, 1.5)),
    (SHRINKING, NormalDist(0, 0.25)),
    (SHRINKING, NormalDist(0, 0.6)),
    (BIASED_HIGH, NormalDist(2, 1)),
    (BIASED_HIGH, NormalDist(0.7, 1)),
    (BIASED_LOW, NormalDist(-2, 1)),
    (BIASED_LOW, NormalDist(-0.7, 1)),
)
_COUNT = len(_CHANGES)


def _payouts(change: NormalDist) -> list[float]:
    edges = [change.cdf(NormalDist().inv_cdf(k / _BINS)) for k in range(1, _BINS)]
    shares = (high - low for low, high in itertools.pairwise([0, *edges, 1]))
    # Rounded, so that the last bits of a platform's erf cannot matter; down, to stay fair.
    return [math.floor(2**20 * (_HEDGE + (1 - _HEDGE) * _BINS * s)) / 2**20 for s in shares]


PAYOUTS = np.array([_payouts(change) for _, change in _CHANGES]).T.copy()
_DIRECTIONS = np.array([direction for direction, _ in _CHANGES])

BET = layout(
    cusum=float,
    roberts=float,
    since_serial=int,  # where the CUSUM last started again from 1
    since_time=float,
)
_BAG_AT = _COUNT * BET.itemsize // WORD
BLOCK_WORDS = _BAG_AT + BAG_SIZE


@inlined
def _bet(heap: Floats, monitor: Record, index: int) -> Record:
    return record(heap, monitor.block.start + index * words(BET), BET)


@inlined
def smoothed_rank(
    heap: Floats, start: int, size: int, limit: int, score: float, draws: tuple[float, float]
) -> float:
    """The score's place in the bag, from 0 to 1. Then it joins, and one leaves if it is full."""
    tie_share, eviction = draws
    scores = span(heap, start, size, FLOAT)
    below = up_to = count_below(scores, size, score)
    if below < size and scores[below] == score:
        up_to = count_up_to(scores, size, score)
    leaving = int(eviction * (size + 1)) if size == limit else size
    if leaving < limit:
        bag.replace(heap, start, leaving, below, score)
    return (below + tie_share * (up_to - below + 1)) / (size + 1)


@kernel
def _name_suspect(heap: Floats, monitor: Record) -> None:
    best = 0
    for index in range(_COUNT):
        if _bet(heap, monitor, index).cusum > _bet(heap, monitor, best).cusum:
            best = index
    bet, suspect = _bet(heap, monitor, best), monitor.suspect
    suspect.serial, suspect.time = bet.since_serial, bet.since_time
    suspect.direction = _DIRECTIONS[best]


@inlined
def weigh(
    heap: Floats, monitor: Record, tuning: Record, seed: int, serial: int, time: float, score: float
) -> None:
    size = max(min(monitor.size, BAG_SIZE, monitor.block.size - _BAG_AT), 0)
    if size < BAG_SIZE and monitor.block.size <= _BAG_AT + size:
        enlarge(heap, monitor.block, _BAG_AT + min(max(16, size * 3 // 2), BAG_SIZE))
    draws = chance.uniform(seed, 2 * monitor.seen), chance.uniform(seed, 2 * monitor.seen + 1)
    rank = smoothed_rank(heap, monitor.block.start + _BAG_AT, size, BAG_SIZE, score, draws)
    monitor.size = min(size + 1, BAG_SIZE)

    place, cusums, roberts = min(int(rank * _BINS), _BINS - 1), 0.0, 0.0
    for index in range(_COUNT):
        bet, payout = _bet(heap, monitor, index), PAYOUTS[place, index]
        if size == 0:
            bet.cusum = bet.roberts = 0.0
        afresh = bet.cusum <= 1
        bet.since_serial = choose(afresh, serial, bet.since_serial)
        bet.since_time = choose(afresh, time, bet.since_time)
        bet.cusum = min(max(bet.cusum, 1.0) * payout, _RICHEST)
        bet.roberts = min((bet.roberts + 1) * payout, _RICHEST)
        cusums, roberts = cusums + bet.cusum, roberts + bet.roberts
    monitor.evidence = (cusums if tuning.cusum else roberts) / _COUNT
    if monitor.evidence >= tuning.run_length:
        _name_suspect(heap, monitor)
