"""The default method; docs/auto.md has its design and the proof of its bound.

    bound = centre + scale * (the window's quantile) + push

`forecast.model` sets the centre and the scale. The push follows the tail's excess of misses, and
past a limit on that excess a guard takes over, which needs nothing of the model.
"""

import math

from streamconf.kernels import scores, state, step
from streamconf.kernels.forecast import centre, model, size
from streamconf.kernels.forecast.averages import clipped
from streamconf.kernels.jit import inlined
from streamconf.kernels.methods import split
from streamconf.kernels.state import LARGEST_VALUE, settings_of
from streamconf.kernels.views import Floats, Record, layout, record, words

SETTINGS = layout()
KEY = state.key_layout(
    model=model.MODEL,
    lag=float,  # the usual number of predictions between one and its label
    pace=float,  # 1 for prompt labels; late ones repeat old news, so each counts less
    # Scratch space that the tails of one event share.
    opposite=float,  # the threshold of the level's lower bound
    pull=float,
    pull_noise=float,
)
TAIL = state.tail_layout(
    excess=float,  # misses so far, less those allowed
    reach=float,  # the largest residual since the guard took over
)
TICKET = state.ticket_layout(clues=model.CLUES)
NOTE = state.note_layout(quantile=float)

GUARD_EXCESS = 25.0  # plus twice the lag
MOST_CREDIT = 12.0  # misses saved up in calm times, to be spent later

_CREDIT_AFTER_DRIFT = 4.0
_PULL = 2.6  # puts the slope of the interval score on a par with that of the likelihood
_LAG_RATE = 0.01
_HALF_PACE_LAG = 13.0
_PUSH_SCALES = 0.005  # per miss
_PUSH_SLOW_ERRORS = 0.015
_PUSH_DOUBLES_AT = 15.0  # misses
_LARGEST_THRESHOLD = 1e305


@inlined
def _moves_centre(settings: Record) -> bool:
    return not (settings.symmetric or settings.banded)


@inlined
def _mixes_scale(settings: Record, ticket: Record) -> bool:
    """A caller's scale or band is trusted, and only the factor on it is learnt."""
    return math.isnan(ticket.given.scale) and not settings.banded


@inlined
def _unit(ticket: Record) -> float:
    return scores.given_anchors(ticket)[2]


@inlined
def _is_guarded(key: Record, tail: Record) -> bool:
    return bool(tail.excess > GUARD_EXCESS + 2 * key.lag)


