"""The calls from Python into `issue` and `learn`: one event at a time, or a whole plan."""

import functools
import math
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from streamconf.kernels import chance, checks, lookahead, ranks, state, step
from streamconf.kernels.drift.watch import watch
from streamconf.kernels.heap import blocks_of, has_room
from streamconf.kernels.jit import entry, inlined, kernel
from streamconf.kernels.plan import ISSUE, JUDGE
from streamconf.kernels.state import settings_of
from streamconf.kernels.views import FLOAT, WORD, Floats, Record, layout, record, span, words

# What a call for one event returns, unless it is a positive fault from `checks`.
DONE, ALARMED, NO_ROOM, FOREIGN_TICKET, SPENT_TICKET = range(0, -5, -1)
NOBODY = -1  # in place of the row of a key with an alarm

# What a batch shows of a ticket besides its bounds.
SHOWN = layout(status=int, prediction=float, p_value=float)


class Entries(NamedTuple):
    predict: Callable[..., tuple[int, float, float]]
    update: Callable[..., int]
    run: Callable[..., tuple[int, int]]


@inlined
def _is_own(settings: Record, key: Record, ticket: Record) -> bool:
    issued = 0 <= ticket.number < settings.issued and 0 <= ticket.serial < key.issued
    return bool(issued and ticket.fingerprint == settings.fingerprint ^ key.seed)


@inlined
def _was_judged(heap: Floats, ticket: Record) -> bool:
    """The calibrator knows for recent predictions, and so for their copies; else the ticket."""
    if settings_of(heap).issued - ticket.number > state.JUDGED_BITS:
        return bool(ticket.spent)
    word, bit = step.judged_bit(heap, ticket.number)
    return bool(word[0] & bit)


@inlined
def _fill(method: Any, heap: Floats, tickets: Floats, at: int, context: Floats, row: int) -> Any:
    """A clean ticket with a row of `context`, which has one for each prediction or one for all."""
    size = settings_of(heap).ticket_words
    cells = span(tickets, at, size, FLOAT)
    for i in range(size):
        cells[i] = 0.0
    for i in range(words(state.CONTEXT)):
        cells[i] = context[row if len(context) > 1 else 0, i]
    return record(tickets, at, method.TICKET)


@inlined
def _show(heap: Floats, tickets: Floats, at: int, bounds: Floats, shown: Any, out: int) -> None:
    settings, status = settings_of(heap), state.OK
    for level in range(settings.levels):
        interval = step.interval_of(settings, tickets, at, level)
        bounds[0, out, level], bounds[1, out, level] = interval.lower, interval.upper
        status = max(status, interval.status)
    if len(shown):
        shown[out].status = status
        shown[out].prediction = record(tickets, at, state.TICKET).prediction


@kernel
def _smoothed_p_value(heap: Floats, key: Record, ticket: Record, sign: float, y: float) -> float:
    """Uniform while the scores are exchangeable; for signed ones, small means a high label."""
    score = step.score_against(settings_of(heap), sign, y, (ticket.low, ticket.high, ticket.scale))
    if math.isnan(score):
        return math.nan
    weight, tie_share = step.window_weight(key, ticket), chance.uniform(~key.seed, ticket.serial)
    return ranks.p_value(heap, key.window, score, 1.0, weight, tie_share)


@functools.cache
def entries_for(method: ModuleType, detector: ModuleType | None) -> Entries:
    """Each entry point is compiled on its first call, with only the detector that it needs."""
    blocks = blocks_of(method.KEY)

    def predict(
        heap: Floats, keys: Any, row: int, prediction: float, buffer: Any
    ) -> tuple[int, float, float]:
        settings, ticket = settings_of(heap), record(buffer, 0, method.TICKET)
        fault = checks.fault_of(settings, prediction, ticket.given)
        if fault != checks.NO_FAULT:
            return fault, 0.0, 0.0
        if not has_room(heap):
            return NO_ROOM, 0.0, 0.0
        if len(keys) > lookahead.MANY_KEYS:
            lookahead.fetch_key(method, keys, row)
            lookahead.fetch_blocks(method, heap, keys, row, blocks)
        ticket.prediction = prediction
        step.issue(method, heap, keys, row, buffer, 0)
        interval = step.interval_of(settings, buffer, 0, settings.first_level)
        return DONE, interval.lower, interval.upper

    def update(heap: Floats, keys: Any, label: float, buffer: Any) -> int:
        settings = settings_of(heap)
        if len(buffer) != settings.ticket_words * WORD:
            return FOREIGN_TICKET
        ticket = record(buffer, 0, method.TICKET)
        row = ticket.row
        if not (state.POOL < row < len(keys) and _is_own(settings, keys[row], ticket)):
            return FOREIGN_TICKET
        if _was_judged(heap, ticket):
            return SPENT_TICKET
        if not checks.is_usable(label):
            return checks.BAD_LABEL
        if not has_room(heap):
            return NO_ROOM
        step.learn(method, heap, keys, row, buffer, 0, label)
        return ALARMED if watch(detector, method, heap, keys[row], buffer, 0) else DONE

    def run(
        heap: Floats,
        keys: Any,
        slots: tuple[Floats, Floats],
        order: tuple[Any, Any, int],
        start: int,
        columns: tuple[Any, Floats, Floats, Floats],
        results: tuple[Floats, Any],
        with_p_values: bool,
    ) -> tuple[int, int]:
        """Follow the plan to its end, a full heap or an alarm; return how far, and whose alarm."""
        plan, origins, issued_before = order
        rows, predictions, labels, context = columns
        bounds, shown = results
        alarmed, settings = NOBODY, settings_of(heap)
        for index in range(start, len(plan)):
            if not has_room(heap):
                return index, NOBODY
            if len(keys) > lookahead.MANY_KEYS:
                batch = plan, origins, rows, slots[0]
                lookahead.prepare(method, heap, keys, blocks, batch, index)
            if len(origins):  # tickets are numbered as if the steps had not been regrouped
                settings.issued = issued_before + origins[index].issued
                lookahead.fetch_cells(plan[min(index + 4, len(plan) - 1)], columns, results)
            action, row, out = plan[index].action, plan[index].row, plan[index].out
            slot = plan[index].slot
            tickets, at = slots[int(slot < 0)], max(slot, ~slot) * settings.ticket_words
            if action == ISSUE:
                _fill(method, heap, tickets, at, context, row).prediction = predictions[row]
                step.issue(method, heap, keys, rows[row], tickets, at)
            elif action == JUDGE:
                ticket = record(tickets, at, method.TICKET)
                if with_p_values and out >= 0:
                    key = keys[ticket.row]
                    sign = record(heap, state.FIRST_TAILS_AT, method.TAIL).sign
                    shown[out].p_value = _smoothed_p_value(heap, key, ticket, sign, labels[row])
                step.learn(method, heap, keys, ticket.row, tickets, at, labels[row])
                if watch(detector, method, heap, keys[ticket.row], tickets, at):
                    alarmed = ticket.row
            if out >= 0:
                _show(heap, tickets, at, bounds, shown, out)
            if alarmed != NOBODY:
                return index + 1, alarmed
        return len(plan), NOBODY

    variant = "_".join(part.__name__.rpartition(".")[2] for part in (method, detector) if part)
    return Entries(entry(predict, variant), entry(update, variant), entry(run, variant))
