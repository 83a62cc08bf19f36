"""Reorders a plan so that each key's steps come together, and find its state in the CPU's cache.

Keys that share no pool do not affect each other, so the results are the same. A slot may pass
from key to key within a plan, so new tickets go to scratch slots, numbered ~0, ~1 and so on.
"""

from typing import Any

from streamconf.kernels.jit import entry, inlined
from streamconf.kernels.plan import DROP, ISSUE, JUDGE
from streamconf.kernels.views import Ints, layout

# Where a step stood in the plan, how many predictions were issued before it there, and whose it is.
ORIGIN = layout(step="i4", issued="i4", key="i4")
UNCHANGED = -1


@inlined
def _ends_ticket(action: int) -> bool:
    return action in (JUDGE, DROP)


@inlined
def _share_scratch(grouped: Any, free: Any) -> int:
    """From ~(the step that issued a ticket) to scratch slots, reused so that they stay cached."""
    used = spare = 0
    for index in range(len(grouped)):
        step = grouped[index]
        if step.action == ISSUE and spare:
            spare -= 1
            step.slot = free[spare]
        elif step.action == ISSUE:
            step.slot, used = ~used, used + 1
        elif step.slot < 0:
            step.slot = grouped[~step.slot].slot
            free[spare] = step.slot
            spare += _ends_ticket(step.action)
    return used


@entry
def group_by_key(
    plan: Any,
    key_rows: Ints,
    slot_rows: Ints,
    work: tuple[Ints, Any],
    grouped: Any,
    origins: Any,
    holders: Ints,
) -> tuple[int, int]:
    """A counting sort, which returns the numbers of new tickets and of scratch slots.

    `slot_rows` has the key of each waiting ticket, and is overwritten. `work` has a zero for each
    key, and room for each step. `holders` starts as UNCHANGED, and ends with the grouped step
    that issued the ticket which each slot must take from scratch.
    """
    next_step, owners = work
    for index in range(len(plan)):
        step = plan[index]
        if step.action == ISSUE:
            slot_rows[step.slot] = key_rows[step.row]
        owners[index] = slot_rows[step.slot]
        next_step[owners[index]] += 1

    steps = issued = 0
    for key in range(len(next_step)):
        steps, next_step[key] = steps + next_step[key], steps

    for index in range(len(plan)):
        step, key = plan[index], owners[index]
        moved, origin = grouped[next_step[key]], origins[next_step[key]]
        origin.step, origin.issued, origin.key = index, issued, key
        if step.action == ISSUE:
            holders[step.slot], issued = next_step[key], issued + 1
        moved.action, moved.row, moved.out = step.action, step.row, step.out
        moved.slot = step.slot if holders[step.slot] == UNCHANGED else ~holders[step.slot]
        if _ends_ticket(step.action):
            holders[step.slot] = UNCHANGED
        next_step[key] += 1
    return issued, _share_scratch(grouped, owners)
