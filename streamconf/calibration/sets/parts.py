"""Stores some keys of a stream of sets, so that they can move to another stream.

A ticket's row and number belong to one stream, so they are left out of what is stored. Whoever
moves keys must therefore see to it that no prediction gets two labels.
"""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamconf.calibration.keys import Key
from streamconf.calibration.sets.prediction_set import PredictionSet
from streamconf.calibration.sets.state import SetState
from streamconf.kernels.state import TICKET
from streamconf.kernels.views import WORD, offset_of
from streamconf.storage.envelope import require

_ROW, _NUMBER = (offset_of(TICKET, name) for name in ("row", "number"))
_write = struct.Struct("q").pack_into


def export_part(
    state: SetState, keys: Sequence[Key], waiting: Sequence[PredictionSet]
) -> dict[str, Any]:
    rows = state.core.rows
    owned = [rows[key] for key in state.ticket_keys(keys, state.shape) if key in rows]
    core = state.core.export(np.array(owned, np.int64))
    sets = [issued._export() for issued in waiting]
    for content in sets:
        for *_, ticket in content["tickets"]:
            _write(ticket, _ROW, 0)
            _write(ticket, _NUMBER, 0)
    return {
        "core": core | {"issued": 0, "judged": np.zeros(0, np.int64)},
        "classes": state.shape.names,
        "shifted": state.export_shifted(keys),
        "waiting": sets,
    }


def adopt_part(state: SetState, content: dict[str, Any]) -> list[PredictionSet]:
    """Add the keys of an `export_part`, and return its waiting predictions."""
    core = state.core
    core.adopt(content["core"])
    state.adopt(content)
    waiting = [PredictionSet._restore(issued) for issued in content["waiting"]]
    size = core.ticket_words * WORD
    for issued in waiting:
        shape = issued.shape
        count = shape.width if state.shape.by_class else 1
        fits = shape.tickets == count and len(issued.tickets) == count * size
        require(fits and shape.levels == core.levels, "a set does not fit its calibration")
        for place, key in enumerate(state.ticket_keys([issued.key], shape)):
            require(key in core.rows, "a ticket has no key")
            _write(issued.tickets, place * size + _ROW, core.rows[key])
    return waiting
