"""From a batch of messages to the engine's columns, and the reason for each that is refused."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import count, repeat
from operator import is_not
from typing import Any, NamedTuple

import numpy as np
from msgspec import Raw
from numpy.typing import NDArray

from streamconf.engine.config import Config
from streamconf.engine.events import Events, identify
from streamconf.engine.tasks.base import Needs
from streamconf.kafka import schema
from streamconf.kafka.clients.interface import Getters, Message
from streamconf.kernels.views import Floats, Ints

Columns = dict[str, Sequence[Any]]
Mask = NDArray[np.bool_]

_LATEST_SECONDS = 1e11  # The year 5138: a larger number is in a finer unit.


class Decoded(NamedTuple):
    events: Events
    columns: Columns  # Each event's fields as they were given, and its "message_key".
    places: Ints  # Of each event's message in the batch.
    faults: dict[int, str]  # By place in the batch.


class Decoder:
    def __init__(self, config: Config, needs: Needs, get: Getters) -> None:
        self._fields, self._settings = config.fields, config.kafka
        self._needs, self._get = needs, get
        fields = schema.wanted_fields(config, needs)
        self._parser = schema.Parser(fields)
        self._evidence = [f for f in fields if f.name in (needs.prediction, "features")]

    def decode(self, messages: Sequence[Message], known_faults: dict[int, str]) -> Decoded:
        """A batch with no fault is parsed once, and any other again without its faults."""
        faults = self._beyond_limits(messages) | known_faults
        while True:
            places = np.delete(np.arange(len(messages)), list(faults))
            kept = [messages[place] for place in places.tolist()] if faults else messages
            values: list[Any] = list(map(self._get.value, kept))
            try:
                columns = self._parser.columns(values)
            except schema.BAD_JSON:
                found = enumerate(map(self._parser.fault, values))
                more = {row: fault for row, fault in found if fault}
            else:
                is_label, more = self._classify(kept, columns)
            if not more:
                columns["message_key"] = list(map(self._get.key, kept))
                return Decoded(self._events(columns, is_label), columns, places, faults)
            faults |= {int(places[row]): fault for row, fault in more.items()}

    def _beyond_limits(self, messages: Sequence[Message]) -> dict[int, str]:
        values = [value or b"" for value in map(self._get.value, messages)]
        value_sizes = np.fromiter(map(len, values), np.int64, len(values))
        sizes = value_sizes + [len(key or b"") for key in map(self._get.key, messages)]
        faults = dict.fromkeys(_rows(value_sizes == 0), "the message is empty")
        limit = self._settings.max_message_bytes
        for place in _rows(sizes > limit):
            faults[place] = (
                f"the message has {sizes[place]:,} bytes; max_message_bytes is {limit:,}"
            )
        for place in _rows((value_sizes > 2 * schema.MAX_NESTING) & (sizes <= limit)):
            if schema.nests_too_deep(values[place]):
                faults[place] = f"the message nests deeper than {schema.MAX_NESTING} levels"
        if self._settings.pass_through:  # These fields are copied unread.
            for place, value in enumerate(values):
                if not value.isascii() and value.decode(errors="ignore").encode() != value:
                    faults[place] = "the message is not UTF-8"
        return faults

    def _classify(
        self, messages: Sequence[Message], columns: Columns
    ) -> tuple[Mask, dict[int, str]]:
        """The topic says what a message is, or else its type, or else its fields."""
        faults: dict[int, str] = {}
        nowhere = np.zeros(len(messages), np.bool_)
        labelled = _given(columns["y"]) if self._needs.label else nowhere
        predicted = np.logical_or.reduce([_given(columns[field.name]) for field in self._evidence])
        if self._settings.label_topic:
            said_label = _equal(list(map(self._get.topic, messages)), self._settings.label_topic)
            said_prediction = ~said_label
        elif any(columns["type"]):
            said_label = _equal(columns["type"], Raw(b'"label"'))
            said_prediction = _equal(columns["type"], Raw(b'"prediction"'))
        else:
            said_label = said_prediction = nowhere
        is_label = said_label | (labelled & ~said_prediction)

        def refuse(rows: Mask, reason: str) -> None:
            faults.update(dict.fromkeys(_rows(rows), reason))

        y, prediction = self._fields.y, " or ".join(f"`{f.spelling}`" for f in self._evidence)
        if self._needs.label:
            refuse(
                ~_given(columns["id"]),
                f"`{self._fields.id}` is missing; it joins a label to its prediction",
            )
        refuse(is_label & ~labelled, f"a label needs `{y}`")
        or_label = f", and a label `{y}`" if self._needs.label else ""
        refuse(~is_label & ~predicted, f"a prediction needs {prediction}{or_label}")
        refuse(
            labelled & predicted & ~said_label & ~said_prediction,
            f"the message has both `{y}` and {prediction}: send two messages, or set "
            f'`{self._settings.type_field}` to "prediction" or "label"',
        )
        return is_label, faults

    def _events(self, columns: Columns, is_label: Mask) -> Events:
        keys, key_codes = _coded(columns["key"])
        time = _seconds(columns["time"])
        value, payload = np.full(len(is_label), np.nan), None
        if self._needs.prediction == "probabilities":
            payload = _present(columns["probabilities"])
        elif self._needs.prediction:
            value = _numbers(columns[self._needs.prediction])
        if self._needs.label == "number":
            value = np.where(is_label, _numbers(columns["y"]), value)
        elif self._needs.label == "text":
            choices = zip(is_label.tolist(), columns["y"], payload or repeat(None), strict=False)
            payload = [_text(label) if chosen else other for chosen, label, other in choices]
        if self._needs.label and _present(columns["label_time"]):
            arrived = _seconds(columns["label_time"])
            time = np.where(is_label & ~np.isnan(arrived), arrived, time)
        optional: dict[str, Any] = {
            name: _numbers(columns[name]) for name in schema.CONTEXT if _present(columns[name])
        }
        if any(columns["horizon"]):
            optional["horizon"] = np.nan_to_num(_numbers(columns["horizon"])).astype(np.int64)
        identity = identify(keys, key_codes, list(map(str, columns["id"])))
        features = _present(columns.get("features", ()))
        return Events(
            is_label, keys, key_codes, identity, time, value, payload, features, **optional
        )


def _rows(mask: Mask) -> list[int]:
    rows: list[int] = np.flatnonzero(mask).tolist()
    return rows


def _given(column: Sequence[Any]) -> Mask:
    return np.frombuffer(bytes(map(is_not, column, repeat(None))), np.bool_)


def _equal(column: Sequence[Any], wanted: object) -> Mask:
    return np.array([item == wanted for item in column], np.bool_)


def _present(column: Sequence[Any]) -> Sequence[Any] | None:
    return column if column.count(None) < len(column) else None


def _numbers(column: Sequence[Any]) -> Floats:
    return np.array(column, np.float64)


def _text(name: str | int | None) -> str:
    """As a file would spell it."""
    return "" if name is None else str(name).lower() if isinstance(name, bool) else str(name)


def _coded(keys: Sequence[Any]) -> tuple[list[str], Ints]:
    distinct = dict.fromkeys(keys)
    if set(map(type, distinct)) - {str}:
        return _coded(list(map({key: _text(key) for key in distinct}.__getitem__, keys)))
    codes = dict(zip(distinct, count(), strict=False))
    return list(codes), np.fromiter(map(codes.__getitem__, keys), np.int64, len(keys))


def _seconds(times: Sequence[Any]) -> Floats:
    """A number's size gives its unit, from seconds to nanoseconds. A date without a zone is UTC."""
    if not _present(times):
        return np.full(len(times), np.nan)
    try:
        ticks = _numbers(times)
    except TypeError:
        ticks = _numbers([_epoch(t) if isinstance(t, datetime) else t for t in times])
    finer = np.searchsorted(_LATEST_SECONDS * np.array([1, 1e3, 1e6]), np.abs(ticks), "right")
    seconds: Floats = ticks / np.array([1, 1e3, 1e6, 1e9])[finer]
    return seconds


def _epoch(date: datetime) -> float:
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
