"""A short, flat, sorted run of scores in the heap, from word `start`."""

from streamconf.kernels.heap import allocate
from streamconf.kernels.jit import inlined, kernel
from streamconf.kernels.views import Floats, Record, choose, move


@kernel
def grow(heap: Floats, block: Record, size: int) -> None:
    """Extend a small block with zeros."""
    start, kept = block.start, block.size
    allocate(heap, block, size)
    move(heap, block.start, start, kept)


@inlined
def replace(heap: Floats, start: int, leaving: int, rank: int, score: float) -> None:
    """Put in a score that has `rank` others below it, and take out the one at `leaving`.

    To take none out, give the bag's size as `leaving`.
    """
    down = leaving < rank
    low, high = choose(down, leaving, rank), choose(down, rank - 1, leaving)
    move(heap, start + low + (not down), start + low + down, high - low)
    heap[start + choose(down, high, low)] = score
