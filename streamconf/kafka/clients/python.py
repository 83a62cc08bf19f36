"""The client interface on kafka-python."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from operator import attrgetter
from typing import Any, TypeVar

from kafka import (
    ConsumerRebalanceListener,
    KafkaConsumer,
    KafkaProducer,
    OffsetAndMetadata,
    TopicPartition,
)
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.errors import KafkaError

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
from streamconf.kafka.clients.security import security_options

T = TypeVar("T")

JOIN_WAIT_SECONDS = 1.0
CLOSE_SECONDS = 3.0


def connection_options(settings: KafkaSettings) -> dict[str, Any]:
    return security_options(settings) | {
        "bootstrap_servers": list(settings.brokers),
        "bootstrap_timeout_ms": settings.connect_timeout_ms,
        "client_id": "streamconf",
        "reconnect_backoff_max_ms": 1000,
        "retry_backoff_ms": 10,  # Each retried transaction request sleeps all of it.
    }


@contextlib.contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except (KafkaError, OSError) as error:
        raise failure(str(error) or type(error).__name__) from error


def within(seconds: float, request: Callable[[], T]) -> T:
    """Give a deadline to a request: several of kafka-python's wait for ever on a dead broker."""
    answer: Future[T] = Future()

    def ask() -> None:
        try:
            answer.set_result(request())
        except BaseException as error:
            answer.set_exception(error)

    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(seconds)
    if not answer.done():
        raise KafkaFailureError(f"Kafka gave no answer in {seconds:g} s")
    with _translated_errors():
        return answer.result()


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the client's I/O thread, during `poll`, and so may not wait for the broker."""

    def __init__(self, owner: Consumer, client: KafkaConsumer) -> None:
        self._owner, self._client = owner, client

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        for place in assigned:
            self._client.seek(place, 0)  # Without a position, `poll` raises even when paused.
        self._client.pause(*assigned)
        partitions = frozenset(place.partition for place in assigned)
        self._owner.assignment = Assignment(partitions, self._client.group_metadata())

    def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        self._owner.assignment = None

    on_partitions_lost = on_partitions_revoked


class PythonConsumer(Consumer):
    get = Getters(*map(attrgetter, Getters._fields))

    def __init__(self, settings: KafkaSettings, *, join_group: bool) -> None:
        self._in_group = join_group
        with _translated_errors():
            self._client = KafkaConsumer(
                **connection_options(settings),
                group_id=settings.group if join_group else None,
                isolation_level="read_committed",
                enable_auto_commit=False,
                auto_offset_reset="none",
                allow_auto_create_topics=False,
                # No other assignor keeps partition n of two topics on one member.
                partition_assignment_strategy=[RangePartitionAssignor],
                session_timeout_ms=settings.session_timeout_ms,
                heartbeat_interval_ms=min(1000, settings.session_timeout_ms // 4),
                max_poll_interval_ms=MAX_POLL_INTERVAL_MS,
                # Few, full fetches: each costs as much as a hundred messages.
                fetch_min_bytes=64 << 10,
                fetch_max_wait_ms=max(1, settings.commit_interval_ms // 2) if join_group else 10,
                max_partition_fetch_bytes=(1 if join_group else 8) << 20,
                metrics_enabled=False,
            )
        if join_group:
            self._client.subscribe(settings.input_topics, listener=_Listener(self, self._client))
            # A leader that joins before it knows the topics hands out none of their partitions.
            seconds = settings.connect_timeout_ms / 1000
            within(
                seconds, lambda: list(map(self._client.partitions_for_topic, settings.input_topics))
            )

    def read_from(self, offsets: dict[Place, int]) -> None:
        places = [TopicPartition(*place) for place in offsets]
        if not self._in_group:
            self._client.assign(places)
        self._client.pause(*self._client.assignment().difference(places))
        for place in places:
            self._client.seek(place, offsets[place])
        self._client.resume(*places)

    def poll(self, seconds: float, limit: int) -> dict[Place, list[Message]]:
        with _translated_errors():
            fetched: dict[Place, list[Message]] = self._client.poll(seconds * 1000, limit)
            if self._in_group and self.assignment is None:
                # A join that completes between two polls is thrown away, so stay in one.
                deadline = time.monotonic() + JOIN_WAIT_SECONDS
                while self.assignment is None and time.monotonic() < deadline:
                    self._client.poll(250)
        return fetched

    def position(self, place: Place) -> int | None:
        with _translated_errors():
            position: int | None = self._client.position(TopicPartition(*place), timeout_ms=0)
        return position

    def end(self, place: Place) -> int | None:
        end: int | None = self._client.highwater(TopicPartition(*place))
        return end

    def close(self) -> None:
        with contextlib.suppress(KafkaFailureError):
            within(2 * CLOSE_SECONDS, lambda: self._client.close(False, CLOSE_SECONDS * 1000))


class PythonProducer(Producer):
    def __init__(self, settings: KafkaSettings, transactional_id: str | None = None) -> None:
        self._seconds = settings.transaction_timeout_ms / 1000
        with _translated_errors():
            self._client = KafkaProducer(
                **connection_options(settings),
                transactional_id=transactional_id,
                transaction_timeout_ms=settings.transaction_timeout_ms,
                enable_idempotence=True,
                allow_auto_create_topics=False,
                batch_size=256 << 10,
                linger_ms=1000,  # `send` flushes, and until then the I/O thread may sleep.
                max_request_size=MAX_REQUEST_BYTES,
                metrics_enabled=False,
            )
        if transactional_id:
            try:
                within(
                    self._seconds + settings.connect_timeout_ms / 1000,
                    self._client.init_transactions,
                )
            except BaseException:
                self.close()
                raise

    def send(self, outgoing: Iterable[Outgoing]) -> list[int]:
        return within(self._seconds, lambda: self._send(outgoing))

    def _send(self, outgoing: Iterable[Outgoing]) -> list[int]:
        send = self._client.send
        receipts = [
            [
                send(topic, value, key, headers, partition)
                for key, value in zip(keys, values, strict=True)
            ]
            for (topic, partition), keys, values, headers in outgoing
        ]
        self._client.flush()
        for item in receipts:
            if error := next(filter(None, map(attrgetter("exception"), item)), None):
                raise error
        return [item[0].get().offset for item in receipts]

    def commit(
        self, outgoing: Iterable[Outgoing], offsets: dict[Place, int], assignment: Assignment
    ) -> list[int]:
        def transact() -> list[int]:
            self._client.begin_transaction()
            first_offsets = self._send(outgoing)
            self._client.send_offsets_to_transaction(
                {TopicPartition(*at): OffsetAndMetadata(to, "", -1) for at, to in offsets.items()},
                assignment.membership,
            )
            self._client.commit_transaction()
            return first_offsets

        return within(self._seconds, transact)

    def close(self) -> None:
        # Closing flushes first, and a flush that runs out of time skips the rest of the closing.
        try:
            self._client.close(timeout=0)
        except KafkaError:
            self._client._sender.force_close()
