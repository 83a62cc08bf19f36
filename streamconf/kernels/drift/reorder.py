"""Puts a key's errors back into the order of their predictions.

The order of arrival may depend on the errors, as when a day's labels come sorted by value, and a
detector would take that for drift. An early label waits in a binary heap until those before it
have come, or until the key has issued more predictions than such waits have lately needed.
No prediction is issued during a batch of labels, so a batch is never cut short.
"""

from streamconf.kernels.drift.records import Event
from streamconf.kernels.heap import enlarge
from streamconf.kernels.jit import inlined, kernel
from streamconf.kernels.views import Floats, Record, layout, move, record, words

HELD = layout(serial=int, time=float, score=float, since=int)

_LEAST_PATIENCE = 8  # predictions
_FADING = 1 - 1 / 512  # per label
_KEPT_SLOTS = 16


@inlined
def _start(queue: Record, place: int) -> int:
    return int(queue.block.start + place * words(HELD))


@inlined
def _held(heap: Floats, queue: Record, place: int) -> Record:
    return record(heap, _start(queue, place), HELD)


@inlined
def _size(queue: Record) -> int:
    return int(max(min(queue.size, queue.block.size // words(HELD)), 0))


@inlined
def fade(queue: Record) -> None:
    queue.patience = queue.patience * _FADING if queue.patience > 0.5 else 0.0


@inlined
def passes(queue: Record, serial: int) -> bool:
    """Whether a label may go straight to the detector, in which case it has had its turn."""
    if serial != queue.next or queue.size != 0:
        return False
    queue.next, queue.newest = serial + 1, serial
    return True


@kernel
def _remove_first(heap: Floats, queue: Record) -> None:
    queue.size = last = _size(queue) - 1
    place, serial = 0, _held(heap, queue, last).serial
    while 2 * place + 1 < last:
        child = 2 * place + 1
        child += _held(heap, queue, child + 1).serial < _held(heap, queue, child).serial
        if _held(heap, queue, child).serial >= serial:
            break
        move(heap, _start(queue, place), _start(queue, child), words(HELD))
        place = child
    move(heap, _start(queue, place), _start(queue, last), words(HELD))
    if last == 0 and queue.block.size > _KEPT_SLOTS * words(HELD):
        queue.block.size = _KEPT_SLOTS * words(HELD)


@kernel
def hold(heap: Floats, queue: Record, limit: int, issued: int, event: Event) -> None:
    """Keep a label until its turn, unless that has passed. `issued` counts the predictions."""
    serial, time, score = event
    lateness, size = queue.newest - serial, _size(queue)
    queue.newest = max(queue.newest, serial)
    if serial < queue.next:
        # In steps, so that one straggler cannot make every later gap a long stall.
        queue.patience = min(
            max(queue.patience, min(1.25 * queue.patience + 4, 2 * lateness)), limit
        )
        queue.skipped += 1
        return
    if size > 0:
        wait = min(lateness, issued - _held(heap, queue, 0).since)
        queue.patience = min(max(queue.patience, 2 * wait), limit)
    if size >= limit:
        # Which labels come first depends on their values, so none of the oldest may go through.
        queue.skipped += 1
        if serial < _held(heap, queue, 0).serial:
            return
        queue.next = _held(heap, queue, 0).serial
        _remove_first(heap, queue)
        size -= 1
    if (size + 1) * words(HELD) > queue.block.size:
        enlarge(heap, queue.block, max(2 * size, 4) * words(HELD))
    queue.size, place = size + 1, size
    while place > 0 and _held(heap, queue, (place - 1) // 2).serial > serial:
        parent = (place - 1) // 2
        move(heap, _start(queue, place), _start(queue, parent), words(HELD))
        place = parent
    held = _held(heap, queue, place)
    held.serial, held.time, held.score, held.since = serial, time, score, issued


@inlined
def is_due(heap: Floats, queue: Record, issued: int) -> bool:
    if _size(queue) == 0:
        return False
    first = _held(heap, queue, 0)
    return bool(
        first.serial <= queue.next or issued - first.since > _LEAST_PATIENCE + queue.patience
    )


@inlined
def release(heap: Floats, queue: Record) -> Event:
    """The serial, time and score of the label that is due."""
    first = _held(heap, queue, 0)
    event = first.serial, first.time, first.score
    queue.next = first.serial + 1
    _remove_first(heap, queue)
    return event
