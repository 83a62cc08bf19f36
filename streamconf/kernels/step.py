"""The two steps of a calibrator, `issue` and `learn`, behind every interface.

`method` is a module of `kernels.methods`, which numba resolves at compile time. A ticket lies in
`tickets` from word `at`.
"""

import math
from typing import Any

from streamconf.kernels import ranks, scores, state, window
from streamconf.kernels.heap import allocate
from streamconf.kernels.jit import inlined, kernel
from streamconf.kernels.state import EMPTY, OK, POOL, POOLED, WARMING_UP, settings_of
from streamconf.kernels.views import INT, Floats, Record, move, record, span, words

_LONGEST_EPOCH = 300.0  # weights are rescaled at exp(300), far short of overflow


@inlined
def tail_of(method: Any, heap: Floats, key: Record, index: int) -> Record:
    return record(heap, key.tails.start + index * words(method.TAIL), method.TAIL)


@inlined
def note_of(method: Any, tickets: Floats, at: int, index: int) -> Record:
    return record(tickets, at + words(method.TICKET) + index * words(method.NOTE), method.NOTE)


@inlined
def interval_of(settings: Record, tickets: Floats, at: int, level: int) -> Record:
    from_end = (settings.levels - level) * words(state.INTERVAL)
    return record(tickets, at + settings.ticket_words - from_end, state.INTERVAL)


@inlined
def judged_bit(heap: Floats, number: int) -> tuple[Any, int]:
    """The word, as a span of one, and the bit in it that say whether a prediction was judged."""
    bit = number & (state.JUDGED_BITS - 1)
    return span(heap, state.JUDGED_AT + (bit >> 6), 1, INT), 1 << (bit & 63)


@kernel
def _open_key(method: Any, heap: Floats, key: Record) -> None:
    settings = settings_of(heap)
    allocate(heap, key.tails, settings.levels * settings.tails_per_level * words(method.TAIL))
    move(heap, key.tails.start, state.FIRST_TAILS_AT, key.tails.size)
    window.open_window(key.window, settings.window, settings.last_entry_word)


@inlined
def _given_weight(ticket: Record) -> float:
    return 1.0 if math.isnan(ticket.given.weight) else float(ticket.given.weight)


@inlined
def window_weight(key: Record, ticket: Record) -> float:
    """The weight of a ticket's score on the present scale of its key's window."""
    growth = ticket.epoch - key.origin
    return _given_weight(ticket) * (math.exp(growth) if growth != 0 else 1.0)


@inlined
def _advance(heap: Floats, key: Record, ticket: Record) -> None:
    """Number the prediction, and age the key's window by it."""
    settings = settings_of(heap)
    ticket.fingerprint = settings.fingerprint ^ key.seed
    ticket.number, ticket.serial = settings.issued, key.issued
    word, bit = judged_bit(heap, ticket.number)
    word[0] &= ~bit
    settings.issued += 1
    key.issued += 1
    if settings.decay_rate > 0 and (settings.always_decay or math.isnan(ticket.given.weight)):
        key.epoch += settings.decay_rate
        if key.epoch - key.origin > _LONGEST_EPOCH:
            window.scale_weights(heap, key.window, math.exp(key.origin - key.epoch))
            key.origin = key.epoch
    ticket.epoch = key.epoch
    ticket.own_weight = window_weight(key, ticket)


@inlined
def _set_bound(
    interval: Record, sign: float, symmetric: int, threshold: float, anchors: Any
) -> None:
    low, high, scale = anchors
    if symmetric or sign > 0:
        interval.upper = scores.bound_above(high, threshold, scale)
    if symmetric or sign < 0:
        interval.lower = 0.0 - scores.bound_above(-low, threshold, scale)


@kernel
def _borrow(heap: Floats, pool: Record, ticket: Record, tail: Record, interval: Record) -> int:
    """Set a bound from the pool of all keys' plain scores, if that is large enough."""
    budget = ranks.tail_budget(pool.window, tail.miss_rate, 0.0, _given_weight(ticket))
    threshold = ranks.threshold(heap, pool.window, budget, tail.sign)
    anchors = scores.given_anchors(ticket)
    _set_bound(interval, tail.sign, settings_of(heap).symmetric, threshold, anchors)
    return POOLED if budget >= 0 else WARMING_UP


@inlined
def _finish(ticket: Record, interval: Record, inner_lower: float, inner_upper: float) -> None:
    """Apply the target's limits, and widen the interval to hold that of the level below."""
    lower, upper = interval.lower, interval.upper
    if lower <= upper and lower < math.inf and upper > -math.inf:
        lower = min(max(lower, ticket.floor), ticket.ceiling, inner_lower)
        upper = max(min(max(upper, ticket.floor), ticket.ceiling), inner_upper)
    elif inner_lower <= inner_upper:
        lower, upper = inner_lower, inner_upper
    else:
        lower, upper, interval.status = math.nan, math.nan, EMPTY
    interval.lower, interval.upper = lower, upper


