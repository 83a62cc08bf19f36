"""A short, flat, sorted run of scores in the heap, from word `start`."""

from streamconf.kernels.jit import inlined
from streamconf.kernels.views import Floats, choose, move


@inlined
def replace(heap: Floats, start: int, leaving: int, rank: int, score: float) -> None:
    """Put in a score that has `rank` others below it, and take out the one at `leaving`.

    To take none out, give the bag's size as `leaving`.
    """
    down = leaving < rank
    low, high = choose(down, leaving, rank), choose(down, rank - 1, leaving)
    move(heap, start + low + (not down), start + low + down, high - low)
    heap[start + choose(down, high, low)] = score
