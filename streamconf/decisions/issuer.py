"""What every decision object has in common: tickets that take one update, and a saved form."""

import zlib
from typing import Any, ClassVar, Self

import msgspec
import numpy as np

from streamconf.storage.envelope import Saveable, checked_array
from streamconf.storage.tickets import Ledger, Ticket


class Decision(Ticket, gc=False):
    """What `predict` gives."""

    KIND = "issued decision"

    def __repr__(self) -> str:
        own = [name for name in self.__struct_fields__ if name not in Ticket.__struct_fields__]
        return _call_text(self, {name: getattr(self, name) for name in own})


class Issuer(Saveable):
    """A subclass passes its checked arguments to `__init__`, and has `_state` and `_adopt`."""

    __slots__ = ("_ledger", "_settings")
    Issued: ClassVar[type[Decision]]  # what `predict` gives, for its `from_bytes`

    def __init__(self, **settings: Any) -> None:
        self._settings = settings
        self._ledger = Ledger(self.KIND, zlib.crc32(msgspec.msgpack.encode((self.KIND, settings))))

    def __repr__(self) -> str:
        return _call_text(self, self._settings)

    def _state(self) -> object:
        raise NotImplementedError

    def _adopt(self, state: Any) -> None:
        """Take up what `_state` gave, in a new object with the same settings."""
        raise NotImplementedError

    @classmethod
    def _from_settings(cls, settings: dict[str, Any]) -> Self:
        return cls(**settings)

    def _export(self) -> object:
        ledger = self._ledger
        judged = np.unpackbits(np.array(ledger.judged), count=ledger.recent, bitorder="little")
        return {
            "settings": self._settings,
            "origin": ledger.origin,
            "issued": ledger.issued,
            "open": np.packbits(1 - judged),
            "state": self._state(),
        }

    @classmethod
    def _restore(cls, content: Any) -> Self:
        issuer = cls._from_settings(content["settings"])
        ledger = issuer._ledger
        ledger.origin, ledger.issued = int(content["origin"]), content["issued"]
        bits = checked_array(content["open"], np.uint8, (ledger.recent + 7) // 8)
        judged = 1 - np.unpackbits(bits, count=ledger.recent)
        ledger.restore(ledger.issued, np.packbits(judged, bitorder="little").tobytes())
        issuer._adopt(content["state"])
        return issuer


def _call_text(owner: object, fields: dict[str, Any]) -> str:
    shown = {
        name: str(value) if isinstance(value, str) else value for name, value in fields.items()
    }
    return f"{type(owner).__name__}({', '.join(f'{k}={v!r}' for k, v in shown.items())})"
