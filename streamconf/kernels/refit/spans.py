"""How many points must vouch for a label, and which labels have that many."""

import math
from typing import Any

from streamconf.kernels.jit import entry, inlined
from streamconf.kernels.ranks import tail_budget
from streamconf.kernels.views import Floats, Ints, Record, layout

# All that `tail_budget` reads of a window, for scores that are not kept in one.
TALLY = layout(sorted=layout(total=float, weighted=int))


@inlined
def budget(tally: Record, rate: Record, total: float, own_weight: float, weighted: bool) -> float:
    tally.sorted.total, tally.sorted.weighted = total, weighted
    return tail_budget(tally, rate, 0.0, own_weight)


@entry
def write_quorums(tally: Any, rates: Any, scores: int, splits: int, out: Ints) -> None:
    """How many scores must be at least the new one, which counts once in each split."""
    for level in range(len(rates)):
        spare = budget(tally[0], rates[level], scores, splits, False)
        out[level] = max(math.floor(spare) + 1, 0)


@entry
def hull(starts: Floats, ends: Floats, quorum: int) -> tuple[float, float]:
    """The least and greatest value inside `quorum` closed spans, whose ends are each sorted.

    NaN if there is none. `quorum` is at least 1.
    """
    # With `gone` spans ended, the quorum needs start number `gone + quorum` before the next end.
    lower = upper = math.nan
    for gone in range(len(starts) - quorum + 1):
        if starts[gone + quorum - 1] <= ends[gone]:
            lower = starts[gone + quorum - 1]
            break
    for gone in range(len(starts) - quorum, -1, -1):
        if starts[gone + quorum - 1] <= ends[gone]:
            upper = ends[gone]
            break
    return lower, upper
