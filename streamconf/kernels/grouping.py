"""Reorders a plan so that each key's steps come together, and find its state in the CPU's cache.

Keys that share no pool do not affect each other, so the results are the same. A slot may pass
from key to key within a plan, so new tickets go to scratch slots, numbered ~0, ~1 and so on.
"""

from typing import Any

from streamconf.kernels.jit import entry
from streamconf.kernels.plan import ISSUE
from streamconf.kernels.views import Ints, layout

# Where a step stood in the plan, how many predictions were issued before it there, and whose it is.
ORIGIN = layout(step="i4", issued="i4", key="i4")
UNCHANGED = -1


@entry
def group_by_key(
    plan: Any,
    key_rows: Ints,
    slot_rows: Ints,
    work: tuple[Ints, Ints, Ints],
    grouped: Any,
    origins: Any,
    holders: Ints,
) -> int:
    """A counting sort, which returns the number of new tickets.

    `slot_rows` has the key of each waiting ticket, and is overwritten. `work` has zeros for each
    key, twice, and room for each step. `holders` starts as UNCHANGED, and ends with the scratch
    slot that each slot must take its ticket from.
    """
    next_step, next_ticket, owners = work
    for index in range(len(plan)):
        step = plan[index]
        if step.action == ISSUE:
            slot_rows[step.slot] = key_rows[step.row]
            next_ticket[key_rows[step.row]] += 1
        owners[index] = slot_rows[step.slot]
        next_step[owners[index]] += 1

    steps = tickets = 0
    for key in range(len(next_step)):
        steps, next_step[key] = steps + next_step[key], steps
        tickets, next_ticket[key] = tickets + next_ticket[key], tickets

    issued = 0
    for index in range(len(plan)):
        step, key = plan[index], owners[index]
        moved, origin = grouped[next_step[key]], origins[next_step[key]]
        next_step[key] += 1
        origin.step, origin.issued, origin.key = index, issued, key
        if step.action == ISSUE:
            holders[step.slot] = next_ticket[key]
            next_ticket[key] += 1
            issued += 1
        moved.action, moved.row, moved.out = step.action, step.row, step.out
        moved.slot = step.slot if holders[step.slot] == UNCHANGED else ~holders[step.slot]
    return issued
