"""What a calibrator hands out: intervals, and the tickets that their labels come back with."""

import enum
import struct
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from streamconf.calibration.keys import Key, stored_key
from streamconf.kernels import state
from streamconf.levels import checked_levels, place_of
from streamconf.storage.envelope import checking, require, seal, unseal

_KIND = "issued prediction"
_INTERVAL = struct.Struct("ddq")


class Status(enum.StrEnum):
    """In the order of the kernels' codes."""

    OK = "ok"
    POOLED = "pooled"  # the key has too few scores, and borrows from all keys
    EMPTY = "empty"  # no value is covered, and the bounds are NaN
    WARMING_UP = "warming_up"  # too few scores for a finite bound


STATUSES = tuple(Status)


class Interval(NamedTuple):
    """The closed interval of one level."""

    lower: float
    upper: float
    status: Status

    def __contains__(self, y: Any) -> bool:
        return bool(self.lower <= y <= self.upper)


class Issued(msgspec.Struct, gc=False, eq=False):
    """One prediction's intervals. `lower`, `upper` and `in` are those of the first level.

    It holds all that `Calibrator.update` needs. Keep it with `to_bytes` or pickle.
    """

    lower: float
    upper: float
    key: Key
    levels: tuple[float, ...]
    ticket: bytearray

    @property
    def status(self) -> Status:
        """Warming up, empty or pooled if any level is, in that order; else ok."""
        return max((self.at(level).status for level in self.levels), key=STATUSES.index)

    @property
    def prediction(self) -> float:
        return float(self.fields()["prediction"])

    def at(self, confidence_level: float) -> Interval:
        level = self.levels[place_of(confidence_level, self.levels)]
        return _interval(self.ticket, self.levels, level)

    @classmethod
    def of_ticket(cls, key: Key, levels: tuple[float, ...], ticket: bytearray) -> Self:
        least = state.TICKET.itemsize + len(levels) * _INTERVAL.size
        require(len(ticket) >= least, "a ticket is cut short")
        lower, upper, _ = _interval(ticket, levels, levels[0])
        return cls(lower, upper, key, levels, ticket)

    def to_bytes(self) -> bytes:
        return seal(_KIND, (self.lower, self.upper, self.key, self.levels, self.ticket))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with checking(_KIND):
            _, _, key, levels, ticket = unseal(_KIND, data)
            require(isinstance(ticket, bytes), "a ticket is not bytes")
            return cls.of_ticket(stored_key(key), checked_levels(levels), bytearray(ticket))

    def __contains__(self, y: float) -> bool:
        return self.lower <= y <= self.upper

    def __repr__(self) -> str:
        key = "" if self.key is None else f", key={self.key!r}"
        return f"Issued(lower={self.lower}, upper={self.upper}, status={self.status.value!r}{key})"

    def fields(self) -> Any:
        """A copy of the fields that every method's ticket has."""
        return np.frombuffer(bytes(self.ticket), state.TICKET, count=1)[0]


def _interval(ticket: bytearray, levels: tuple[float, ...], level: float) -> Interval:
    from_end = sum(other >= level for other in levels) * _INTERVAL.size
    lower, upper, status = _INTERVAL.unpack_from(ticket, len(ticket) - from_end)
    return Interval(lower, upper, STATUSES[status])
