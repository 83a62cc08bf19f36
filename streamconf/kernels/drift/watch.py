"""From a calibrator's label to its key's monitor, and from an alarm to its recalibration."""

import math
from typing import Any

from streamconf.kernels import scores
from streamconf.kernels.drift import alarm, recalibrate, reorder
from streamconf.kernels.jit import inlined, kernel
from streamconf.kernels.state import settings_of
from streamconf.kernels.views import Floats, Record


@inlined
def error_of(ticket: Record) -> float:
    """The signed error on the caller's own scale, or in half widths from the middle of a band.

    A scale or centre that a method learns would hide a change, and make errors dependent.
    """
    low, high, scale = scores.given_anchors(ticket)
    half_width = abs(high - low) / 2
    error = (ticket.label - (low + high) / 2) / (half_width if half_width > 0 else scale)
    return 0.0 if math.isnan(error) else float(error)


@kernel
def _watch(detector: Any, method: Any, heap: Floats, key: Record, ticket: Record) -> bool:
    tuning, monitor, queue = settings_of(heap).drift, key.drift.monitor, key.drift.queue
    event = ticket.serial, ticket.given.time, error_of(ticket)
    in_turn = reorder.passes(queue, ticket.serial)
    if not in_turn:
        reorder.hold(heap, queue, tuning.max_held, key.issued, event[0], event[1], event[2])
    while in_turn or reorder.is_due(heap, queue, key.issued):
        if not in_turn:
            event = reorder.release(heap, queue)
        in_turn = False
        # One label shows one alarm, so whatever else is due waits for the next.
        if alarm.observe(detector, heap, monitor, tuning, key.seed, event):
            recalibrate.respond(method, heap, key, monitor.alarm.change.serial)
            return True
    return False


@inlined
def watch(detector: Any, method: Any, heap: Floats, key: Record, ticket: Record) -> bool:
    """Follows `learn`, and says whether the key has an alarm. With no detector, compiles to no."""
    if detector is None:
        return False
    return _watch(detector, method, heap, key, ticket)