@inlined
def prepare(heap: Floats, key: Record, ticket: Record) -> None:
    settings, shift = settings_of(heap), 0.0
    key.opposite, ticket.clues.typical = math.inf, size.typical(key.model.size)
    if _moves_centre(settings):
        shift = model.shift(heap, key.model, ticket)
        ticket.low = ticket.high = ticket.prediction + shift
    if _mixes_scale(settings, ticket):
        ticket.scale = model.scale(key.model, ticket, shift)
    else:
        ticket.scale = key.model.size.slow * _unit(ticket)
    if _moves_centre(settings) and settings.tails_per_level == 2:
        floor, ceiling = model.limits(key.model, ticket, settings.window // 4 + 1)
        ticket.floor = min(max(floor, settings.floor), settings.ceiling)
        ticket.ceiling = max(min(ceiling, settings.ceiling), settings.floor)


@inlined
def _push(key: Record, ticket: Record, tail: Record) -> float:
    """In scales. Part of it is in slow errors, so that it can move a bound whose scale is tiny."""
    excess = tail.excess * key.pace
    stride = _PUSH_SCALES + _PUSH_SLOW_ERRORS * key.model.size.slow * _unit(ticket) / ticket.scale
    return float(stride * excess * (1 + abs(excess) * (1 / _PUSH_DOUBLES_AT)))


@inlined
def _beyond(settings: Record, ticket: Record, tail: Record, distance: float) -> float:
    """The threshold that lies `distance` beyond the caller's prediction or band."""
    shift = ticket.high - ticket.prediction if _moves_centre(settings) else 0.0
    return float((distance - tail.sign * shift) / ticket.scale)


@inlined
def threshold(heap: Floats, key: Record, ticket: Record, tail: Record, note: Record) -> float:
    settings = settings_of(heap)
    note.quantile = result = split.quantile(heap, key, ticket, tail, 0.0)
    if not ticket.scale > 0:
        return 0.0
    result += _push(key, ticket, tail)
    if key.judged < 4 * key.lag:  # these labels may be those of a model that had learnt nothing
        result = max(result, _beyond(settings, ticket, tail, key.model.size.slow * _unit(ticket)))
    if _is_guarded(key, tail):
        ticket.floor, ticket.ceiling = settings.floor, settings.ceiling
        result = max(result, _beyond(settings, ticket, tail, 2 * tail.reach))
    # Bounds may meet, but not cross.
    if settings.symmetric:
        result = max(result, (ticket.low - ticket.high) / (2 * ticket.scale))
    elif tail.sign > 0:
        result = max(result, -key.opposite)
    else:
        key.opposite = result
    return clipped(result, _LARGEST_THRESHOLD)


@inlined
def _error(heap: Floats, ticket: Record, low: float, high: float) -> float:
    """The label's score on a scale of 1."""
    sign = record(heap, state.FIRST_TAILS_AT, TAIL).sign
    return step.score_against(settings_of(heap), sign, ticket.label, (low, high, 1.0))


@inlined
def observe(
    heap: Floats, key: Record, ticket: Record, tail: Record, note: Record, missed: bool
) -> None:
    rate = tail.miss_rate.value
    tail.excess += missed - rate
    if _is_guarded(key, tail):
        low, high, _ = scores.given_anchors(ticket)
        tail.reach = max(tail.reach, tail.sign * _error(heap, ticket, low, high))
    else:
        tail.reach = 0.0
    # The slope of the tail's pinball loss in the scale, and that slope's standard deviation.
    beyond = tail.sign * ticket.score > note.quantile
    key.pull += (beyond - rate) * note.quantile
    key.pull_noise += abs(note.quantile) * math.sqrt(rate * (1 - rate))


@inlined
def _tail(heap: Floats, key: Record, index: int) -> Record:
    return record(heap, key.tails.start + index * words(TAIL), TAIL)


@inlined
def _limit_credit(heap: Floats, key: Record) -> None:
    """Misses that one bound cannot use, as when labels pile up on it, go to the other."""
    settings, least = settings_of(heap), -MOST_CREDIT - key.lag / 2
    count = settings.tails_per_level
    for level in range(settings.levels):
        first, last = _tail(heap, key, level * count), _tail(heap, key, (level + 1) * count - 1)
        one, other = first.excess - least, last.excess - least
        if one < 0 or other < 0:
            first.excess = least + max(one + min(other, 0.0), 0.0)
            last.excess = least + max(other + min(one, 0.0), 0.0)


@inlined
def _is_outdated(key: Record, ticket: Record) -> bool:
    """Whether it was issued before the last restart, or on under half of what is known now."""
    waited = key.issued - 1 - ticket.serial
    return bool(ticket.serial < key.model.born or key.model.labels < 2 * waited)


@inlined
def _teach(heap: Floats, key: Record, ticket: Record, error: float) -> None:
    settings, own, unit = settings_of(heap), key.model, _unit(ticket)
    admitted = model.admits(own, ticket, error, unit)
    if model.is_lost(own):
        first_error = error if settings.banded else abs(ticket.label - ticket.prediction) / unit
        if first_error > 0:
            model.restart(own, ticket, min(first_error, LARGEST_VALUE), key.issued)
    elif admitted:
        if ticket.serial >= own.born and _moves_centre(settings):
            model.fit_centre(own, ticket, unit, key.pace * key.pace)
        if not _is_outdated(key, ticket) and _mixes_scale(settings, ticket):
            slope = _PULL * key.pull / key.pull_noise if key.pull_noise > 0 else math.nan
            model.fit_size(own, ticket, slope, key.pace)
        model.remember(heap, own, ticket, error, unit)


@inlined
def absorb(heap: Floats, key: Record, ticket: Record) -> None:
    key.lag += max(_LAG_RATE, 1 / (key.judged + 1)) * (key.issued - 1 - ticket.serial - key.lag)
    key.pace = _HALF_PACE_LAG / (_HALF_PACE_LAG + key.lag)
    _limit_credit(heap, key)
    error = clipped(_error(heap, ticket, ticket.low, ticket.high) / _unit(ticket), LARGEST_VALUE)
    growth = model.growth(key.model, ticket)
    _teach(heap, key, ticket, abs(error))
    key.pull = key.pull_noise = 0.0
    if _is_outdated(key, ticket):  # its scale no longer holds
        mixed = _mixes_scale(settings_of(heap), ticket)
        ticket.score = error / (size.usual_mix(key.model.size) if mixed else key.model.size.slow)
    else:  # the scale has answered this growth, so the window must not answer it again
        ticket.score /= growth
    ticket.score = clipped(ticket.score, model.WILD)


@inlined
def forget(heap: Floats, key: Record, tail: Record) -> None:
    """Most credit from before the drift is dropped. Debt stays, or the bound would not hold."""
    tail.excess = max(tail.excess, -_CREDIT_AFTER_DRIFT)
    centre.forget(key.model.centre)
