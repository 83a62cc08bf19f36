"""The `[kafka]` section: where the worker reads and writes, and how it connects."""

import re
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from streamconf.errors import SettingError

_LEGAL_TOPIC = re.compile(r"[A-Za-z0-9._-]{1,249}")


class KafkaSettings(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A topic that is left unnamed is named after the group.

    >>> KafkaSettings(group="sales").output_topic
    'sales-intervals'
    """

    brokers: Annotated[tuple[str, ...], Meta(min_length=1)] = ("127.0.0.1:9092",)
    group: Annotated[str, Meta(min_length=1)] = "streamconf"
    client: Literal["kafka-python", "confluent-kafka"] = "kafka-python"

    input_topic: str = ""
    label_topic: str | None = None
    output_topic: str = ""
    outcome_topic: str | None = None
    alarm_topic: str = ""
    dead_letter_topic: str = ""
    state_topic: str = ""
    pass_through: tuple[str, ...] = ()
    type_field: str = "type"

    tls: bool | None = None
    ca_file: str | None = None
    certificate_file: str | None = None
    key_file: str | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None

    commit_interval_ms: Annotated[int, Meta(ge=1, le=10_000)] = 50
    connect_timeout_ms: Annotated[int, Meta(ge=100, le=300_000)] = 10_000
    session_timeout_ms: Annotated[int, Meta(ge=1000, le=300_000)] = 15_000
    transaction_timeout_ms: Annotated[int, Meta(ge=1000, le=900_000)] = 15_000
    min_journal_bytes: Annotated[int, Meta(ge=1)] = 8 << 20

    max_message_bytes: Annotated[int, Meta(ge=1, le=512 << 10)] = 256 << 10

    def __post_init__(self) -> None:
        self.input_topic = self.input_topic or f"{self.group}-events"
        self.output_topic = self.output_topic or f"{self.group}-intervals"
        self.alarm_topic = self.alarm_topic or f"{self.group}-alarms"
        self.dead_letter_topic = self.dead_letter_topic or f"{self.group}-dead-letters"
        self.state_topic = self.state_topic or f"{self.group}-state"
        for topic in self.topics:
            if not _LEGAL_TOPIC.fullmatch(topic):
                raise SettingError(
                    f"{topic!r} cannot name a topic: use up to 249 letters, digits, '.', '_' or '-'"
                )
            if self.topics.count(topic) > 1:
                raise SettingError(f"topic {topic!r} has two roles: give each its own topic")
        if bool(self.certificate_file) != bool(self.key_file):
            raise SettingError("certificate_file and key_file go together: set both")
        if self.tls is None:  # A password travels in the clear only on request.
            self.tls = bool(self.sasl_mechanism or self.ca_file or self.certificate_file)
        elif not self.tls and (self.ca_file or self.certificate_file):
            raise SettingError("ca_file and certificate_file need TLS: remove tls = false")

    @property
    def input_topics(self) -> list[str]:
        return [self.input_topic, self.label_topic] if self.label_topic else [self.input_topic]

    @property
    def written_topics(self) -> list[str]:
        written = [self.output_topic, self.alarm_topic, self.dead_letter_topic, self.state_topic]
        return [*written, self.outcome_topic] if self.outcome_topic else written

    @property
    def topics(self) -> list[str]:
        return self.input_topics + self.written_topics
