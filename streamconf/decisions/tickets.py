"""What every decision object has in common: tickets that take one update, and a saved form."""

import zlib
from typing import Any, Self, TypeVar

import msgspec
import numpy as np

from streamconf.errors import InputError
from streamconf.kernels.state import JUDGED_BITS
from streamconf.storage.envelope import Saveable, checked_array, checking, require, seal, unseal

_KIND = "issued decision"


class Ticket(msgspec.Struct, kw_only=True, gc=False, eq=False):
    """What `predict` gives. It holds all that `update` needs; keep it with `to_bytes` or pickle."""

    origin: int = 0
    number: int = -1
    spent: bool = False

    def to_bytes(self) -> bytes:
        return seal(_KIND, self)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with checking(_KIND):
            return msgspec.convert(unseal(_KIND, data), cls)

    def __repr__(self) -> str:
        own = [name for name in self.__struct_fields__ if name not in Ticket.__struct_fields__]
        return _call_text(self, {name: getattr(self, name) for name in own})


AnyTicket = TypeVar("AnyTicket", bound=Ticket)


class Issuer(Saveable):
    """A subclass passes its checked arguments to `__init__`, and has `_state` and `_adopt`.

    It knows which of its latest tickets are open, and so refuses their copies too. Of an older
    one, the ticket itself remembers.
    """

    __slots__ = ("_issued", "_open", "_origin", "_settings")

    def __init__(self, **settings: Any) -> None:
        self._settings = settings
        self._origin = zlib.crc32(msgspec.msgpack.encode((self.KIND, settings)))
        self._issued = 0
        self._open = bytearray()

    def __repr__(self) -> str:
        return _call_text(self, self._settings)

    def _issue(self, ticket: AnyTicket) -> AnyTicket:
        ticket.origin, ticket.number = self._origin, self._issued
        if self._issued < JUDGED_BITS:
            self._open.append(True)
        else:
            self._open[self._issued % JUDGED_BITS] = True
        self._issued += 1
        return ticket

    def _require_own(self, ticket: Ticket) -> None:
        ours = isinstance(ticket, Ticket) and ticket.origin == self._origin
        if not (ours and 0 <= ticket.number < self._issued):
            raise InputError(
                f"issued must come from this {self.KIND}'s predict, and from before it was saved; "
                f"got a {type(ticket).__name__} that does not"
            )

    def _require_open(self, ticket: Ticket) -> None:
        self._require_own(ticket)
        recent = self._issued - ticket.number <= JUDGED_BITS
        if not self._open[ticket.number % JUDGED_BITS] if recent else ticket.spent:
            raise InputError("this prediction has had its outcome already; each takes one update")

    def _close(self, ticket: Ticket) -> None:
        ticket.spent = True
        if self._issued - ticket.number <= JUDGED_BITS:
            self._open[ticket.number % JUDGED_BITS] = False

    def _state(self) -> object:
        raise NotImplementedError

    def _adopt(self, state: Any) -> None:
        """Take up what `_state` gave, in a new object with the same settings."""
        raise NotImplementedError

    @classmethod
    def _from_settings(cls, settings: dict[str, Any]) -> Self:
        return cls(**settings)

    def _export(self) -> object:
        return {
            "settings": self._settings,
            "origin": self._origin,
            "issued": self._issued,
            "open": np.packbits(np.array(self._open)),
            "state": self._state(),
        }

    @classmethod
    def _restore(cls, content: Any) -> Self:
        issuer = cls._from_settings(content["settings"])
        issuer._origin, issuer._issued = int(content["origin"]), int(content["issued"])
        require(issuer._issued >= 0, "the count of predictions is impossible")
        recent = min(issuer._issued, JUDGED_BITS)
        bits = checked_array(content["open"], np.uint8, (recent + 7) // 8)
        issuer._open = bytearray(np.unpackbits(bits, count=recent))
        issuer._adopt(content["state"])
        return issuer


def _call_text(owner: object, fields: dict[str, Any]) -> str:
    shown = {
        name: str(value) if isinstance(value, str) else value for name, value in fields.items()
    }
    return f"{type(owner).__name__}({', '.join(f'{k}={v!r}' for k, v in shown.items())})"
