"""A sliding window of weighted scores: a ring, oldest first, beside their sorted leaves."""

from streamconf.kernels import leaves, packing
from streamconf.kernels.heap import BLOCK, allocate
from streamconf.kernels.jit import inlined, kernel
from streamconf.kernels.views import FLOAT, Floats, Record, Span, layout, move, span

# An entry is the first `width` of these words, so a window pays only for those that it needs.
SCORE, WEIGHT, SERIAL, TIME = range(4)
ENTRY_WORDS = 4

WINDOW = layout(
    limit=int,  # the most scores that it holds
    width=int,
    size=int,
    capacity=int,  # grows towards the limit as the window fills
    head=int,
    ring=BLOCK,
    sorted=leaves.LEAVES,
)


@inlined
def open_window(window: Record, limit: int, last_word: int) -> None:
    """Set up a zeroed window whose entries keep the words up to `last_word`."""
    window.limit, window.width = limit, last_word + 1


@inlined
def _entry_start(window: Record, age_rank: int) -> int:
    slot = window.head + age_rank
    slot -= window.capacity if slot >= window.capacity else 0
    return int(window.ring.start + slot * window.width)


@inlined
def entry_at(heap: Floats, window: Record, age_rank: int) -> Span:
    """The words of an entry; rank 0 is the oldest."""
    return span(heap, _entry_start(window, age_rank), window.width, FLOAT)


@inlined
def weight_of(window: Record, entry: Span) -> float:
    return float(entry[WEIGHT]) if window.width > WEIGHT else 1.0


@kernel
def reshape(heap: Floats, window: Record, capacity: int, weighted: int) -> None:
    """Make room for `capacity` scores, and for their weights if `weighted`."""
    width = max(window.width, 1 + weighted)
    old_start, old_head = window.ring.start, window.head
    allocate(heap, window.ring, capacity * width)
    for rank in range(window.size):
        to = window.ring.start + rank * width
        move(heap, to, old_start + (old_head + rank) % window.capacity * window.width, window.width)
        if width > window.width:
            heap[to + WEIGHT] = 1.0
    window.capacity, window.width, window.head = capacity, width, 0
    packing.pack(heap, window.sorted, capacity, weighted)


@inlined
def pop(heap: Floats, window: Record) -> None:
    """Evict the oldest score."""
    oldest = entry_at(heap, window, 0)
    leaves.remove(heap, window.sorted, oldest[SCORE], weight_of(window, oldest))
    window.head = 0 if window.head + 1 == window.capacity else window.head + 1
    window.size -= 1


@inlined
def push(
    heap: Floats, window: Record, score: float, weight: float, serial: int, time: float
) -> None:
    """Add a finite score, evicting the oldest at the limit. O(log n) for times in order."""
    timed = window.width > TIME
    if window.size == window.limit:
        if timed and time < entry_at(heap, window, 0)[TIME]:
            return
        pop(heap, window)
    full = window.size == window.capacity
    weighted = window.sorted.weighted | (weight != 1.0)
    if full or weighted != window.sorted.weighted:
        grown = min(max(16, window.capacity * 3 // 2), window.limit)
        reshape(heap, window, grown if full else window.capacity, weighted)

    rank = window.size
    while timed and rank > 0 and entry_at(heap, window, rank - 1)[TIME] > time:
        move(heap, _entry_start(window, rank), _entry_start(window, rank - 1), window.width)
        rank -= 1
    entry = entry_at(heap, window, rank)
    entry[SCORE] = score
    if window.width > WEIGHT:
        entry[WEIGHT] = weight
    if window.width > SERIAL:
        entry[SERIAL] = serial
    if timed:
        entry[TIME] = time
    window.size += 1
    packing.insert(heap, window.sorted, window.capacity, score, weight)


@kernel
def expire(heap: Floats, window: Record, before_time: float) -> None:
    """Evict the scores from before a time, if the window keeps times."""
    while window.width > TIME and window.size and entry_at(heap, window, 0)[TIME] < before_time:
        pop(heap, window)


@kernel
def set_weight(heap: Floats, window: Record, age_rank: int, weight: float) -> None:
    """Change one entry's weight. O(log n) each when entries are visited oldest first."""
    if not window.sorted.weighted:
        reshape(heap, window, window.capacity, window.sorted.weighted + 1)
    entry = entry_at(heap, window, age_rank)
    leaves.remove(heap, window.sorted, entry[SCORE], entry[WEIGHT])
    entry[WEIGHT] = weight
    packing.insert(heap, window.sorted, window.capacity, entry[SCORE], weight)


@kernel
def scale_weights(heap: Floats, window: Record, factor: float) -> None:
    """Multiply every weight. O(n)."""
    if window.size == 0:
        return
    if not window.sorted.weighted:
        reshape(heap, window, window.capacity, window.sorted.weighted + 1)
    for rank in range(window.size):
        entry = entry_at(heap, window, rank)
        entry[WEIGHT] = leaves.scaled_weight(entry[WEIGHT], factor)
    leaves.scale_weights(heap, window.sorted, factor)


@kernel
def drop_before(heap: Floats, window: Record, serial: int) -> None:
    """Evict the scores of predictions numbered below `serial`; the window must keep serials."""
    kept = 0
    for rank in range(window.size):
        entry = entry_at(heap, window, rank)
        if window.width > SERIAL and entry[SERIAL] < serial:
            leaves.remove(heap, window.sorted, entry[SCORE], entry[WEIGHT])
        else:
            move(heap, _entry_start(window, kept), _entry_start(window, rank), window.width)
            kept += 1
    window.size = kept


@kernel
def effective_size(heap: Floats, window: Record) -> float:
    """Kish's effective sample size, (sum of weights)^2 / (sum of squared weights). O(n)."""
    if not window.sorted.weighted:
        return float(window.size)
    largest = total = squares = 0.0
    for rank in range(window.size):
        largest = max(largest, entry_at(heap, window, rank)[WEIGHT])
    for rank in range(window.size if largest > 0 else 0):
        weight = entry_at(heap, window, rank)[WEIGHT] / largest
        total, squares = total + weight, squares + weight * weight
    return total * total / squares if squares > 0 else 0.0
