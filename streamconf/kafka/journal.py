"""The entries of the state log. Each says how far the input had been read when it was made."""

import dataclasses
from typing import Any

import msgspec
import numpy as np

from streamconf.engine.events import Events
from streamconf.kafka import schema
from streamconf.kafka.state_log import Count
from streamconf.storage.envelope import checked_array, checking, require, seal, unseal

Offsets = dict[str, int]  # The next to read, by topic.

_KIND = "journal entry"
_OBJECTS = {
    "payload": list[schema.PROBABILITIES | str | None] | None,
    "features": list[schema.FEATURES | None] | None,
}


def write_entry(events: Events, offsets: Offsets) -> bytes:
    """The engine is deterministic, so a batch's events are all it takes to repeat its work."""
    columns = {field.name: getattr(events, field.name) for field in dataclasses.fields(events)}
    given = {name: column for name, column in columns.items() if column is not None}
    return seal(_KIND, {"offsets": offsets, "events": given})


def read_entry(data: bytes) -> tuple[Events, Offsets]:
    """Checks every column, as the kernels check no bounds."""
    content = unseal(_KIND, data)
    with checking(_KIND):
        stored = content["events"]
        size = len(stored["is_label"])
        events = Events(**{name: _column(name, column, size) for name, column in stored.items()})
        codes, keys = events.key_codes, events.keys
        require(np.all((codes >= 0) & (codes < len(keys))), "an event has no key")
        require(len(set(keys)) == len(keys), "a key is listed twice")
        return events, read_offsets(content["offsets"])


def read_offsets(stored: object) -> Offsets:
    with checking(_KIND):
        return msgspec.convert(stored, dict[str, Count])


def _column(name: str, stored: Any, size: int) -> Any:
    if name == "keys":
        return msgspec.convert(stored, list[str])
    if name in _OBJECTS:
        require(len(stored) == size, "a column has the wrong size")
        return msgspec.convert(stored, _OBJECTS[name])
    if name == "identity":
        return checked_array(stored, np.uint64, size, 2)
    if name == "is_label":
        return checked_array(stored, np.bool_, size).view(np.uint8) != 0
    return checked_array(stored, np.int64 if name in ("key_codes", "horizon") else np.float64, size)
