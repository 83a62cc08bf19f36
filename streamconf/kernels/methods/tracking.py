"""What the methods that move a threshold directly have in common: its start and its scale."""

import math

from numpy.typing import DTypeLike

from streamconf.kernels import ranks, state
from streamconf.kernels.jit import inlined
from streamconf.kernels.methods import split
from streamconf.kernels.views import Floats, Layout, Record


def tail_layout(**own: DTypeLike) -> Layout:
    return state.tail_layout(started=int, threshold=float, largest_score=float, **own)


@inlined
def started(heap: Floats, key: Record, ticket: Record, tail: Record) -> float:
    """The tracked threshold, which starts from the window's if that is finite, else from zero."""
    if not tail.started:
        tail.started, first = 1, split.quantile(heap, key, ticket, tail, 0.0)
        if math.isfinite(first):
            tail.threshold = first
    return float(tail.threshold)


@inlined
def score_bound(heap: Floats, key: Record, tail: Record, score: float, given: float) -> float:
    """The bound on scores that the user gave, or else the largest in the window or just seen."""
    if not math.isnan(given):
        return given
    largest = 0.0 if math.isnan(score) else abs(score)
    for sign in (-1.0, 1.0):
        largest = max(largest, ranks.threshold(heap, key.window, 0.0, sign))
    if largest > 0:  # steps must not stop when the window holds nothing but zeros
        tail.largest_score = largest
    return float(tail.largest_score)


@inlined
def scale_free_step(gradient: float, squares: float, bound: float) -> float:
    """SF-OGD's step, where `squares` sums the squared gradients up to this one."""
    return bound / math.sqrt(3.0) * gradient / math.sqrt(squares)
