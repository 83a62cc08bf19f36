"""The client interface on confluent-kafka, which wraps librdkafka."""

import contextlib
import logging
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import filterfalse, groupby, islice
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from streamconf.engine.config.kafka import KafkaSettings
from streamconf.kafka.clients.interface import (
    MAX_POLL_INTERVAL_MS,
    MAX_REQUEST_BYTES,
    Assignment,
    Consumer,
    Getters,
    KafkaFailureError,
    Message,
    Outgoing,
    Place,
    Producer,
    failure,
)
from streamconf.kafka.clients.python import within
from streamconf.kafka.clients.security import LIBRDKAFKA_NAMES, security_options

_Record: Any = confluent_kafka.Message
_LEAVING_POLLS, _LEAVING_POLL_SECONDS = 4, 0.05
_GRACE_SECONDS = 1.0  # lets librdkafka's own timeout, which says more, come first


def _connection_options(settings: KafkaSettings) -> dict[str, Any]:
    options = {LIBRDKAFKA_NAMES[name]: value for name, value in security_options(settings).items()}
    return options | {
        "bootstrap.servers": ",".join(settings.brokers),
        "client.id": "streamconf",
        "allow.auto.create.topics": False,
        "reconnect.backoff.max.ms": 1000,
        "retry.backoff.ms": 10,
        "socket.nagle.disable": True,
        "enable.metrics.push": False,
        "logger": logging.getLogger("kafka.librdkafka"),
    }


@contextlib.contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        cause = error.args[0]
        text = f"{cause.name()}: {cause.str()}" if isinstance(cause, KafkaError) else str(cause)
        raise failure(text) from error


