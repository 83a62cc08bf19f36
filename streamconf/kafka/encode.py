"""From the engine's results to the messages that the worker writes."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from streamconf.engine.config import Config
from streamconf.engine.engine import Engine
from streamconf.engine.results import Answers, Results
from streamconf.errors import SettingError
from streamconf.kafka import schema
from streamconf.kafka.clients.interface import Getters, Message, Outgoing
from streamconf.kafka.decode import Columns, Decoded
from streamconf.kafka.layout import Layout
from streamconf.kernels.views import Ints
from streamconf.levels import percent

MAX_REASON_LENGTH = 1000

_encode = msgspec.json.Encoder().encode  # It writes null for NaN and the infinities.


@functools.lru_cache(maxsize=64)
def _struct(spellings: tuple[str, ...]) -> Any:
    return schema.struct_of(spellings, [Any] * len(spellings))


def as_json(columns: Columns) -> list[bytes]:
    """An object for each row, without the fields that are None in it."""
    return list(map(_encode, map(_struct(tuple(columns)), *columns.values())))


def result_columns(engine: Engine, answers: Answers) -> Columns:
    statuses = np.array(engine.task.statuses, object)[answers.status]
    return {
        name: column.tolist() for name, column in {"status": statuses, **answers.columns}.items()
    }


def require_distinct(config: Config, results: Columns) -> None:
    echoed = [getattr(config.fields, name) for name in ("key", "id", "time", "horizon")]
    if taken := [name for name in (*echoed, *config.kafka.pass_through) if name in results]:
        raise SettingError(
            f"outputs have a field {taken[0]!r} of their own: it cannot pass through"
        )


class Encoder:
    def __init__(self, config: Config, layout: Layout, partition: int) -> None:
        self._fields, self._settings = config.fields, config.kafka
        self._layout, self._partition = layout, partition

    def results(self, engine: Engine, decoded: Decoded, results: Results) -> Iterator[Outgoing]:
        given, settings = decoded.columns, self._settings
        if len(rows := results.events):
            columns = self._echo(given, rows, "key", "id", "time", "horizon")
            columns |= result_columns(engine, results.answers)
            columns |= {n: _take(given[schema.PASSED + n], rows) for n in settings.pass_through}
            yield self._outgoing(settings.output_topic, given, rows, columns)
        if settings.outcome_topic and len(rows := results.outcomes.events):
            columns = self._echo(given, rows, "key", "id") | self._outcomes(engine, results)
            yield self._outgoing(settings.outcome_topic, given, rows, columns)
        if results.alarms:
            rows = np.array([raised.event for raised in results.alarms])
            columns = self._echo(given, rows, "key") | self._alarms(results)
            yield self._outgoing(settings.alarm_topic, given, rows, columns)

    def _outcomes(self, engine: Engine, results: Results) -> Columns:
        outcomes, series = results.outcomes, engine.series
        verdicts = zip(engine.task.levels, outcomes.verdicts.covered.T, strict=True)
        return {
            self._fields.horizon: [series[n].horizon or None for n in outcomes.series.tolist()],
            "prediction_time": outcomes.time.tolist(),
            "delay_seconds": outcomes.delay.tolist(),
            "y": outcomes.label.tolist(),
            **result_columns(engine, outcomes.issued),
            **{f"covered_{percent(level)}": covered.tolist() for level, covered in verdicts},
        }

    def _alarms(self, results: Results) -> Columns:
        names = ("direction", "evidence", "serial", "time", "change_serial", "change_time")
        return {
            self._fields.horizon: [raised.series.horizon or None for raised in results.alarms],
            **{name: [getattr(raised.alarm, name) for raised in results.alarms] for name in names},
        }

    def _echo(self, given: Columns, rows: Ints, *names: str) -> Columns:
        echoed: Columns = {}
        for name in names:
            if given[name].count(None) < len(given[name]):
                echoed.setdefault(getattr(self._fields, name), _take(given[name], rows))
        return echoed

    def _outgoing(self, topic: str, given: Columns, rows: Ints, columns: Columns) -> Outgoing:
        """A result that the topic cannot take, such as a huge set, must not block the partition."""
        keys, values = _take(given["message_key"], rows), as_json(columns)
        room = self._layout.room[topic]
        if max(map(len, values)) + self._settings.max_message_bytes > room:
            sizes = [len(key or b"") + len(value) for key, value in zip(keys, values, strict=True)]
            places = np.flatnonzero(np.array(sizes) > room)
            names = self._echo(given, rows[places], "key", "id", "horizon")
            notices = as_json(names | {"status": ["too_large"] * len(places)})
            for place, notice in zip(places.tolist(), notices, strict=True):
                values[place] = notice
        return Outgoing(self._layout.place(topic, self._partition), keys, values)

    def dead_letter(self, get: Getters, message: Message, reason: str) -> Outgoing:
        """The message as it came, unless the topic cannot take so much."""
        whole_key, whole_value = get.key(message), get.value(message) or b""
        room = self._layout.room[self._settings.dead_letter_topic]
        key = whole_key and whole_key[: room // 2]
        value = whole_value[: room - len(key or b"")]
        cut = len(whole_value) - len(value) + len(whole_key or b"") - len(key or b"")
        more = {"bytes_cut": cut} if cut else {}
        return self._letter(key, value, get.topic(message), get.offset(message), reason, **more)

    def lost_offsets(self, topic: str, lost: range, reason: str) -> Outgoing:
        return self._letter(None, b"", topic, lost.start, reason, offsets_lost=len(lost))

    def _letter(
        self, key: bytes | None, value: bytes, topic: str, offset: int, reason: str, **more: int
    ) -> Outgoing:
        origin = {"topic": topic, "partition": self._partition, "offset": offset}
        headers = origin | {"reason": reason[:MAX_REASON_LENGTH]} | more
        return Outgoing(
            self._layout.place(self._settings.dead_letter_topic, self._partition),
            [key],
            [value],
            [
                (f"streamconf.{name}", str(said).encode(errors="replace"))
                for name, said in headers.items()
            ],
        )


def _take(column: Sequence[Any], rows: Ints) -> list[Any]:
    return list(map(column.__getitem__, rows.tolist()))
