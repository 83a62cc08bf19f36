"""The sorted half of a window: weighted scores in short sorted leaves under one directory.

Changes cost O(log n) plus a move within one leaf. Queries add up leaf weights from the nearer
end of the scores, so a tail quantile reads only its tail. Equal scores stay in order of arrival.

    directory   tops    the largest score of each leaf, in order
                sums    the weight of each leaf
                homes   where each leaf lies; spare leaves follow those in use
    leaf        count, scores, and weights if any weight differs from 1
"""

from streamconf.kernels.heap import BLOCK
from streamconf.kernels.jit import inlined, kernel
from streamconf.kernels.views import FLOAT, INT, Floats, Record, Span, choose, layout, move, span

LEAVES = layout(
    block=BLOCK,
    weighted=int,
    slots=int,  # scores per leaf
    count=int,  # leaves in use
    most=int,  # leaves in all
    total=float,  # the weight of all scores
    churn=float,  # the weight removed since the sums were last added up afresh
)


@inlined
def count_below(values: Span, size: int, value: float) -> int:
    """How many of the sorted `values` are less than `value`; branch-free, O(log size)."""
    low = 0
    while size > 1:
        half = size >> 1
        low = choose(values[low + half - 1] < value, low + half, low)
        size -= half
    return low + (size > 0 and values[low] < value)


@inlined
def count_up_to(values: Span, size: int, value: float) -> int:
    """How many of the sorted `values` are at most `value`."""
    low = 0
    while size > 1:
        half = size >> 1
        low = choose(values[low + half - 1] <= value, low + half, low)
        size -= half
    return low + (size > 0 and values[low] <= value)


@inlined
def directory(heap: Floats, start: int, most: int) -> tuple[Span, Span, Span]:
    """Tops, sums and homes."""
    return (
        span(heap, start, most, FLOAT),
        span(heap, start + most, most, FLOAT),
        span(heap, start + 2 * most, most, INT),
    )


@inlined
def leaf_at(heap: Floats, start: int, slots: int, weighted: int) -> tuple[Span, Span, Span]:
    """Count (a span of one), scores and weights."""
    return (
        span(heap, start, 1, INT),
        span(heap, start + 1, slots, FLOAT),
        span(heap, start + 1 + slots, slots * weighted, FLOAT),
    )


@inlined
def _directory(heap: Floats, leaves: Record) -> tuple[Span, Span, Span]:
    return directory(heap, leaves.block.start, leaves.most)


@inlined
def _leaf(heap: Floats, leaves: Record, home: int) -> tuple[Span, Span, Span]:
    return leaf_at(heap, leaves.block.start + home, leaves.slots, leaves.weighted)


@inlined
def _move_scores(heap: Floats, leaves: Record, to: int, start: int, count: int) -> None:
    """Move scores with their weights; a place is a leaf's home plus a position in it."""
    first = leaves.block.start + 1
    move(heap, first + to, first + start, count)
    if leaves.weighted:
        move(heap, first + leaves.slots + to, first + leaves.slots + start, count)


@kernel
def _move_leaves(heap: Floats, leaves: Record, to: int, start: int, count: int) -> None:
    for column in range(3):
        first = leaves.block.start + column * leaves.most
        move(heap, first + to, first + start, count)


@inlined
def _add_up(values: Span, start: int, stop: int) -> float:
    """Four running sums in a fixed order: quick, and the same bits on every machine."""
    a = b = c = d = 0.0
    while start + 4 <= stop:
        a, b = a + values[start], b + values[start + 1]
        c, d = c + values[start + 2], d + values[start + 3]
        start += 4
    for i in range(start, stop):
        a += values[i]
    return (a + b) + (c + d)


@kernel
def _describe(heap: Floats, leaves: Record, leaf: int) -> None:
    """Write a leaf's line of the directory from its contents."""
    tops, sums, homes = _directory(heap, leaves)
    count, scores, weights = _leaf(heap, leaves, homes[leaf])
    tops[leaf] = scores[max(count[0] - 1, 0)]
    sums[leaf] = _add_up(weights, 0, count[0]) if leaves.weighted else count[0]


@kernel
def refresh(heap: Floats, leaves: Record) -> None:
    """Add all weights up afresh, which clears the rounding in the running sums. O(n)."""
    for leaf in range(leaves.count):
        _describe(heap, leaves, leaf)
    leaves.total = _add_up(_directory(heap, leaves)[1], 0, leaves.count)
    leaves.churn = 0.0


@kernel
def _split(heap: Floats, leaves: Record, leaf: int) -> None:
    homes = _directory(heap, leaves)[2]
    home, spare, half = homes[leaf], homes[leaves.count], leaves.slots // 2
    _move_leaves(heap, leaves, leaf + 2, leaf + 1, leaves.count - leaf - 1)
    homes[leaf + 1] = spare
    leaves.count += 1
    _move_scores(heap, leaves, spare, home + half, leaves.slots - half)
    _leaf(heap, leaves, home)[0][0] = half
    _leaf(heap, leaves, spare)[0][0] = leaves.slots - half
    _describe(heap, leaves, leaf)
    _describe(heap, leaves, leaf + 1)


