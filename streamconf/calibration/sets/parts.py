"""A set stream whose keys can be stored, and moved to another stream, a few at a time."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamconf.calibration.core import Core
from streamconf.calibration.keys import Key, stored_key
from streamconf.calibration.sets.classes import class_key
from streamconf.calibration.sets.prediction_set import PredictionSet
from streamconf.calibration.sets.settings import SetSettings
from streamconf.calibration.sets.stream import SetStream
from streamconf.kernels import chance, state
from streamconf.kernels.views import WORD, offset_of
from streamconf.storage.envelope import require

_NUMBERING = [offset_of(state.TICKET, name) for name in ("row", "number")]
_WORD = struct.Struct("q")


class MovableSets(SetStream):
    """Its caller must see to it that no prediction gets two labels.

    A ticket's number counts the predictions of one stream, so it is left out of what is stored.
    """

    def __init__(self, core: Core, settings: SetSettings) -> None:
        self._open(core, settings)
        self.core = core

    def smoothed_p_value(self, issued: PredictionSet, y: Any) -> float:
        """Against all of its key's scores, and so before its update."""
        ticket = issued._tickets[0]
        seed = self.core.store.column("seed")[self.core.rows[issued.key]]
        with np.errstate(over="ignore"):
            tie_share = chance.uniform(~seed, ticket.fields()["serial"])
        return self._thresholds.p_value(ticket, issued.score(y), tie_share)

    def export(self, keys: Sequence[Key], waiting: Sequence[PredictionSet]) -> dict[str, Any]:
        rows = self.core.rows
        names = self.classes if self.settings.class_conditional else ()
        owned = [*keys, *(class_key(name, key) for key in keys for name in names)]
        core = self.core.export(np.array([rows[key] for key in owned if key in rows], np.int64))
        sets = [issued._export() for issued in waiting]
        for content in sets:
            content["tickets"] = [(*rest, _unnumbered(data)) for *rest, data in content["tickets"]]
        return {
            "core": core | {"issued": 0, "judged": np.zeros(0, np.int64)},
            "classes": self.classes,
            "shifted": [(key, self._shifted[key].export()) for key in keys if key in self._shifted],
            "waiting": sets,
        }

    def adopt(self, content: dict[str, Any]) -> list[PredictionSet]:
        """Add the keys of an `export`, and return its waiting predictions."""
        self.core.adopt(content["core"])
        self._add_classes(self._classes.unknown(content["classes"]))
        for key, window in content["shifted"]:
            self._shifted_window(stored_key(key)).restore(window)
        waiting = [PredictionSet._restore(issued) for issued in content["waiting"]]
        shared = self.core._record()
        for issued in waiting:
            each_class = self.settings.class_conditional
            require(
                len(issued._tickets) == (len(issued._scores) if each_class else 1), "a set is cut"
            )
            for ticket in issued._tickets:
                fits = len(ticket.ticket) == self.core.ticket_words * WORD
                require(fits and ticket.key in self.core.rows, "a ticket has no key")
                _WORD.pack_into(ticket.ticket, _NUMBERING[1], int(shared["issued"]))
                shared["issued"] += 1
        return waiting


def _unnumbered(ticket: bytearray) -> bytearray:
    copy = ticket.copy()
    for offset in _NUMBERING:
        _WORD.pack_into(copy, offset, 0)
    return copy
