"""Brings a key's state into the CPU's cache before it is needed. No result depends on this.

With many keys, one event would otherwise wait for memory some thirty times in a row.
"""

from typing import Any

from streamconf.kernels.heap import BLOCK
from streamconf.kernels.jit import inlined, kernel
from streamconf.kernels.plan import ISSUE
from streamconf.kernels.state import CONTEXT, POOL, TICKET, settings_of
from streamconf.kernels.views import WORD, Floats, Record, prefetch, record, words

MANY_KEYS = 64  # fewer stay in the cache by themselves

_LINE_WORDS = 8
_MOST_WORDS = 256  # of one block, from its start
_STRIDE = 3  # steps of a plan from one stage to the next


@inlined
def _fetch(array: Any, start: int, count: int) -> None:
    for word in range(start, start + count + _LINE_WORDS - 1, _LINE_WORDS):
        prefetch(array, word)


@inlined
def fetch_key(method: Any, keys: Any, row: int) -> None:
    _fetch(keys, row * words(method.KEY), words(method.KEY))


@kernel
def fetch_blocks(method: Any, heap: Floats, keys: Any, row: int, blocks: Any) -> None:
    for at in blocks:
        block = record(keys, row * words(method.KEY) + at, BLOCK)
        if block.size:
            _fetch(heap, block.start, min(block.size, _MOST_WORDS))


@inlined
def _new_key(heap: Floats, keys: Any, batch: Any, index: int) -> int:
    """The row of a step's key, or POOL if that of the step before is known to be the same."""
    plan, origins, rows, tickets = batch
    if index >= len(plan):
        return POOL
    if len(origins):
        return POOL if origins[index].key == origins[index - 1].key else int(origins[index].key)
    step = plan[index]
    if step.action == ISSUE:
        return int(rows[step.row])
    if step.slot == plan[index - 1].slot:
        return POOL
    # The ticket may be still to come, and its slot hold anything.
    row = record(tickets, step.slot * settings_of(heap).ticket_words, TICKET).row
    return int(row) if POOL < row < len(keys) else POOL


@inlined
def fetch_cells(step: Record, columns: Any, results: Any) -> None:
    """What a step reads and writes of its batch, which a regrouped plan visits in no order."""
    (rows, predictions, labels, context), (bounds, shown) = columns, results
    if step.action == ISSUE:
        prefetch(rows, step.row)
        prefetch(predictions, step.row)
        prefetch(context, step.row * words(CONTEXT))
    else:
        prefetch(labels, step.row)
    _, outs, levels = bounds.shape
    prefetch(bounds, step.out * levels)
    prefetch(bounds, (outs + step.out) * levels)
    prefetch(shown, step.out * (shown.itemsize // WORD))


@inlined
def prepare(method: Any, heap: Floats, keys: Any, blocks: Any, batch: Any, index: int) -> None:
    """Before step `index` of a plan. A ticket leads to its key, and the key to its blocks."""
    plan, tickets, size = batch[0], batch[3], settings_of(heap).ticket_words
    slot = plan[min(index + 3 * _STRIDE, len(plan) - 1)].slot
    if slot >= 0:
        _fetch(tickets, slot * size, size)
    later = _new_key(heap, keys, batch, index + 2 * _STRIDE)
    if later != POOL:
        fetch_key(method, keys, later)
    sooner = _new_key(heap, keys, batch, index + _STRIDE)
    if sooner != POOL:
        fetch_blocks(method, heap, keys, sooner, blocks)
