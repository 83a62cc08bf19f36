"""What a prediction hands out, and its label comes back with."""

import math
from collections.abc import Hashable, Iterator
from typing import Any

import msgspec

from streamconf.calibration.issued import STATUSES, Interval, Status
from streamconf.levels import place_of
from streamconf.storage.tickets import Sealable, Ticket


class PointTicket(Ticket, kw_only=True, gc=False):
    row: bytes
    origin: int = msgspec.field(default=0, name="fingerprint")  # its stored name


def interval(lower: float, upper: float) -> Interval:
    if not lower <= upper:
        return Interval(math.nan, math.nan, Status.EMPTY)
    return Interval(lower, upper, Status.OK if upper - lower < math.inf else Status.WARMING_UP)


class IssuedInterval(Sealable, gc=False):
    """One prediction's intervals. `lower`, `upper` and `in` are those of the first level."""

    KIND = "issued interval"

    prediction: float  # NaN while there is nothing to fit
    levels: tuple[float, ...]
    bounds: list[tuple[float, float]]
    ticket: PointTicket

    @property
    def lower(self) -> float:
        return self.bounds[0][0]

    @property
    def upper(self) -> float:
        return self.bounds[0][1]

    @property
    def status(self) -> Status:
        """Warming up or empty if any level is, in that order; else ok."""
        return max((interval(*pair).status for pair in self.bounds), key=STATUSES.index)

    def at(self, confidence_level: float) -> Interval:
        return interval(*self.bounds[place_of(confidence_level, self.levels)])

    def __contains__(self, y: float) -> bool:
        return self.lower <= y <= self.upper

    def __repr__(self) -> str:
        bounds = f"lower={self.lower:.10g}, upper={self.upper:.10g}"
        return f"IssuedInterval({bounds}, status={self.status.value!r})"


class IssuedSet(msgspec.Struct, eq=False):
    """One prediction's sets of classes. `in`, `len` and iteration are those of the first level."""

    p_values: dict[Any, float]
    status: Status
    levels: tuple[float, ...]
    sets: list[tuple[Any, ...]]
    ticket: PointTicket

    def at(self, confidence_level: float) -> frozenset[Any]:
        return frozenset(self.sets[place_of(confidence_level, self.levels)])

    def __contains__(self, y: Hashable) -> bool:
        return y in self.sets[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.sets[0])

    def __len__(self) -> int:
        return len(self.sets[0])

    def __repr__(self) -> str:
        return f"IssuedSet({list(self)}, status={self.status.value!r})"
