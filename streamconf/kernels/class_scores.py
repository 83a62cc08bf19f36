"""From class probabilities to the scores LAC, APS and RAPS, in place.

Cell 0 stands for every class that is not listed, and has probability 0.
"""

from typing import Any

from streamconf.kernels import chance
from streamconf.kernels.jit import entry, inlined, kernel
from streamconf.kernels.views import Floats, Ints, Record, layout

RULE = layout(cumulative=int, randomized=int, penalty=float, free_ranks=int, by_class=int)

LARGEST_PROBABILITY = 1 + 1e-6  # leaves room for rounding
_STREAM = 0x5E75  # keeps these draws apart from the others of a key
_GAPS = (8929, 3905, 1750, 701, 301, 132, 57, 23, 10, 4, 1)


@inlined
def _ranks_before(cells: Any, first: int, second: int) -> bool:
    return bool(cells[first] > cells[second] or (cells[first] == cells[second] and first < second))


@kernel
def _rank(cells: Any, width: int, order: Ints) -> int:
    """Put the classes with a probability in `order`, likeliest first; return how many they are.

    Shell's sort, because it needs no memory and is as quick as insertion on a few classes.
    """
    count = 0
    for place in range(width):
        if cells[place] > 0:
            order[count] = place
            count += 1
    for gap in _GAPS:
        for start in range(gap, count):
            at, place = start, order[start]
            while at >= gap and _ranks_before(cells, place, order[at - gap]):
                order[at] = order[at - gap]
                at -= gap
            order[at] = place
    return count


@inlined
def _penalty(rule: Record, rank: int) -> float:
    return float(rule.penalty * max(0, rank - rule.free_ranks))


@kernel
def score(cells: Any, width: int, order: Ints, rule: Record, seed: int, serial: int) -> None:
    """Classes without probability share the last rank, so a new class moves no other's score."""
    if not rule.cumulative:
        for place in range(width):
            cells[place] = 1.0 - cells[place]
        return
    share = chance.uniform(seed ^ _STREAM << 48, serial) if rule.randomized else 1.0
    count, total, above = _rank(cells, width, order), 0.0, 0.0
    for rank in range(count):
        total += cells[order[rank]]
    for place in range(width):
        if cells[place] == 0:
            cells[place] = min(total, 1.0) + _penalty(rule, count + 1)
    for rank in range(count):
        probability = cells[order[rank]]
        cells[order[rank]] = min(above + share * probability, 1.0) + _penalty(rule, rank + 1)
        above += probability


@inlined
def is_probability(cell: float) -> bool:
    return 0 <= cell <= LARGEST_PROBABILITY


@entry
def first_improbable(cells: Floats) -> int:
    """The first cell that is not a probability, or -1."""
    for place in range(len(cells)):
        if not is_probability(cells[place]):
            return place
    return -1


@entry
def score_next(table: Floats, order: Ints, rule: Any, keys: Any, rows: Ints) -> None:
    """Score the predictions that some keys are about to issue, in this order."""
    for event in range(len(rows)):
        key = keys[rows[event]]
        score(table[event], table.shape[1], order, rule[0], key.seed, key.issued)
        key.issued += 1
    for row in rows:
        keys[row].issued -= 1
