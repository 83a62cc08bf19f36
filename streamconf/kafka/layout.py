"""The topics of a deployment: create them, and check that they fit each other."""

from typing import NamedTuple

from streamconf.engine.config.kafka import KafkaSettings
from streamconf.errors import SettingError
from streamconf.kafka.clients.interface import MAX_REQUEST_BYTES
from streamconf.kafka.cluster import Cluster
from streamconf.kafka.state_log import CHUNK_BYTES, Owner

DEFAULT_PARTITIONS = 4
FRAMING_BYTES = 16 << 10  # Room for a record's headers and its batch's.

# The worker alone deletes state. Small segments let the broker free the disk soon after.
_STATE_MUST_HAVE = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_STATE_SETTINGS = _STATE_MUST_HAVE | {"segment.bytes": str(64 << 20)}
_DEAD_LETTER_SETTINGS = {"max.message.bytes": str(MAX_REQUEST_BYTES)}


class Layout(NamedTuple):
    owner: Owner
    partition_counts: dict[str, int]
    room: dict[str, int]
    """The most bytes of key and value that each written topic takes in one message."""

    def place(self, topic: str, partition: int) -> tuple[str, int]:
        """Where an input partition writes, so that each key's outputs stay in order."""
        return topic, partition % self.partition_counts[topic]


def create_topics(
    cluster: Cluster, settings: KafkaSettings, partitions: int | None, replicas: int | None
) -> list[str]:
    """Create those that are missing, with as many partitions as an input that exists."""
    existing = cluster.partition_counts(settings.topics)
    for topic in filter(existing.__contains__, _co_partitioned(settings)):
        if partitions not in (None, existing[topic]):
            raise SettingError(
                f"topic {topic} has {existing[topic]} partitions, and the inputs and the state "
                f"need the same number, not {partitions}"
            )
        partitions = existing[topic]
    special = {
        settings.state_topic: _STATE_SETTINGS,
        settings.dead_letter_topic: _DEAD_LETTER_SETTINGS,
    }
    missing = {topic: special.get(topic, {}) for topic in settings.topics if topic not in existing}
    if missing:
        cluster.create_topics(missing, partitions or DEFAULT_PARTITIONS, replicas)
    return list(missing)


def count_partitions(
    cluster: Cluster, settings: KafkaSettings, owner: Owner | None = None
) -> dict[str, int]:
    """Of every topic, checked against each other and against what `owner` started with."""
    counts = cluster.partition_counts(settings.topics)
    if missing := [topic for topic in settings.topics if topic not in counts]:
        raise SettingError(
            f"missing topics: {', '.join(missing)}. Create them with `streamconf topics`"
        )
    if len({counts[topic] for topic in _co_partitioned(settings)}) > 1:
        found = ", ".join(f"{topic} has {counts[topic]}" for topic in _co_partitioned(settings))
        raise SettingError(
            f"the inputs and the state need equal partition counts, but {found}. Adding "
            "partitions moves keys away from their calibration: see docs/kafka.md"
        )
    if owner:
        Owner(owner.group, owner.topics, counts[settings.input_topic]).require(owner)
    return counts


def check_layout(cluster: Cluster, settings: KafkaSettings) -> Layout:
    counts = count_partitions(cluster, settings)
    written = {topic: cluster.topic_settings(topic) for topic in settings.written_topics}
    state = written[settings.state_topic]
    for name, needed in _STATE_MUST_HAVE.items():
        if state[name] != needed:
            raise SettingError(
                f"topic {settings.state_topic} has {name}={state[name]}, which would lose state: "
                f"set it to {needed}"
            )
    limits = {topic: int(found["max.message.bytes"]) for topic, found in written.items()}
    for topic, limit in limits.items():
        if limit < (needed_bytes := CHUNK_BYTES + FRAMING_BYTES):
            raise SettingError(f"topic {topic} needs max.message.bytes of at least {needed_bytes}")
    room = {topic: min(limit, MAX_REQUEST_BYTES) - FRAMING_BYTES for topic, limit in limits.items()}
    owner = Owner(settings.group, tuple(settings.input_topics), counts[settings.input_topic])
    return Layout(owner, counts, room)


def _co_partitioned(settings: KafkaSettings) -> list[str]:
    return [*settings.input_topics, settings.state_topic]
