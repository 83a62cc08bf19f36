"""The repeated DKW test (Gazin et al. 2023): batches of scores against one frozen reference.

A look tests the scores and their sizes, in both directions. Four tests whose levels add up to
d give a mean run of at least 1 / (2d) looks, which puts the evidence on the scale of the run
length. The block holds the sorted reference and batch of the scores, and then of their sizes.
"""

import math

from streamconf.kernels.drift import bag
from streamconf.kernels.drift.records import BIASED_HIGH, BIASED_LOW, GROWING, SHRINKING
from streamconf.kernels.heap import enlarge
from streamconf.kernels.jit import inlined, kernel
from streamconf.kernels.leaves import count_below, count_up_to
from streamconf.kernels.views import FLOAT, Floats, Record, span

REFERENCE, BATCH = 200, 100
_BOTH = REFERENCE + BATCH
BLOCK_WORDS = 2 * _BOTH


@inlined
def bound_terms(n: int, m: int) -> tuple[float, float]:
    """Tau and c in the bound (1 + c x) exp(-2 tau x^2) on the chance of a gap above x."""
    tau = n * m / (n + m)
    return tau, 2 * math.sqrt(2 * math.pi) * tau / math.sqrt(n + m)


@kernel
def _gaps(heap: Floats, start: int) -> tuple[float, float]:
    """How far the batch lies above the reference, and how far below. Ties count for neither."""
    batch = span(heap, start + REFERENCE, BATCH, FLOAT)
    above = below = 0.0
    for rank in range(REFERENCE):
        expected, edge = (rank + 1) / (REFERENCE + 1), heap[start + rank]
        above = max(above, expected - count_up_to(batch, BATCH, edge) / BATCH)
        below = max(below, count_below(batch, BATCH, edge) / BATCH - expected)
    return above, below


@kernel
def _look(heap: Floats, monitor: Record) -> None:
    higher, lower = _gaps(heap, monitor.block.start)
    larger, smaller = _gaps(heap, monitor.block.start + _BOTH)
    gap = max(higher, lower, larger, smaller)
    if gap in (higher, lower):
        monitor.suspect.direction = BIASED_HIGH if gap == higher else BIASED_LOW
    else:
        monitor.suspect.direction = GROWING if gap == larger else SHRINKING
    tau, c = bound_terms(REFERENCE, BATCH)
    monitor.evidence = BATCH / (8 * (1 + c * gap) * math.exp(-2 * tau * gap * gap))


@kernel
def _insert(heap: Floats, start: int, size: int, score: float) -> None:
    bag.replace(heap, start, size, count_below(span(heap, start, size, FLOAT), size, score), score)


@inlined
def weigh(
    heap: Floats, monitor: Record, tuning: Record, seed: int, serial: int, time: float, score: float
) -> None:
    if monitor.block.size < BLOCK_WORDS:
        enlarge(heap, monitor.block, BLOCK_WORDS)
    size = max(min(monitor.size, _BOTH - 1), 0)
    if size == 0:
        monitor.evidence = 0.0
    if size == REFERENCE:
        monitor.suspect.serial, monitor.suspect.time = serial, time
    part = REFERENCE if size >= REFERENCE else 0
    _insert(heap, monitor.block.start + part, size - part, score)
    _insert(heap, monitor.block.start + _BOTH + part, size - part, abs(score))
    monitor.size = size + 1
    if monitor.size == _BOTH:
        _look(heap, monitor)
        monitor.size = REFERENCE
