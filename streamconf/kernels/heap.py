"""Blocks of words in one flat array, for state that grows.

A kernel only ever takes fresh words from the end. Blocks that no key points at any more are
reclaimed by `Store.make_room`, which Python calls when `has_room` says no.
"""

from streamconf.kernels.jit import entry, inlined, kernel
from streamconf.kernels.views import FLOAT, WORD, Floats, Ints, Record, layout, move, record, span

HEADER = layout(used=int, size=int, largest_block=int)
HEADER_WORDS = HEADER.itemsize // WORD
BLOCK = layout(start=int, size=int)


@inlined
def reserve(largest_block: int) -> int:
    """The words that one event may take: a few blocks that double, and some first ones."""
    return 12 * largest_block + 8192


@inlined
def has_room(heap: Floats) -> bool:
    header = record(heap, 0, HEADER)
    return bool(header.used + reserve(header.largest_block) <= header.size)


@kernel
def allocate(heap: Floats, block: Record, size: int) -> None:
    """Point `block` at `size` zeros. Its old words stay readable until the event is done."""
    header = record(heap, 0, HEADER)
    if not 0 <= size <= len(heap) - header.used:
        raise MemoryError("one event took more than the heap's reserve")
    block.start, block.size = header.used, size
    header.used += size
    header.largest_block = max(header.largest_block, size)
    fresh = span(heap, block.start, size, FLOAT)
    for i in range(size):
        fresh[i] = 0.0


@kernel
def enlarge(heap: Floats, block: Record, size: int) -> None:
    """Extend `block` with zeros to `size` words: a few hundred, or at most twice its size."""
    start, kept = block.start, min(block.size, size)
    allocate(heap, block, size)
    move(heap, block.start, start, kept)


@kernel
def move_back(heap: Floats, block: Record, start: int) -> None:
    """Move the newest block onto the one of the same size that it replaced."""
    move(heap, start, block.start, block.size)
    record(heap, 0, HEADER).used -= block.size
    block.start = start


@entry
def copy_blocks(source: Floats, starts: Ints, sizes: Ints, target: Floats, at: int) -> None:
    """Lay blocks end to end from word `at`; within one array, in the order of their starts."""
    for block in range(len(starts)):
        for i in range(sizes[block]):
            target[at + i] = source[starts[block] + i]
        at += sizes[block]
