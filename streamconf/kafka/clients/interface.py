"""What the worker needs of a Kafka client."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from streamconf.engine.config.kafka import KafkaSettings
from streamconf.errors import SettingError, StreamconfError

MAX_REQUEST_BYTES = 16 << 20
MAX_POLL_INTERVAL_MS = 300_000

Message = Any  # The client's own record, read through `Getters`: a copy would cost more than it.
Place = tuple[str, int]  # topic, partition
Headers = list[tuple[str, bytes]]


class KafkaFailureError(StreamconfError):
    """A request failed in a way that connecting again may mend."""


def failure(cause: str) -> StreamconfError:
    """The error to raise for a client's own; waiting does not mend a missing permission."""
    if "authorization" in cause.lower():
        return SettingError(f"Kafka refused access ({cause}): grant the ACLs in docs/kafka.md")
    return KafkaFailureError(cause)


class Getters(NamedTuple):
    topic: Callable[[Message], str]
    offset: Callable[[Message], int]
    timestamp: Callable[[Message], int]
    key: Callable[[Message], bytes | None]
    value: Callable[[Message], bytes | None]


class Outgoing(NamedTuple):
    """One or more messages for one partition of a topic."""

    place: Place
    keys: Sequence[bytes | None]
    values: Sequence[bytes]
    headers: Headers | None = None


@dataclass(frozen=True, eq=False)
class Assignment:
    """The partitions that one generation of the group gave this member."""

    partitions: frozenset[int]
    # Taken when the partitions were given. Asked for later, a client that has been thrown out
    # of the group answers with no generation at all, and the broker then fences nothing.
    membership: Any


class Consumer(ABC):
    """Reads committed messages, and only from where `read_from` says."""

    get: ClassVar[Getters]
    assignment: Assignment | None = None
    """None while the group rebalances. It changes only in `poll`, and all reading then stops."""

    @abstractmethod
    def __init__(self, settings: KafkaSettings, *, join_group: bool) -> None: ...

    @abstractmethod
    def read_from(self, offsets: dict[Place, int]) -> None:
        """Read these places from these offsets, and no others."""

    @abstractmethod
    def poll(self, seconds: float, limit: int) -> dict[Place, list[Message]]: ...

    @abstractmethod
    def position(self, place: Place) -> int | None:
        """The next offset to read, which also passes markers and aborted messages."""

    @abstractmethod
    def end(self, place: Place) -> int | None:
        """The end offset that the last fetch reported."""

    @abstractmethod
    def close(self) -> None: ...


class Producer(ABC):
    """Writes messages. After any failure it must be closed and never used again."""

    @abstractmethod
    def __init__(self, settings: KafkaSettings, transactional_id: str | None = None) -> None:
        """Taking a transactional id aborts what its last holder left open."""

    @abstractmethod
    def send(self, outgoing: Iterable[Outgoing]) -> list[int]:
        """Write, wait until all is stored, and return the first offset of each item."""

    @abstractmethod
    def commit(
        self, outgoing: Iterable[Outgoing], offsets: dict[Place, int], assignment: Assignment
    ) -> list[int]:
        """`send` and move the group's offsets, in one transaction.

        The messages are stored before the offsets are offered. So if the group still accepts
        the offsets, any later owner finds this transaction in the state topic and waits for it.
        """

    @abstractmethod
    def close(self) -> None: ...
