"""Scale-free online gradient descent on the pinball loss (Bhatnagar et al. 2023)."""

from streamconf.kernels import state
from streamconf.kernels.jit import inlined
from streamconf.kernels.methods import split, tracking
from streamconf.kernels.views import Floats, Record, layout

SETTINGS = layout(score_bound=float)
KEY, TICKET, NOTE = split.KEY, split.TICKET, split.NOTE
TAIL = tracking.tail_layout(squares=float)

prepare, absorb = split.prepare, split.absorb


@inlined
def threshold(heap: Floats, key: Record, ticket: Record, tail: Record, note: Record) -> float:
    return tracking.started(heap, key, ticket, tail)


@inlined
def observe(
    heap: Floats, key: Record, ticket: Record, tail: Record, note: Record, missed: bool
) -> None:
    given, gradient = (
        state.method_settings(heap, SETTINGS).score_bound,
        missed - tail.miss_rate.value,
    )
    bound = tracking.score_bound(heap, key, tail, ticket.score, given)
    tail.squares += gradient * gradient
    tail.threshold += tracking.scale_free_step(gradient, tail.squares, bound)


@inlined
def forget(heap: Floats, key: Record, tail: Record) -> None:
    tail.started, tail.squares = 0, 0.0
