"""A plan says in which order a batch issues and judges, and in which slot each ticket waits."""

import math
from typing import Any

from streamconf.kernels.jit import entry, inlined
from streamconf.kernels.views import Floats, Ints, layout

# SHOW repeats what a slot's ticket issued, and DROP frees a slot that will have no label.
ISSUE, JUDGE, SHOW, DROP = range(4)

STEP = layout(
    action="i4",
    row="i4",  # of the batch's columns
    slot="i4",
    out="i4",  # the row of the results that shows the ticket, or -1
)


@inlined
def add_step(plan: Any, size: int, action: int, row: int, slot: int, out: int) -> int:
    step = plan[size]
    step.action, step.row, step.slot, step.out = action, row, slot, out
    return size + 1


@entry
def plan_delay(plan: Any, count: int, labels: Floats, queue: Ints, slots: int, delay: int) -> int:
    """Plan `count` predictions whose tickets wait in a ring until `delay` more are issued.

    `queue` holds the ring's head and size. `labels` begins with those of the tickets in the ring.
    Returns the number of steps.
    """
    head, waiting = queue[0], queue[1]
    size = revealed = 0
    for row in range(count + 1):
        if row < count:
            slot = head + waiting
            size = add_step(plan, size, ISSUE, row, slot - slots if slot >= slots else slot, row)
            waiting += 1
        while waiting > delay:
            if not math.isnan(labels[revealed]):
                size = add_step(plan, size, JUDGE, revealed, head, -1)
            head, waiting, revealed = (
                0 if head + 1 == slots else head + 1,
                waiting - 1,
                revealed + 1,
            )
    queue[0], queue[1] = head, waiting
    return size
