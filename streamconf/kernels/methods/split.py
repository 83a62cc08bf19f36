"""Split conformal prediction: the window's quantile, weighted if its scores are."""

from streamconf.kernels import ranks, state
from streamconf.kernels.jit import inlined
from streamconf.kernels.views import Floats, Record, layout

SETTINGS = layout()
KEY = state.key_layout()
TAIL = state.tail_layout()
TICKET = state.ticket_layout()
NOTE = state.note_layout()


@inlined
def quantile(heap: Floats, key: Record, ticket: Record, tail: Record, shift: float) -> float:
    """The window's threshold for the tail's miss rate plus `shift`."""
    budget = ranks.tail_budget(key.window, tail.miss_rate, shift, ticket.own_weight)
    return ranks.threshold(heap, key.window, budget, tail.sign)


@inlined
def threshold(heap: Floats, key: Record, ticket: Record, tail: Record, note: Record) -> float:
    return quantile(heap, key, ticket, tail, 0.0)


@inlined
def prepare(heap: Floats, key: Record, ticket: Record) -> None:
    pass


@inlined
def observe(
    heap: Floats, key: Record, ticket: Record, tail: Record, note: Record, missed: bool
) -> None:
    pass


@inlined
def absorb(heap: Floats, key: Record, ticket: Record) -> None:
    pass


@inlined
def forget(heap: Floats, key: Record, tail: Record) -> None:
    pass
