"""The order in which a plan's steps are carried out."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from streamconf.kernels.grouping import ORIGIN, UNCHANGED, group_by_key
from streamconf.kernels.views import Floats, Ints

_NOTHING_MOVED = np.zeros(0, ORIGIN)


class Ordering(NamedTuple):
    plan: NDArray[np.void]
    origins: NDArray[np.void]  # ORIGIN records; none if no step has moved
    scratch: Floats  # where new tickets wait meanwhile
    holders: Ints
    issued: int = 0

    @classmethod
    def as_given(cls, plan: NDArray[np.void]) -> Self:
        return cls(plan, _NOTHING_MOVED, np.zeros((0, 1)), np.zeros(0, np.int64))

    @classmethod
    def by_key(
        cls, plan: NDArray[np.void], key_rows: Ints, slot_rows: Ints, keys: int, ticket_words: int
    ) -> Self:
        grouped, origins = np.empty_like(plan), np.empty(len(plan), ORIGIN)
        holders = np.full(len(slot_rows), UNCHANGED)
        work = np.zeros(keys, np.int64), np.empty(len(plan), np.int32)
        issued, rows = group_by_key(
            plan, key_rows, slot_rows.copy(), work, grouped, origins, holders
        )
        return cls(grouped, origins, np.empty((rows, ticket_words)), holders, issued)

    def original_step(self, step: int) -> int:
        return int(self.origins["step"][step]) if len(self.origins) else step

    def put_back(self, tickets: Floats) -> None:
        """Move the tickets that still wait from scratch to their slots."""
        slots = np.flatnonzero(self.holders != UNCHANGED)
        tickets[slots] = self.scratch[~self.plan["slot"][self.holders[slots]]]