class ConfluentConsumer(Consumer):
    get = Getters(
        _Record.topic,
        _Record.offset,
        lambda message: message.timestamp()[1],
        _Record.key,
        _Record.value,
    )

    def __init__(self, settings: KafkaSettings, *, join_group: bool) -> None:
        options = _connection_options(settings) | {
            "group.id": settings.group,  # Required even of a consumer that never joins.
            "group.protocol": "classic",
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "auto.offset.reset": "error",
            "enable.partition.eof": True,
            "partition.assignment.strategy": "range",
            "session.timeout.ms": settings.session_timeout_ms,
            "heartbeat.interval.ms": min(1000, settings.session_timeout_ms // 4),
            "max.poll.interval.ms": MAX_POLL_INTERVAL_MS,
            "fetch.min.bytes": 64 << 10,
            "fetch.wait.max.ms": max(1, settings.commit_interval_ms // 2) if join_group else 10,
            "fetch.queue.backoff.ms": 10,
            "max.partition.fetch.bytes": (1 if join_group else 8) << 20,
        }
        # librdkafka's own positions are reset by another thread, some time after `assign`.
        self._positions: dict[Place, int] = {}
        self._in_group = join_group
        with _translated_errors():
            self._client = confluent_kafka.Consumer(options)
            if join_group:
                self._client.subscribe(
                    settings.input_topics, self._on_assign, self._on_revoke, self._on_revoke
                )

    def _on_assign(self, client: Any, places: list[TopicPartition]) -> None:
        if not self._in_group:
            return
        client.assign([])
        partitions = frozenset(place.partition for place in places)
        self.assignment = Assignment(partitions, client.consumer_group_metadata())

    def _on_revoke(self, client: Any, places: list[TopicPartition]) -> None:
        self.assignment = None

    def read_from(self, offsets: dict[Place, int]) -> None:
        self._positions = dict(offsets)
        with _translated_errors():
            self._client.assign([TopicPartition(*at, offset) for at, offset in offsets.items()])

    def poll(self, seconds: float, limit: int) -> dict[Place, list[Message]]:
        with _translated_errors():
            messages = self._client.consume(limit, seconds)
            notices = list(filter(_Record.error, messages))
            for notice in notices:
                if notice.error().code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(notice.error())
                self._positions[notice.topic(), notice.partition()] = notice.offset()
        fetched: dict[Place, list[Message]] = {}
        records = filterfalse(_Record.error, messages) if notices else messages
        for topic, of_topic in groupby(records, _Record.topic):
            for partition, run in groupby(of_topic, _Record.partition):
                fetched.setdefault((topic, partition), []).extend(run)
        for place, of_place in fetched.items():
            self._positions[place] = max(self._positions.get(place, 0), of_place[-1].offset() + 1)
        return fetched

    def position(self, place: Place) -> int | None:
        return self._positions.get(place)

    def end(self, place: Place) -> int | None:
        with _translated_errors():
            _, end = self._client.get_watermark_offsets(TopicPartition(*place), cached=True)
        return end if end >= 0 else None

    def close(self) -> None:
        # A rebalance callback that runs inside librdkafka's `close` can wait for ever on the
        # group's thread, which has ended by then. So leave first, and serve them while it runs.
        if self._in_group:
            with contextlib.suppress(KafkaException):
                self._client.unsubscribe()
                for _ in range(_LEAVING_POLLS):
                    self._client.consume(10_000, _LEAVING_POLL_SECONDS)
        self._in_group = False
        with contextlib.suppress(KafkaException):
            self._client.close()


class ConfluentProducer(Producer):
    def __init__(self, settings: KafkaSettings, transactional_id: str | None = None) -> None:
        self._seconds = settings.transaction_timeout_ms / 1000
        options = _connection_options(settings) | {
            "enable.idempotence": True,
            "message.max.bytes": MAX_REQUEST_BYTES,
            "batch.size": 256 << 10,
            "linger.ms": 100,  # `send` flushes.
            "queue.buffering.max.messages": 0,  # No limit: the caller's batches are bounded.
            "message.timeout.ms": settings.transaction_timeout_ms,
        }
        if transactional_id:
            options["transactional.id"] = transactional_id
            options["transaction.timeout.ms"] = settings.transaction_timeout_ms
        self._transactional = bool(transactional_id)
        with _translated_errors():
            self._client = confluent_kafka.Producer(options)
            if transactional_id:
                self._client.init_transactions(self._seconds + settings.connect_timeout_ms / 1000)
            # Left to find a topic on its first message, librdkafka takes up to a second.
            for topic in settings.topics:
                self._client.list_topics(topic, self._seconds)

    def send(self, outgoing: Iterable[Outgoing]) -> list[int]:
        first_offsets: list[int] = []
        errors: list[KafkaError] = []

        def note_error(error: KafkaError | None, message: Any) -> None:
            if error:
                errors.append(error)

        def note_first(index: int, error: KafkaError | None, message: Any) -> None:
            note_error(error, message)
            first_offsets[index] = message.offset()

        # A lost message fails its transaction by itself, which saves a call for each.
        on_rest = None if self._transactional else note_error
        produce: Any = self._client.produce
        with _translated_errors():
            for index, ((topic, partition), keys, values, headers) in enumerate(outgoing):
                first_offsets.append(-1)
                send = partial(produce, headers=headers) if headers else produce
                send(topic, values[0], keys[0], partition, partial(note_first, index))
                for key, value in islice(zip(keys, values, strict=True), 1, None):
                    send(topic, value, key, partition, on_rest)
            if self._client.flush(self._seconds):
                raise KafkaFailureError(f"Kafka gave no answer in {self._seconds:g} s")
            if errors:
                raise KafkaException(errors[0])
        return first_offsets

    def commit(
        self, outgoing: Iterable[Outgoing], offsets: dict[Place, int], assignment: Assignment
    ) -> list[int]:
        places = [TopicPartition(*place, offset) for place, offset in offsets.items()]
        with _translated_errors():
            self._client.begin_transaction()
            first_offsets = self.send(outgoing)
            # After a broker restart this can wait for ever, whatever its timeout. The next
            # session's producer fences this one, so a call that is left behind can do no harm.
            send_offsets = self._client.send_offsets_to_transaction
            arguments = places, assignment.membership, self._seconds
            within(self._seconds + _GRACE_SECONDS, partial(send_offsets, *arguments))
            self._client.commit_transaction(self._seconds)
        return first_offsets

    def close(self) -> None:
        with contextlib.suppress(KafkaException):
            self._client.purge(blocking=False)
        del self._client
