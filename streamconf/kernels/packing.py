"""Lays a window's sorted scores out afresh: when it grows, gains weights or runs out of leaves."""

from streamconf.kernels.heap import allocate, move_back
from streamconf.kernels.jit import inlined, kernel
from streamconf.kernels.leaves import directory, leaf_at, refresh, try_insert
from streamconf.kernels.views import Floats, Record


@inlined
def _leaf_slots(capacity: int) -> int:
    """Near the square root, which balances moves in a leaf against walks in the directory."""
    slots = 64
    while slots * slots < capacity // 2:
        slots *= 2
    return min(slots, capacity)


@kernel
def pack(heap: Floats, leaves: Record, capacity: int, weighted: int) -> None:
    """Copy the scores into evenly filled leaves with room for `capacity`. O(capacity).

    Leaves are never merged. The spare ones last for a fixed share of `capacity` insertions
    whatever the scores are, so packing costs O(1) per score.
    """
    old_start, old_size, old_count = leaves.block.start, leaves.block.size, leaves.count
    old_slots, was_weighted = leaves.slots, leaves.weighted
    old_homes = directory(heap, old_start, leaves.most)[2]

    slots = _leaf_slots(capacity)
    most, fill = (
        (1, slots) if slots == capacity else (5 * capacity // (3 * slots) + 2, slots * 11 // 16)
    )
    leaf_words = 1 + slots * (1 + weighted)
    allocate(heap, leaves.block, most * (3 + leaf_words))
    leaves.slots, leaves.most, leaves.weighted, leaves.count = slots, most, weighted, 1
    start = leaves.block.start
    homes = directory(heap, start, most)[2]
    for leaf in range(most):
        homes[leaf] = 3 * most + leaf * leaf_words

    count, scores, weights = leaf_at(heap, start + homes[0], slots, weighted)
    for leaf in range(old_count):
        old = leaf_at(heap, old_start + old_homes[leaf], old_slots, was_weighted)
        old_leaf_count, old_scores, old_weights = old
        for i in range(old_leaf_count[0]):
            if count[0] == fill:
                count, scores, weights = leaf_at(heap, start + homes[leaves.count], slots, weighted)
                leaves.count += 1
            scores[count[0]] = old_scores[i]
            if weighted:
                weights[count[0]] = old_weights[i] if was_weighted else 1.0
            count[0] += 1
    refresh(heap, leaves)
    if leaves.block.size == old_size:
        move_back(heap, leaves.block, old_start)


@inlined
def insert(heap: Floats, leaves: Record, capacity: int, score: float, weight: float) -> None:
    while not try_insert(heap, leaves, score, weight):
        pack(heap, leaves, capacity, leaves.weighted)
