"""DtACI (Gibbs and Candès 2024): ACI experts with eight step sizes, mixed by pinball loss.

With late labels an expert is judged on the threshold that it had at issue, but the p-value in
its loss comes from the present window. That is a heuristic.
"""

import math

from streamconf.kernels import ranks, state, step
from streamconf.kernels.jit import inlined, kernel
from streamconf.kernels.methods import split
from streamconf.kernels.views import Floats, Record, layout

EXPERTS = 8

SETTINGS = layout(smallest_step=float, horizon=float)
KEY, TICKET = split.KEY, split.TICKET
# Zeros are the start: every expert at the target rate, and with an equal share.
TAIL = state.tail_layout(shifts=(float, EXPERTS), extra_shares=(float, EXPERTS))
NOTE = state.note_layout(shifts=(float, EXPERTS), thresholds=(float, EXPERTS))

prepare, absorb = split.prepare, split.absorb


@inlined
def _share(tail: Record, expert: int) -> float:
    return float(1 / EXPERTS + tail.extra_shares[expert])


@kernel
def threshold(heap: Floats, key: Record, ticket: Record, tail: Record, note: Record) -> float:
    shift = 0.0
    for expert in range(EXPERTS):
        note.shifts[expert] = tail.shifts[expert]
        note.thresholds[expert] = split.quantile(heap, key, ticket, tail, tail.shifts[expert])
        shift += _share(tail, expert) * tail.shifts[expert]
    return split.quantile(heap, key, ticket, tail, shift)


@kernel
def observe(
    heap: Floats, key: Record, ticket: Record, tail: Record, note: Record, missed: bool
) -> None:
    if math.isnan(ticket.score):
        return
    settings, alpha = state.method_settings(heap, SETTINGS), tail.miss_rate.value
    own_weight = step.window_weight(key, ticket)
    p_value = ranks.p_value(heap, key.window, ticket.score, tail.sign, own_weight, 1.0)
    mixing = 1 / (2 * settings.horizon)
    regret = 3 * (math.log(EXPERTS / mixing) + 1) / settings.horizon
    learning_rate = math.sqrt(regret) / (alpha * (1 - alpha))

    least_loss, total = math.inf, 0.0
    for expert in range(EXPERTS):
        least_loss = min(least_loss, _loss(alpha, p_value, note.shifts[expert]))
    for expert in range(EXPERTS):
        excess = _loss(alpha, p_value, note.shifts[expert]) - least_loss
        tail.extra_shares[expert] = _share(tail, expert) * math.exp(-learning_rate * excess)
        total += tail.extra_shares[expert]
    for expert in range(EXPERTS):
        tail.extra_shares[expert] = (1 - mixing) * (tail.extra_shares[expert] / total - 1 / EXPERTS)
        expert_missed = tail.sign * ticket.score > note.thresholds[expert]
        tail.shifts[expert] -= settings.smallest_step * (1 << expert) * (expert_missed - alpha)


@inlined
def _loss(alpha: float, p_value: float, shift: float) -> float:
    gap = p_value - (alpha + shift)
    return alpha * gap - min(0.0, gap)


@inlined
def forget(heap: Floats, key: Record, tail: Record) -> None:
    for expert in range(EXPERTS):
        tail.shifts[expert] = tail.extra_shares[expert] = 0.0
