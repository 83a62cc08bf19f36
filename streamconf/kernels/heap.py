"""Blocks of words in one flat array, for state that grows.

A kernel only ever takes fresh words from the end. Blocks that no key points at any more are
reclaimed by `Store.make_room`, which Python calls when `has_room` says no.
"""

from streamconf.kernels.jit import entry, inlined, kernel
from streamconf.kernels.views import (
    FLOAT,
    WORD,
    Floats,
    Ints,
    Layout,
    Record,
    fields_of,
    layout,
    move,
    prefetch,
    record,
    span,
)

HEADER = layout(used=int, size=int, largest_block=int)
HEADER_WORDS = HEADER.itemsize // WORD
BLOCK = layout(start=int, size=int)


def blocks_of(key: Layout) -> tuple[int, ...]:
    """The words of a key's record at which it points into the heap."""
    return tuple(at // WORD for _, at, kind in fields_of(key, (BLOCK,)) if kind == BLOCK)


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
def list_blocks(keys: Floats, blocks: Ints, places: Ints, starts: Ints) -> tuple[int, int]:
    """Note each block that is not empty: its place among the words of `keys`, and its start.

    Returns their number and their words in all.
    """
    count = total = 0
    for row in range(len(keys)):
        for at in blocks:
            place = row * keys.shape[1] + at
            block = record(keys, place, BLOCK)
            if block.size:
                places[count], starts[count] = place, block.start
                count, total = count + 1, total + block.size
    return count, total


@entry
def close_gaps(heap: Floats, keys: Floats, places: Ints, at: int) -> None:
    """Slide blocks down to lie end to end from word `at`. They must come in order of start."""
    for index in range(len(places)):
        prefetch(keys, places[min(index + 8, len(places) - 1)])
        block = record(keys, places[index], BLOCK)
        if block.start != at:
            move(heap, at, block.start, block.size)
        block.start, at = at, at + block.size


@entry
def copy_blocks(source: Floats, starts: Ints, sizes: Ints, target: Floats) -> None:
    """Lay blocks end to end in another array."""
    at = 0
    for block in range(len(starts)):
        for i in range(sizes[block]):
            target[at + i] = source[starts[block] + i]
        at += sizes[block]
