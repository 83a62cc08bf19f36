"""Strongly adaptive online conformal prediction (Bhatnagar et al. 2023).

Each label starts an SF-OGD expert with a limited life, and coin betting weighs the O(log n) that
are alive. A late label meets the experts as they are when it comes, which is a heuristic.
"""

import math

from streamconf.kernels import state
from streamconf.kernels.heap import BLOCK, enlarge
from streamconf.kernels.jit import inlined, kernel
from streamconf.kernels.methods import split, tracking
from streamconf.kernels.views import Floats, Record, layout, move, record, words

SETTINGS = layout(score_bound=float, lifetime=int)
KEY = state.key_layout(experts=BLOCK)  # the first expert of every tail, then the second, ...
TAIL = tracking.tail_layout(labels=int, experts=int)
TICKET, NOTE = split.TICKET, split.NOTE
EXPERT = layout(
    threshold=float, squares=float, gains=float, winnings=float, prior=float, age=int, life=int
)

_ROUNDING = 1e-12  # a gain this small is noise, and would hand one expert all the weight

prepare, absorb = split.prepare, split.absorb


@inlined
def _tails(heap: Floats) -> int:
    settings = state.settings_of(heap)
    return int(settings.levels * settings.tails_per_level)


@inlined
def _start(heap: Floats, key: Record, tail: Record, place: int) -> int:
    tails = _tails(heap)
    return int(key.experts.start + (place * tails + tail.index % tails) * words(EXPERT))


@inlined
def _bet(expert: Record) -> float:
    return float(expert.gains * (1 + expert.winnings) / expert.age) if expert.age else 0.0


@inlined
def _pinball(alpha: float, score: float, threshold: float) -> float:
    return max((1 - alpha) * (score - threshold), alpha * (threshold - score))


@kernel
def _consensus(heap: Floats, key: Record, tail: Record) -> float:
    priors = by_prior = bets = by_bet = 0.0
    for place in range(tail.experts):
        expert = record(heap, _start(heap, key, tail, place), EXPERT)
        bet = expert.prior * max(_bet(expert), 0.0)
        priors, by_prior = priors + expert.prior, by_prior + expert.prior * expert.threshold
        bets, by_bet = bets + bet, by_bet + bet * expert.threshold
    return by_bet / bets if bets > 0 else by_prior / priors


@kernel
def _renew(heap: Floats, key: Record, tail: Record) -> None:
    """Retire the experts that have outlived their time, and start one at the threshold."""
    round_words, kept = _tails(heap) * words(EXPERT), 0
    for place in range(min(tail.experts, key.experts.size // round_words)):
        expert = record(heap, _start(heap, key, tail, place), EXPERT)
        if expert.age <= expert.life:
            move(heap, _start(heap, key, tail, kept), _start(heap, key, tail, place), words(EXPERT))
            kept += 1
    if key.experts.size < (kept + 1) * round_words:
        enlarge(heap, key.experts, (kept + 1 + kept // 2) * round_words)
    tail.experts, tail.labels = kept + 1, tail.labels + 1
    born, number = record(heap, _start(heap, key, tail, kept), EXPERT), tail.labels
    born.threshold, born.squares, born.gains, born.winnings = tail.threshold, 0.0, 0.0, 0.0
    born.prior = 1 / (float(number) ** 2 * math.frexp(float(number))[1])
    born.age, born.life = 0, state.method_settings(heap, SETTINGS).lifetime * (number & -number)


@inlined
def threshold(heap: Floats, key: Record, ticket: Record, tail: Record, note: Record) -> float:
    return tracking.started(heap, key, ticket, tail)


@kernel
def observe(
    heap: Floats, key: Record, ticket: Record, tail: Record, note: Record, missed: bool
) -> None:
    given = state.method_settings(heap, SETTINGS).score_bound
    bound = tracking.score_bound(heap, key, tail, ticket.score, given)
    if math.isnan(ticket.score) or not bound > 0:
        return
    settings, alpha, score = state.settings_of(heap), tail.miss_rate.value, tail.sign * ticket.score
    floor = 0.0 if settings.symmetric and not settings.banded else -math.inf
    _renew(heap, key, tail)
    shared_loss = _pinball(alpha, score, _consensus(heap, key, tail))
    for place in range(tail.experts):
        expert = record(heap, _start(heap, key, tail, place), EXPERT)
        bet = _bet(expert)
        gain = (shared_loss - _pinball(alpha, score, expert.threshold)) / (
            bound * max(alpha, 1 - alpha)
        )
        gain = 0.0 if abs(gain) < _ROUNDING else min(max(gain, -1.0 if bet > 0 else 0.0), 1.0)
        expert.gains += gain
        expert.winnings += gain * bet
        expert.age += 1
        gradient = (score > expert.threshold) - alpha
        expert.squares += gradient * gradient
        step = tracking.scale_free_step(gradient, expert.squares, bound)
        expert.threshold = max(expert.threshold + step, floor)
    tail.threshold = _consensus(heap, key, tail)


@inlined
def forget(heap: Floats, key: Record, tail: Record) -> None:
    tail.started = tail.labels = tail.experts = 0
