"""Isotonic regression of binary labels at one new score, by pooling adjacent violators.

A block is a run of scores with one fitted value: its count of positives over its count.
"""

import math
from typing import Any

from streamconf.kernels.jit import entry, inlined, kernel
from streamconf.kernels.leaves import count_below, count_up_to
from streamconf.kernels.views import Ints


@inlined
def _from_end(scores: Any, taken: int, sign: int) -> float:
    """The next score in from one end, signed so that it rises; inf when there is none."""
    if taken == len(scores):
        return math.inf
    return float(scores[taken] if sign > 0 else -scores[len(scores) - 1 - taken])


@kernel
def _pool_side(negatives: Any, positives: Any, score: float, sign: int, blocks: Ints) -> int:
    """Pool the scores below `score` (above, for sign -1) from the outside in; count the blocks."""
    depth = negatives_taken = positives_taken = 0
    negative, positive = _from_end(negatives, 0, sign), _from_end(positives, 0, sign)
    while min(negative, positive) < sign * score:
        value, ones, count = min(negative, positive), 0, 0
        while positive == value:
            ones, positives_taken = ones + 1, positives_taken + 1
            positive = _from_end(positives, positives_taken, sign)
        # Negatives up to the next positive would all be pooled into one block anyway.
        while negative == value or (ones == 0 and negative < min(positive, sign * score)):
            count, negatives_taken = count + 1, negatives_taken + 1
            negative = _from_end(negatives, negatives_taken, sign)
        count += ones
        while depth and _violates(blocks, depth, ones, count, sign):
            depth -= 1
            ones, count = ones + blocks[depth, 0], count + blocks[depth, 1]
        blocks[depth, 0], blocks[depth, 1] = ones, count
        depth += 1
    return depth


@inlined
def _violates(blocks: Ints, depth: int, ones: int, count: int, sign: int) -> bool:
    """Whether the innermost block of a side is out of order with the one further in."""
    return bool(sign * (blocks[depth - 1, 0] * count - ones * blocks[depth - 1, 1]) >= 0)


@kernel
def _fit(blocks: Ints, below: int, above: int, ones: int, count: int) -> float:
    while True:
        if below and _violates(blocks[0], below, ones, count, 1):
            below -= 1
            ones, count = ones + blocks[0, below, 0], count + blocks[0, below, 1]
        elif above and _violates(blocks[1], above, ones, count, -1):
            above -= 1
            ones, count = ones + blocks[1, above, 0], count + blocks[1, above, 1]
        else:
            return ones / count


@inlined
def _ties(scores: Any, score: float) -> int:
    return count_up_to(scores, len(scores), score) - count_below(scores, len(scores), score)


@entry
def venn_abers(negatives: Any, positives: Any, score: float, blocks: Ints) -> tuple[float, float]:
    """The fit at `score` if its label were 0, and if it were 1. Both lists are sorted. O(n).

    `blocks` is scratch space, with room on each side for `most_blocks`.
    """
    below = _pool_side(negatives, positives, score, 1, blocks[0])
    above = _pool_side(negatives, positives, score, -1, blocks[1])
    ones = _ties(positives, score)
    count = ones + _ties(negatives, score) + 1
    return _fit(blocks, below, above, ones, count), _fit(blocks, below, above, ones + 1, count)


def most_blocks(scores: int) -> int:
    """Blocks hold distinct fractions, and at most k + 1 of those have the denominator k."""
    return int((3 * scores) ** (2 / 3)) + 4
