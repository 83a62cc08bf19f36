"""Questions and chores for the cluster. They are rare, so kafka-python does them for any client."""

import contextlib
import logging
import ssl
import time
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeVar

from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType, OffsetSpec
from kafka.errors import KafkaError, RetriableError, UnknownTopicOrPartitionError, for_code

from streamconf.engine.config.kafka import KafkaSettings
from streamconf.errors import SettingError, StreamconfError
from streamconf.kafka.clients.interface import KafkaFailureError, Place, failure
from streamconf.kafka.clients.python import connection_options, within
from streamconf.kafka.clients.security import PASSWORD, USERNAME

T = TypeVar("T")

CREATE_SECONDS = 60
RETRY_SECONDS = 0.2


class Cluster:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._admin = _connect(settings)

    def partition_counts(self, topics: list[str]) -> dict[str, int]:
        """Of those topics that exist."""
        counts = {}
        for topic in self._ask(lambda: self._admin.describe_topics(topics)):
            if not topic["error_code"]:
                counts[topic["name"]] = len(topic["partitions"])
            elif (error := for_code(topic["error_code"])) is not UnknownTopicOrPartitionError:
                raise failure(f"{error.__name__} for topic {topic['name']}")
        return counts

    def topic_settings(self, topic: str) -> dict[str, str]:
        resource = ConfigResource(ConfigResourceType.TOPIC, topic)
        found = self._ask(lambda: self._admin.describe_configs([resource], config_filter="all"))
        if not found["topic"][topic]:
            raise failure(f"authorization to describe the configs of topic {topic} is missing")
        return {name: entry["value"] for name, entry in found["topic"][topic].items()}

    def create_topics(
        self, topics: dict[str, dict[str, str]], partitions: int, replicas: int | None
    ) -> None:
        shape = {"num_partitions": partitions, "replication_factor": replicas or -1}
        wanted = {topic: shape | {"configs": configs} for topic, configs in topics.items()}
        within(CREATE_SECONDS, lambda: self._admin.create_topics(wanted, wait_for_metadata=True))

    def span(self, place: Place) -> range:
        """The offsets that a partition holds, including those of open transactions."""
        return range(
            self._offset(place, OffsetSpec.EARLIEST), self._offset(place, OffsetSpec.LATEST)
        )

    def _offset(self, place: Place, which: Any) -> int:
        at = TopicPartition(*place)
        return int(self._ask(lambda: self._admin.list_partition_offsets({at: which}))[at].offset)

    def group_offsets(self, places: Iterable[Place]) -> dict[Place, int]:
        group, wanted = self._settings.group, [TopicPartition(*place) for place in places]
        found = self._ask(lambda: self._admin.list_group_offsets({group: wanted}))[group]
        return {place: entry.offset for place, entry in found.items() if entry.offset >= 0}

    def delete_before(self, place: Place, offset: int) -> None:
        self._ask(lambda: self._admin.delete_records({TopicPartition(*place): offset}))

    def _ask(self, request: Callable[[], T]) -> T:
        """The admin client gives up on the first broker that is away, though another may answer."""
        seconds = self._settings.connect_timeout_ms / 1000
        deadline = time.monotonic() + seconds
        while True:
            try:
                return within(seconds, request)
            except KafkaFailureError as error:
                if not isinstance(error.__cause__, RetriableError):
                    raise
                if time.monotonic() > deadline:
                    raise KafkaFailureError(
                        f"no answer from Kafka in {seconds:g} s ({error})"
                    ) from error
                time.sleep(RETRY_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(KafkaFailureError):
            self._ask(self._admin.close)


class _Causes(logging.Handler):
    """kafka-python reports any failed start as a timeout, and only logs the cause."""

    def __init__(self) -> None:
        super().__init__()
        self.errors: list[Exception] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.WARNING:
            self.errors += [cause for cause in record.args or () if isinstance(cause, Exception)]


def _connect(settings: KafkaSettings) -> Any:
    causes, logger = _Causes(), logging.getLogger("kafka.net.manager")
    logger.addHandler(causes)
    try:
        return KafkaAdminClient(**connection_options(settings))
    except KafkaError as error:
        raise _explain(settings, causes.errors or [error]) from error
    finally:
        logger.removeHandler(causes)


def _explain(settings: KafkaSettings, causes: list[Exception]) -> StreamconfError:
    brokers = ", ".join(settings.brokers)
    for cause in causes:
        if "sasl" in repr(cause).lower():
            return SettingError(
                f"authentication failed at {brokers} ({cause}): check {USERNAME}, {PASSWORD} "
                "and kafka.sasl_mechanism"
            )
        if isinstance(cause, ssl.SSLError) or "ssl" in repr(cause).lower():
            return SettingError(
                f"TLS failed with {brokers} ({cause}): check kafka.ca_file, the broker's name in "
                "its certificate, and that this listener speaks TLS"
            )
    # A broker that refuses a password may hang up before the client has read why.
    if settings.sasl_mechanism and all("disconnected" in str(cause) for cause in causes):
        return SettingError(
            f"authentication failed at {brokers}, or the listener takes no SASL: it hung up each "
            f"time. Check {USERNAME}, {PASSWORD}, kafka.sasl_mechanism and kafka.tls"
        )
    return KafkaFailureError(
        f"no Kafka broker answered at {brokers} ({causes[0]}): check kafka.brokers, and whether "
        "this listener needs kafka.tls or kafka.sasl_mechanism"
    )
