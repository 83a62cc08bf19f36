"""The calls from Python into a window, which lies in a table of keys at word `at`."""

import math
from typing import Any

from streamconf.kernels import ranks, window
from streamconf.kernels.heap import has_room
from streamconf.kernels.jit import entry
from streamconf.kernels.views import Floats, Ints, record
from streamconf.kernels.window import SCORE, SERIAL, TIME, WEIGHT, WINDOW


@entry
def push(heap: Floats, keys: Floats, at: int, score: float, weight: float) -> bool:
    """False, with nothing done, if the heap needs room."""
    if not has_room(heap):
        return False
    window.push(heap, record(keys, at, WINDOW), score, weight, 0, 0.0)
    return True


@entry
def extend(heap: Floats, keys: Floats, at: int, scores: Floats, weights: Floats, start: int) -> int:
    """Push scores from `start` until the heap needs room, and return where to go on."""
    for i in range(start, len(scores)):
        if not has_room(heap):
            return i
        window.push(heap, record(keys, at, WINDOW), scores[i], weights[i], 0, 0.0)
    return len(scores)


@entry
def set_weights(heap: Floats, keys: Floats, at: int, weights: Floats) -> None:
    target = record(keys, at, WINDOW)
    for rank in range(min(target.size, len(weights))):
        window.set_weight(heap, target, rank, weights[rank])


@entry
def threshold(heap: Floats, keys: Floats, at: int, rate: Any, sign: float, weight: float) -> float:
    source = record(keys, at, WINDOW)
    return ranks.threshold(heap, source, ranks.tail_budget(source, rate[0], 0.0, weight), sign)


@entry
def p_value(
    heap: Floats, keys: Floats, at: int, score: float, sign: float, weight: float, tie_share: float
) -> float:
    return ranks.p_value(heap, record(keys, at, WINDOW), score, sign, weight, tie_share)


@entry
def p_values(
    heap: Floats,
    keys: Floats,
    at: int,
    scores: Floats,
    weights: Floats,
    shares: Floats,
    out: Floats,
) -> None:
    source = record(keys, at, WINDOW)
    for i in range(len(out)):
        out[i] = ranks.p_value(heap, source, scores[i], 1.0, weights[i], shares[i])


@entry
def effective_sizes(heap: Floats, keys: Floats, places: Ints, out: Floats) -> None:
    for i in range(len(places)):
        out[i] = window.effective_size(heap, record(keys, places[i], WINDOW))


@entry
def read_entries(heap: Floats, keys: Floats, places: Ints, out: Floats) -> None:
    """Write the entries of several windows end to end, each oldest first."""
    size = 0
    for at in places:
        source = record(keys, at, WINDOW)
        for rank in range(source.size):
            words = window.entry_at(heap, source, rank)
            for i in range(source.width):
                out[size + i] = words[i]
            size += source.width


@entry
def write_entries(
    heap: Floats, keys: Floats, places: Ints, sizes: Ints, entries: Floats, start: int, read: int
) -> tuple[int, int]:
    """Fill empty windows from what `read_entries` wrote, from window `start` and word `read`.

    Stops when the heap needs room, and returns where to go on; -1 for an impossible entry.
    """
    for index in range(start, len(places)):
        if not has_room(heap):
            return index, read
        target = record(keys, places[index], WINDOW)
        width = target.width
        if sizes[index] > 0:
            window.reshape(heap, target, sizes[index], target.sorted.weighted)
        for _ in range(sizes[index]):
            score = entries[read + SCORE]
            weight = entries[read + WEIGHT] if width > WEIGHT else 1.0
            serial = entries[read + SERIAL] if width > SERIAL else 0.0
            time = entries[read + TIME] if width > TIME else 0.0
            if math.isnan(score) or not (0 <= weight < math.inf and 0 <= serial < 2.0**62):
                return -1, read
            window.push(heap, target, score, weight, int(serial), time)
            read += width
    return len(places), read
