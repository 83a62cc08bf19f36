"""One prediction set in one call, and thresholds under label shift.

A set's `cells` hold a score for each of its `width` places, and then its thresholds level by
level, in rising order.
"""

import functools
import math
from collections.abc import Callable
from types import ModuleType
from typing import Any

from streamconf.kernels import checks, class_scores, ranks, state, step
from streamconf.kernels.entries import DONE, NO_ROOM
from streamconf.kernels.heap import has_room
from streamconf.kernels.jit import entry, inlined
from streamconf.kernels.state import settings_of
from streamconf.kernels.views import Floats, Ints, Record, record
from streamconf.kernels.window import WINDOW

IMPROBABLE = 100  # a fault besides those of `checks`


@inlined
def _copy_thresholds(settings: Record, tickets: Any, count: int, cells: Any, width: int) -> None:
    for level in range(settings.levels):
        for place in range(count):
            interval = step.interval_of(settings, tickets, place * settings.ticket_words, level)
            cells[width + level * count + place] = interval.upper


@functools.cache
def issuer_for(method: ModuleType) -> Callable[..., tuple[int, int]]:
    def issue_set(
        heap: Floats,
        keys: Any,
        rule: Any,
        order: Ints,
        rows: Ints,
        tickets: Any,
        cells: Any,
        width: int,
    ) -> tuple[int, int]:
        """Issue a ticket under each of `rows`, and turn probabilities into scores.

        Returns a code and the set's size. After NO_ROOM, the same call carries on.
        """
        settings, first, count = settings_of(heap), record(tickets, 0, state.TICKET), len(rows)
        for place in range(width):
            if not class_scores.is_probability(cells[place]):
                return IMPROBABLE, 0
        fault = checks.fault_of(settings, 0.0, first.given)
        if fault != checks.NO_FAULT:
            return fault, 0
        for place in range(count):
            ticket = record(tickets, place * settings.ticket_words, state.TICKET)
            if ticket.row == state.POOL:  # not yet issued
                if not has_room(heap):
                    return NO_ROOM, 0
                ticket.given.time, ticket.given.weight = first.given.time, first.given.weight
                step.issue(method, heap, keys, rows[place], tickets, place * settings.ticket_words)

        class_scores.score(cells, width, order, rule[0], keys[first.row].seed, first.serial)
        _copy_thresholds(settings, tickets, count, cells, width)
        if rule[0].by_class:  # a class with no scores cannot be ruled out
            for level in range(settings.levels):
                cells[width + level * count] = math.inf
        size, thresholds = 0, width + settings.first_level * count
        for place in range(1, width):
            size += cells[place] <= cells[thresholds + (place if count > 1 else 0)]
        return DONE, size

    return entry(issue_set, method.__name__.rpartition(".")[2])


@entry
def weighted_thresholds(
    heap: Floats, keys: Any, at: int, rates: Any, weights: Floats, cells: Any
) -> None:
    """From the window at word `at` of `keys`. Each place gives the new point its own weight."""
    source, width = record(keys, at, WINDOW), len(weights)
    for level in range(len(rates)):
        for place in range(width):
            budget = ranks.tail_budget(source, rates[level], 0.0, weights[place])
            cells[(level + 1) * width + place] = ranks.threshold(heap, source, budget, 1.0)
