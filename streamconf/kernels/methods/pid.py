"""Conformal PID control (Angelopoulos, Candès and Tibshirani 2023).

    threshold = quantile tracker + score forecast + gain * tan(excess misses / allowance)

The tangent reaches infinity when the misses use up their allowance, which bounds them.
"""

import math

from streamconf.kernels import state
from streamconf.kernels.jit import inlined
from streamconf.kernels.methods import split, tracking
from streamconf.kernels.views import Floats, Record, layout

SETTINGS = layout(score_bound=float, step=float, gain=float, saturation=float, forecast_rate=float)
KEY, TICKET, NOTE = split.KEY, split.TICKET, split.NOTE
TAIL = tracking.tail_layout(labels=float, excess_misses=float, integral=float, mean_score=float)

prepare, absorb = split.prepare, split.absorb


@inlined
def threshold(heap: Floats, key: Record, ticket: Record, tail: Record, note: Record) -> float:
    return float(tracking.started(heap, key, ticket, tail) + tail.integral)


@inlined
def observe(
    heap: Floats, key: Record, ticket: Record, tail: Record, note: Record, missed: bool
) -> None:
    settings, gradient = state.method_settings(heap, SETTINGS), missed - tail.miss_rate.value
    bound = tracking.score_bound(heap, key, tail, ticket.score, settings.score_bound)
    tail.threshold += settings.step * bound * gradient

    if settings.forecast_rate > 0 and not math.isnan(ticket.score):
        # The tracker makes up for any constant in the forecast, so only its changes matter.
        score = tail.sign * ticket.score
        change = settings.forecast_rate * (score - tail.mean_score) if tail.labels else 0.0
        tail.mean_score = tail.mean_score + change if tail.labels else score
        tail.threshold += change

    tail.labels += 1
    tail.excess_misses += gradient
    angle = (
        tail.excess_misses * math.log(tail.labels + 3) / (settings.saturation * (tail.labels + 3))
    )
    if abs(angle) < math.pi / 2:
        tail.integral = settings.gain * bound * math.tan(angle)
    else:
        tail.integral = math.copysign(math.inf, angle)


@inlined
def forget(heap: Floats, key: Record, tail: Record) -> None:
    tail.started, tail.labels, tail.excess_misses, tail.integral = 0, 0.0, 0.0, 0.0