@inlined
def issue(method: Any, heap: Floats, keys: Any, row: int, tickets: Floats, at: int) -> None:
    """Complete a ticket that holds a prediction and what was given with it."""
    settings, key, ticket = settings_of(heap), keys[row], record(tickets, at, method.TICKET)
    if key.tails.size == 0:
        _open_key(method, heap, key)
    ticket.row = row
    _advance(heap, key, ticket)
    if settings.max_age > 0:
        window.expire(heap, key.window, ticket.given.time - settings.max_age)
    ticket.low, ticket.high, ticket.scale = scores.given_anchors(ticket)
    if settings.online_scale and math.isnan(ticket.given.scale):
        ticket.scale = scores.online_scale(key)
    ticket.floor, ticket.ceiling = settings.floor, settings.ceiling
    method.prepare(heap, key, ticket)

    inner_lower, inner_upper = math.inf, -math.inf
    for level in range(settings.levels):
        interval = interval_of(settings, tickets, at, level)
        interval.lower, interval.upper, interval.status = -math.inf, math.inf, OK
        first = level * settings.tails_per_level
        for index in range(first, first + settings.tails_per_level):
            tail, note = tail_of(method, heap, key, index), note_of(method, tickets, at, index)
            budget = ranks.tail_budget(key.window, tail.miss_rate, 0.0, ticket.own_weight)
            if budget >= 0 or not settings.needs_warm_up:
                note.threshold = method.threshold(heap, key, ticket, tail, note)
                anchors = ticket.low, ticket.high, ticket.scale
                _set_bound(interval, tail.sign, settings.symmetric, note.threshold, anchors)
            else:
                note.threshold = math.nan
                interval.status = _borrow(heap, keys[POOL], ticket, tail, interval)
        _finish(ticket, interval, inner_lower, inner_upper)
        if interval.status != EMPTY:
            inner_lower, inner_upper = interval.lower, interval.upper


@inlined
def score_against(settings: Record, sign: float, label: float, anchors: Any) -> float:
    """The label's score; `sign` is that of the first tail, which picks the edge of a band."""
    low, high, scale = anchors
    return scores.score_of(label, low, high if sign > 0 else low, scale, settings.symmetric)


@kernel
def _teach_pool(heap: Floats, pool: Record, ticket: Record, sign: float) -> None:
    settings = settings_of(heap)
    if pool.window.limit == 0:
        window.open_window(pool.window, settings.window, window.SCORE)
    score = score_against(settings, sign, ticket.label, scores.given_anchors(ticket))
    _keep(heap, pool, ticket, score, _given_weight(ticket))


@inlined
def _keep(heap: Floats, key: Record, ticket: Record, score: float, weight: float) -> None:
    if math.isfinite(score) and 0 <= weight < math.inf:
        window.push(heap, key.window, score, weight, ticket.serial, ticket.given.time)


@inlined
def learn(
    method: Any, heap: Floats, keys: Any, row: int, tickets: Floats, at: int, label: float
) -> None:
    """Judge a label against what its ticket issued, and then keep its score."""
    settings, key, ticket = settings_of(heap), keys[row], record(tickets, at, method.TICKET)
    if key.tails.size == 0:
        _open_key(method, heap, key)
    ticket.spent = 1
    if settings.issued - ticket.number <= state.JUDGED_BITS:
        word, bit = judged_bit(heap, ticket.number)
        word[0] |= bit
    # No threshold can cover a label beyond the limits, so a controller must not chase one.
    ticket.label = label = min(max(label, settings.floor), settings.ceiling)
    sign = tail_of(method, heap, key, 0).sign
    ticket.score = score_against(settings, sign, label, (ticket.low, ticket.high, ticket.scale))

    stale = ticket.serial < key.drift.change and not settings.counts_every_miss
    for level in range(0 if stale else settings.levels):
        interval = interval_of(settings, tickets, at, level)
        above, below = not label <= interval.upper, not label >= interval.lower
        first = level * settings.tails_per_level
        for index in range(first, first + settings.tails_per_level):
            tail, note = tail_of(method, heap, key, index), note_of(method, tickets, at, index)
            if not math.isnan(note.threshold):
                missed = above | below if settings.symmetric else above if tail.sign > 0 else below
                method.observe(heap, key, ticket, tail, note, missed)
    method.absorb(heap, key, ticket)
    if settings.online_scale:
        scores.learn_scale(key, label - ticket.prediction, settings.window)
    key.judged += 1
    if (share := key.drift.stale_weight if ticket.serial < key.drift.cut else 1.0) > 0:
        _keep(heap, key, ticket, ticket.score, share * window_weight(key, ticket))
    if settings.pooled:
        _teach_pool(heap, keys[POOL], ticket, sign)
