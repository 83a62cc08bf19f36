"""Thresholds from the scores of points near a query. Here a point's last number is its score."""

import math
from typing import Any

from streamconf.kernels.chance import uniform
from streamconf.kernels.jit import entry, inlined, kernel
from streamconf.kernels.refit.spans import budget
from streamconf.kernels.views import Floats, Ints

LOWER, TOTAL = range(2)  # a point's sums of closeness: to points with a lower score, and to all

_GRAIN = 2.0**-32  # closeness is a multiple of this, so sums stay exact as points come and go


@inlined
def _distance(point: Floats, other: Floats, bandwidths: Floats) -> float:
    """Minus the log of the Gaussian kernel."""
    total = 0.0
    for k in range(len(bandwidths)):
        total += ((point[k] - other[k]) / bandwidths[k]) ** 2
    return total / 2


@inlined
def _closeness(point: Floats, other: Floats, bandwidths: Floats) -> float:
    return math.floor(math.exp(-_distance(point, other, bandwidths)) / _GRAIN) * _GRAIN


@entry
def learn(sums: Floats, bandwidths: Floats, points: Floats, slot: int, evicted: Floats) -> None:
    """`points[slot]` is new, and replaces `evicted` unless that is empty. O(nd)."""
    new, lower, total = points[slot], 0.0, 0.0
    for i in range(len(points)):
        near = _closeness(points[i], new, bandwidths)
        lower, total = lower + near * (points[i, -1] < new[-1]), total + near
        sums[i, LOWER] += near * (new[-1] < points[i, -1])
        sums[i, TOTAL] += near
        if len(evicted):
            near = _closeness(points[i], evicted, bandwidths)
            sums[i, LOWER] -= near * (evicted[-1] < points[i, -1])
            sums[i, TOTAL] -= near
    sums[slot, LOWER], sums[slot, TOTAL] = lower, total


@entry
def thresholds(
    sums: Floats,
    bandwidths: Floats,
    points: Floats,
    query: Floats,
    quorums: Ints,
    out: Floats,
    work: Floats,
) -> None:
    """The least upper bound of the scores that each level accepts (Guan 2023). O(n(d + log n)).

    `work` is five rows of n numbers.
    """
    scores, near, rank_if_above, rank_if_below = work[0], work[1], work[2], work[3]
    total = 1.0
    for i in range(len(points)):
        scores[i], near[i] = points[i, -1], _closeness(points[i], query, bandwidths)
        rank_if_above[i] = (sums[i, LOWER] + near[i]) / (sums[i, TOTAL] + near[i])
        rank_if_below[i] = sums[i, LOWER] / (sums[i, TOTAL] + near[i])
        total += near[i]
    for level in range(len(out)):
        out[level] = _greatest(_is_ordinary, (work, total, quorums[level]), scores, work[4])


@entry
def random_thresholds(
    tally: Any,
    rates: Any,
    bandwidths: Floats,
    points: Floats,
    query: Floats,
    draw: tuple[int, int, bool],
    out: Floats,
    work: Floats,
) -> None:
    """Weighted thresholds around a centre drawn near the query (Hore & Barber 2025).

    `draw` is the seed, the number of this prediction and whether to smooth. Overwrites `query`.
    """
    seed, number, smoothed = draw
    counter, own_distance = number * (2 * len(bandwidths) + 1), 0.0
    for k in range(len(bandwidths)):
        radius = math.sqrt(-2 * math.log(uniform(seed, counter + 2 * k + 1)))
        normal = radius * math.cos(2 * math.pi * uniform(seed, counter + 2 * k + 2))
        query[k] += normal * bandwidths[k]
        own_distance += normal * normal / 2
    scores, weights, total = work[0], work[1], 0.0
    for i in range(len(points)):  # relative to the query's own weight, which is then 1
        weights[i] = math.exp(own_distance - _distance(points[i], query, bandwidths))
        scores[i], total = points[i, -1], total + weights[i]
    uncounted = uniform(seed, counter) if smoothed else 0.0
    for level in range(len(out)):
        spare = budget(tally[0], rates[level], total, 1.0, True) + uncounted
        out[level] = _greatest(_outweighs, (work, spare), scores, work[4])


@kernel
def _is_ordinary(bound: float, given: Any) -> bool:
    """Whether enough points rank, among their neighbours, as high as a score just below `bound`."""
    work, total, quorum = given
    scores, near, rank_if_above, rank_if_below = work[0], work[1], work[2], work[3]
    lower, count = 0.0, 0
    for i in range(len(scores)):
        lower += near[i] * (scores[i] < bound)
    rank = lower / total
    for i in range(len(scores)):
        count += (rank_if_below[i] >= rank) | (scores[i] >= bound) & (rank_if_above[i] >= rank)
    return bool(count >= quorum)


@kernel
def _outweighs(bound: float, given: Any) -> bool:
    work, spare = given
    scores, weights, beyond = work[0], work[1], 0.0
    for i in range(len(scores)):
        beyond += weights[i] * (scores[i] >= bound)
    return bool(beyond > spare)


@inlined
def _greatest(holds: Any, given: Any, scores: Floats, left: Floats) -> float:
    """The greatest of the scores and infinity at which a falling condition holds; else -inf."""
    if holds(math.inf, given):
        return math.inf
    best, size = -math.inf, len(scores)
    for i in range(size):
        left[i] = scores[i]
    while size:
        pivot = left[int(uniform(0, size) * size)]
        sign = 1.0 if holds(pivot, given) else -1.0
        best, kept = pivot if sign > 0 else best, 0
        for i in range(size):
            left[kept] = score = left[i]
            kept += sign * score > sign * pivot
        size = kept
    return best
