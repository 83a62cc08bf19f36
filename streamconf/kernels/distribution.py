"""A ticket's centre and scale, laid over its key's window of signed scores."""

import math
from typing import Any

from streamconf.kernels import ranks, scores, state
from streamconf.kernels.jit import entry, inlined
from streamconf.kernels.state import settings_of
from streamconf.kernels.step import window_weight
from streamconf.kernels.views import WORD, Floats, Record, record


@inlined
def _is_waiting(settings: Record, key: Record, buffer: Any) -> bool:
    if len(buffer) != settings.ticket_words * WORD:
        return False
    ticket = record(buffer, 0, state.TICKET)
    return bool(ticket.fingerprint == settings.fingerprint ^ key.seed and not ticket.spent)


@entry
def quantile(
    heap: Floats, keys: Any, row: int, buffer: Any, rate: Any, sign: float
) -> tuple[bool, float]:
    """Whether the ticket waits here, and the bound on the side of `sign` with this miss rate."""
    settings, key = settings_of(heap), keys[row]
    if not _is_waiting(settings, key, buffer):
        return False, math.nan
    ticket = record(buffer, 0, state.TICKET)
    budget = ranks.tail_budget(key.window, rate[0], 0.0, window_weight(key, ticket))
    threshold = ranks.threshold(heap, key.window, budget, sign)
    bound = sign * scores.bound_above(sign * ticket.high, threshold, ticket.scale) + 0.0
    return True, min(max(bound, settings.floor), settings.ceiling)


@entry
def share_below(
    heap: Floats, keys: Any, row: int, buffer: Any, y: float, tie_share: float
) -> tuple[bool, float]:
    """Whether the ticket waits here, and its distribution function at `y`.

    With a NaN `tie_share`, old scores that tie count in full and the new point counts half.
    """
    settings, key = settings_of(heap), keys[row]
    if not _is_waiting(settings, key, buffer):
        return False, math.nan
    ticket = record(buffer, 0, state.TICKET)
    weight, total = window_weight(key, ticket), key.window.sorted.total
    score = scores.score_of(y, ticket.high, ticket.high, ticket.scale, 0)
    if math.isnan(score):  # the scale is zero
        score = math.copysign(math.inf, y - ticket.high)
    if not math.isnan(tie_share):
        return True, ranks.p_value(heap, key.window, score, -1.0, weight, tie_share)
    if y < settings.floor or y >= settings.ceiling:
        return True, 0.0 if y < settings.floor else 1.0
    if not total > 0:
        return True, math.nan
    above = ranks.p_value(heap, key.window, score, 1.0, weight, 0.0)
    return True, max(1.0 - above - 0.5 * weight / (total + weight), 0.0)