@inlined
def try_insert(heap: Floats, leaves: Record, score: float, weight: float) -> bool:
    """Insert after any equal scores. False if its leaf is full and none is spare."""
    tops, sums, homes = _directory(heap, leaves)
    leaf = count_up_to(tops, leaves.count - 1, score)
    if _leaf(heap, leaves, homes[leaf])[0][0] == leaves.slots:
        if leaves.count == leaves.most:
            return False
        _split(heap, leaves, leaf)
        leaf += tops[leaf] <= score
    home = homes[leaf]
    count, scores, weights = _leaf(heap, leaves, home)
    size = count[0]
    position = count_up_to(scores, size, score)
    tops[leaf] = choose(position == size, score, tops[leaf])
    _move_scores(heap, leaves, home + position + 1, home + position, size - position)
    scores[position] = score
    if leaves.weighted:
        weights[position] = weight
    count[0] = size + 1
    sums[leaf] += weight
    leaves.total += weight
    return True


@kernel
def _find_weight(
    heap: Floats, leaves: Record, leaf: int, position: int, weight: float
) -> tuple[int, int]:
    """The next place with this weight: equal scores need not leave in the order they came."""
    homes = _directory(heap, leaves)[2]
    for later in range(leaf, leaves.count):
        count, _, weights = _leaf(heap, leaves, homes[later])
        for i in range(position if later == leaf else 0, count[0]):
            if weights[i] == weight:
                return later, i
    return leaf, position


@inlined
def remove(heap: Floats, leaves: Record, score: float, weight: float) -> None:
    """Remove the first entry with this score and weight, which must be there."""
    tops, sums, homes = _directory(heap, leaves)
    leaf = count_below(tops, leaves.count - 1, score)
    count, scores, weights = _leaf(heap, leaves, homes[leaf])
    position = count_below(scores, count[0] - 1, score)
    if leaves.weighted and weights[position] != weight:
        leaf, position = _find_weight(heap, leaves, leaf, position, weight)
        count, scores, weights = _leaf(heap, leaves, homes[leaf])
    home, size = homes[leaf], count[0] - 1
    count[0] = size
    sums[leaf] -= weight
    leaves.total -= weight
    if size > 0:
        tops[leaf] = scores[size - (position == size)]
        _move_scores(heap, leaves, home + position, home + position + 1, size - position)
    elif leaves.count > 1:
        leaves.count -= 1
        _move_leaves(heap, leaves, leaf, leaf + 1, leaves.count - leaf)
        homes[leaves.count] = home
    if leaves.weighted:
        # Rounding is relative to the weight that has passed through, not to what is left.
        leaves.churn += weight
        if leaves.churn > 16 * leaves.total:
            refresh(heap, leaves)


@inlined
def _spend(weights: Span, size: int, budget: float, from_top: bool) -> tuple[int, float]:
    """Walk in from one end to the first weight that the budget cannot pay; say what is left."""
    at, step = (size - 1, -1) if from_top else (0, 1)
    while size > 4:
        four = (weights[at] + weights[at + step]) + (
            weights[at + 2 * step] + weights[at + 3 * step]
        )
        if four > budget:
            break
        budget, at, size = budget - four, at + 4 * step, size - 4
    while size > 1 and weights[at] <= budget:
        budget, at, size = budget - weights[at], at + step, size - 1
    return at, budget


@inlined
def score_past(heap: Floats, leaves: Record, budget: float, from_top: bool) -> float:
    """The first score left after dropping at most `budget` of weight, 0 <= budget < total."""
    _, sums, homes = _directory(heap, leaves)
    leaf, budget = _spend(sums, leaves.count, budget, from_top)
    count, scores, weights = _leaf(heap, leaves, homes[leaf])
    if leaves.weighted:
        position, _ = _spend(weights, count[0], budget, from_top)
    else:
        position = count[0] - 1 - int(budget) if from_top else int(budget)
    return float(scores[position])


@kernel
def weight_above(heap: Floats, leaves: Record, score: float, or_equal: bool) -> float:
    """The weight of the scores greater than `score`, or equal to it too."""
    tops, sums, homes = _directory(heap, leaves)
    last = leaves.count - 1
    leaf = count_below(tops, last, score) if or_equal else count_up_to(tops, last, score)
    count, scores, weights = _leaf(heap, leaves, homes[leaf])
    size = count[0]
    first = count_below(scores, size, score) if or_equal else count_up_to(scores, size, score)
    within = _add_up(weights, first, size) if leaves.weighted else size - first
    return max(within + _add_up(sums, leaf + 1, leaves.count), 0.0)


@kernel
def scale_weights(heap: Floats, leaves: Record, factor: float) -> None:
    homes = _directory(heap, leaves)[2]
    for leaf in range(leaves.count):
        count, _, weights = _leaf(heap, leaves, homes[leaf])
        for i in range(count[0]):
            weights[i] = scaled_weight(weights[i], factor)
    refresh(heap, leaves)


@inlined
def scaled_weight(weight: float, factor: float) -> float:
    """Flushes to zero before subnormal numbers, on which the CPU is a hundred times slower."""
    product = weight * factor
    return product if product > 1e-290 else 0.0
