"""Reads and trims the state topic."""

import logging
import math
import time
from collections.abc import Generator, Iterator
from typing import TypeVar

from streamconf.engine.config.kafka import KafkaSettings
from streamconf.errors import StreamconfError
from streamconf.kafka.clients import client_classes
from streamconf.kafka.cluster import Cluster
from streamconf.kafka.logs import log
from streamconf.kafka.state_log import LogReader, Owner, read_key

T = TypeVar("T")

POLL_SECONDS = 0.02
LONG_WAIT_SECONDS = 2.0

StoredRecord = tuple[int, bytes | None, bytes | None]


def completed(steps: Generator[None, None, T]) -> T:
    """For a caller that has nothing to do between a reader's steps."""
    try:
        while True:
            next(steps)
    except StopIteration as end:
        result: T = end.value
        return result


class Store:
    """Its readers are generators that yield often, so that their caller can stay in the group."""

    def __init__(self, cluster: Cluster, settings: KafkaSettings, owner: Owner) -> None:
        self._cluster, self._topic, self.owner = cluster, settings.state_topic, owner
        self._consumer = client_classes(settings)[0](settings, join_group=False)

    def read(self, partition: int) -> Generator[None, None, LogReader]:
        reader = LogReader(self.owner)
        for records in self._records(partition, self._cluster.span((self._topic, partition))):
            for record in records:
                reader.add(*record)
            yield
        return reader

    def ends_with(self, partition: int, offset: int, count: int) -> Generator[None, None, bool]:
        """Whether the log holds just `count` records from `offset` on."""
        span = self._cluster.span((self._topic, partition))
        if offset not in span:
            return False
        for records in self._records(partition, range(offset, span.stop)):
            count -= len(records)
            if count < 0:
                break
            yield
        return count == 0

    def check_owner(self) -> None:
        """Refuse another deployment's log before any partition, even an empty one, is written."""
        for records in self._records(0, self._cluster.span((self._topic, 0))):
            if records:
                self.owner.require(read_key(records[0][1]).owner)
                return

    def starting_offsets(self, partition: int) -> dict[str, int]:
        """For a partition with no state: the group's, if it has any, or else the oldest."""
        places = [(topic, partition) for topic in self.owner.topics]
        if committed := self._cluster.group_offsets(places):
            message = "the group has offsets but no state: going on from them, uncalibrated"
            log(logging.WARNING, "no_state", message, partition=partition)
        return {at[0]: committed.get(at, self._cluster.span(at).start) for at in places}

    def _records(self, partition: int, span: range) -> Iterator[list[StoredRecord]]:
        """Ends on position, since markers take offsets, and so waits out an open transaction."""
        if not span:
            return
        place, get = (self._topic, partition), self._consumer.get
        self._consumer.read_from({place: span.start})
        report_at = time.monotonic() + LONG_WAIT_SECONDS
        while (self._consumer.position(place) or 0) < span.stop:
            messages = self._consumer.poll(POLL_SECONDS, 1000).get(place, [])
            yield [(get.offset(one), get.key(one), get.value(one)) for one in messages]
            if messages:
                report_at = time.monotonic() + LONG_WAIT_SECONDS
            elif time.monotonic() > report_at:
                report_at = math.inf
                message = "waiting for the last owner's transaction to end or time out"
                log(logging.INFO, "waiting", message, partition=partition)
        self._consumer.read_from({})

    def trim(self, partition: int, snapshot_offset: int) -> None:
        try:
            self._cluster.delete_before((self._topic, partition), snapshot_offset)
        except StreamconfError as error:
            message = f"old state stays until the next snapshot: {error}"
            log(logging.WARNING, "trim_failed", message, partition=partition)

    def close(self) -> None:
        self._consumer.close()
