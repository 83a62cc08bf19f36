"""Adaptive conformal inference (Gibbs and Candès 2021): split, at a level that misses steer."""

from streamconf.kernels import state
from streamconf.kernels.jit import inlined
from streamconf.kernels.methods import split
from streamconf.kernels.views import Floats, Record, layout

SETTINGS = layout(step=float)
KEY, TICKET, NOTE = split.KEY, split.TICKET, split.NOTE
TAIL = state.tail_layout(shift=float)  # of the miss rate; clipping it would void the bound

prepare, absorb = split.prepare, split.absorb


@inlined
def threshold(heap: Floats, key: Record, ticket: Record, tail: Record, note: Record) -> float:
    return split.quantile(heap, key, ticket, tail, tail.shift)


@inlined
def observe(
    heap: Floats, key: Record, ticket: Record, tail: Record, note: Record, missed: bool
) -> None:
    tail.shift -= state.method_settings(heap, SETTINGS).step * (missed - tail.miss_rate.value)


@inlined
def forget(heap: Floats, key: Record, tail: Record) -> None:
    tail.shift = 0.0
