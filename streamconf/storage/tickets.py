"""Tickets: what a prediction hands out, and its label comes back with, once.

`Calibrator` keeps the same rules in its kernels.
"""

from typing import ClassVar, Self, TypeVar

import msgspec

from streamconf.errors import InputError
from streamconf.kernels.state import JUDGED_BITS
from streamconf.storage.envelope import checking, require, seal, unseal

ALREADY_JUDGED = "this prediction has had its label already; each takes one update"


class Sealable(msgspec.Struct, gc=False, eq=False):
    """Holds all that `update` needs. Keep it with `to_bytes` or pickle."""

    KIND: ClassVar[str]

    def to_bytes(self) -> bytes:
        return seal(self.KIND, self)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with checking(cls.KIND):
            return msgspec.convert(unseal(cls.KIND, data), cls)


class Ticket(Sealable, kw_only=True, gc=False):
    origin: int = 0
    number: int = -1
    spent: bool = False


AnyTicket = TypeVar("AnyTicket", bound=Ticket)


class Ledger:
    """Knows which of the latest tickets have had their label, and so refuses their copies too.

    Of an older one, the ticket itself remembers. `origin` tells this `owner`'s tickets from others.
    """

    __slots__ = ("issued", "judged", "origin", "owner")

    def __init__(self, owner: str, origin: int) -> None:
        self.owner, self.origin = owner, origin
        self.issued = 0
        self.judged = bytearray()  # a ring of bits, the lowest of each byte first

    def issue(self, ticket: AnyTicket) -> AnyTicket:
        ticket.origin = self.origin
        ticket.number = number = self.issued
        if number >= JUDGED_BITS:
            self.judged[number % JUDGED_BITS >> 3] &= ~(1 << number % 8)
        elif not number % 8:
            self.judged.append(0)
        self.issued = number + 1
        return ticket

    def foreign(self, issued: object) -> InputError:
        return InputError(
            f"issued must come from this {self.owner}'s predict, and from before it was saved; "
            f"got a {type(issued).__name__} that does not"
        )

    def require_own(self, ticket: Ticket) -> None:
        ours = isinstance(ticket, Ticket) and ticket.origin == self.origin
        if not (ours and 0 <= ticket.number < self.issued):
            raise self.foreign(ticket)

    def require_open(self, ticket: Ticket) -> None:
        self.require_own(ticket)
        number = ticket.number
        recent = self.issued - number <= JUDGED_BITS
        if self.judged[number % JUDGED_BITS >> 3] & 1 << number % 8 if recent else ticket.spent:
            raise InputError(ALREADY_JUDGED)

    def close(self, ticket: Ticket) -> None:
        ticket.spent, number = True, ticket.number
        if self.issued - number <= JUDGED_BITS:
            self.judged[number % JUDGED_BITS >> 3] |= 1 << number % 8

    @property
    def recent(self) -> int:
        """How many tickets have a bit."""
        return min(self.issued, JUDGED_BITS)

    def restore(self, issued: int, judged: bytes) -> None:
        require(isinstance(issued, int) and 0 <= issued < 2**62, "a count is impossible")
        self.issued = issued
        require(len(judged) == (self.recent + 7) // 8, "labels are unaccounted for")
        self.judged = bytearray(judged)
