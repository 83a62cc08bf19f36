"""From a calibrator's label to its key's monitor, and from an alarm to its recalibration."""

import math
from typing import Any

import numpy as np

from streamconf.kernels import scores, step
from streamconf.kernels.drift import alarm, recalibrate, reorder
from streamconf.kernels.drift.records import MISSES
from streamconf.kernels.jit import inlined, kernel
from streamconf.kernels.state import TICKET, settings_of
from streamconf.kernels.views import Floats, Record, record


@inlined
def _rounded(error: float) -> float:
    """To 28 bits, so that errors which tie in decimals still tie, whatever their unit."""
    bits = np.float64(error).view(np.int64)
    return float(np.int64((bits + (1 << 23)) >> 24 << 24).view(np.float64))


@inlined
def error_of(ticket: Record) -> float:
    """The signed error on the caller's own scale, or in half widths from the middle of a band.

    A scale or centre that a method learns would hide a change, and make errors dependent.
    """
    low, high, scale = scores.given_anchors(ticket)
    half_width = abs(high - low) / 2
    error = (ticket.label - (low + high) / 2) / (half_width if half_width > 0 else scale)
    return 0.0 if math.isnan(error) else _rounded(error)


@kernel
def _watch(detector: Any, method: Any, heap: Floats, key: Record, tickets: Floats, at: int) -> bool:
    settings, ticket = settings_of(heap), record(tickets, at, TICKET)
    tuning, monitor, queue = settings.drift, key.drift.monitor, key.drift.queue
    key.drift.adapts = (ticket.low, ticket.high, ticket.scale) != scores.given_anchors(ticket)
    value = error_of(ticket)
    if tuning.relays == MISSES:
        interval = step.interval_of(settings, tickets, at, settings.first_level)
        value = 0.0 if interval.lower <= ticket.label <= interval.upper else 1.0
    event = ticket.serial, ticket.given.time, value
    reorder.fade(queue)
    in_turn = not tuning.relays and reorder.passes(queue, ticket.serial)
    if not in_turn:
        reorder.hold(heap, queue, tuning.max_held, key.issued, event)
    while in_turn or reorder.is_due(heap, queue, key.issued):
        if tuning.relays:
            return True
        if not in_turn:
            event = reorder.release(heap, queue)
        in_turn = False
        # One label shows one alarm, so whatever else is due waits for the next.
        if alarm.observe(detector, heap, monitor, tuning, key.seed, event):
            recalibrate.respond(method, heap, key, monitor.alarm.change.serial)
            return True
    return False


@inlined
def watch(detector: Any, method: Any, heap: Floats, key: Record, tickets: Floats, at: int) -> bool:
    """Follows `learn`, and says whether the key has an alarm, or values for a plug-in detector.

    With no detector, nothing more is compiled.
    """
    if detector is None:
        return False
    return _watch(detector, method, heap, key, tickets, at)
