"""One membership of the consumer group: collect, restore, commit, until something fails.

A transaction holds, in this order: the state records, outputs and dead letters of each partition;
then, once all those are stored, the input offsets, which the group refuses from a member that it
has replaced; then the commit. A failure ends the session, and its memory with it.
"""

import contextlib
import logging
import time
from collections.abc import Iterator

from streamconf.engine.tasks import task_class
from streamconf.kafka.clients import client_classes
from streamconf.kafka.clients.interface import Assignment, Outgoing, Place
from streamconf.kafka.cluster import Cluster
from streamconf.kafka.decode import Decoder
from streamconf.kafka.layout import check_layout, count_partitions
from streamconf.kafka.logs import log
from streamconf.kafka.observer import Observer
from streamconf.kafka.partition import Partition, Share
from streamconf.kafka.recovery import Recovery
from streamconf.kafka.store import Store

FIRST_BATCH, LARGEST_BATCH = 1000, 20_000
BATCH_SECONDS = 1.0  # Batches shrink to fit, so a slow learner cannot hold up the group.
RESTORE_SLICE_SECONDS = 0.25
SHORTEST_POLL_SECONDS = 0.005


class Session:
    def __init__(
        self,
        cluster: Cluster,
        recovery: Recovery,
        observer: Observer,
        transactional_id: str,
        cleanup: contextlib.ExitStack,
    ) -> None:
        self._cluster, self._recovery, self._observer = cluster, recovery, observer
        self._config = config = recovery.config
        self._settings = settings = config.kafka
        self.layout = check_layout(cluster, settings)
        consumer, producer = client_classes(settings)
        self._decoder = Decoder(config, task_class(config).needs, consumer.get)
        # First, as it aborts what the last session left open, for which a restore would wait.
        self._producer = producer(settings, transactional_id)
        cleanup.callback(self._producer.close)
        self._store = Store(cluster, settings, self.layout.owner)
        cleanup.callback(self._store.close)
        self._store.check_owner()
        self._consumer = consumer(settings, join_group=True)
        cleanup.callback(self._consumer.close)

        self._assignment: Assignment | None = None
        self._partitions: dict[int, Partition] = {}
        self._restoring: Iterator[None] | None = None
        self._reading: set[Place] = set()
        self._batch_limit = FIRST_BATCH
        self._next_commit = 0.0

    def step(self) -> None:
        self._collect()
        if self._assignment:
            self._restore_a_while()
            self._commit(self._prepare(self._batch_limit))
        self._observer.stands(self._partitions.values(), bool(self._assignment), self._lag)

    def finish(self) -> None:
        """Leave no journal behind a learner, which the next release may be unable to repeat."""
        if self._config.learner and self._assignment:
            for partition in self._serving():
                partition.ask_for_snapshot()
            while shares := self._prepare(0):
                self._commit(shares)

    def _serving(self) -> list[Partition]:
        return [partition for partition in self._partitions.values() if partition.serving]

    def _collect(self) -> None:
        inboxes = {p.number: p.inbox for p in self._serving() if p.inbox}
        wanted = {at: to for inbox in inboxes.values() for at, to in inbox.wanted().items()}
        if wanted.keys() != self._reading:
            self._consumer.read_from(wanted)
            self._reading = set(wanted)
        room = self._batch_limit - sum(len(inbox.ready) for inbox in inboxes.values())
        deadline = 0.0 if self._restoring else self._next_commit
        while True:
            seconds = max(deadline - time.monotonic(), SHORTEST_POLL_SECONDS)
            fetched = self._consumer.poll(seconds, max(room, 1))
            if self._consumer.assignment is not self._assignment:
                self._reassign(self._consumer.assignment)
                return
            for place, messages in fetched.items():
                inboxes[place[1]].add(place, messages)
                room -= len(messages)
            if room <= 0 or time.monotonic() >= deadline:
                break
        self._next_commit = time.monotonic() + self._settings.commit_interval_ms / 1000
        for inbox in inboxes.values():
            inbox.release(lambda place: self._unfetched(place) == 0)

    def _unfetched(self, place: Place) -> int | None:
        position, end = self._consumer.position(place), self._consumer.end(place)
        return None if position is None or end is None else max(end - position, 0)

    def _lag(self) -> dict[Place, int]:
        """From the position, since transaction markers after the last message are no lag."""
        inboxes = [partition.inbox for partition in self._serving() if partition.inbox]
        return {
            place: waiting + unfetched
            for inbox in inboxes
            for place, waiting in inbox.waiting().items()
            if place in self._reading and (unfetched := self._unfetched(place)) is not None
        }

    def _reassign(self, assignment: Assignment | None) -> None:
        """Engines are kept through a rebalance, since most partitions come straight back."""
        self._assignment, self._restoring, self._reading = assignment, None, set()
        for partition in self._partitions.values():
            partition.suspend()
        if assignment:
            numbers = sorted(assignment.partitions)
            log(logging.INFO, "assigned", "the group gave out its partitions", partitions=numbers)
            self.check_partition_counts()
            get = self._consumer.get
            self._partitions = {
                number: self._partitions.get(number)
                or Partition(number, self._config, self.layout, self._decoder, get)
                for number in numbers
            }

    def check_partition_counts(self) -> None:
        count_partitions(self._cluster, self._settings, self.layout.owner)

    def _restore_a_while(self) -> None:
        deadline = time.monotonic() + RESTORE_SLICE_SECONDS
        while (now := time.monotonic()) < deadline:
            if self._restoring is None:
                due = [
                    p for p in self._partitions.values() if not p.serving and p.rebuild_at <= now
                ]
                if not due:
                    return
                self._restoring = self._restore(min(due, key=lambda p: (not p.state, p.rebuild_at)))
            if next(self._restoring, StopIteration) is StopIteration:
                self._restoring = None

    def _restore(self, partition: Partition) -> Iterator[None]:
        number, state, started = partition.number, partition.state, time.monotonic()
        if not (state and state.tail and (yield from self._store.ends_with(number, *state.tail))):
            state = partition.state = None  # Frees the old engine before the new one is built.
            state = yield from self._recovery.recover(self._store, number)
            self._observer.restored(number, state, time.monotonic() - started)
        topics = self._settings.input_topics
        partition.resume(state, {topic: self._cluster.span((topic, number)) for topic in topics})

    def _prepare(self, limit: int) -> dict[int, Share]:
        started = time.monotonic()
        shares = {p.number: share for p in self._serving() if (share := p.prepare(limit))}
        count = sum(share.messages for share in shares.values())
        if count and not any(share.starts_snapshot for share in shares.values()):
            affordable = int(count * BATCH_SECONDS / max(time.monotonic() - started, 1e-3))
            self._batch_limit = max(1, min(affordable, 2 * self._batch_limit, LARGEST_BATCH))
        return shares

    def _commit(self, shares: dict[int, Share]) -> None:
        if not shares:
            return
        assert self._assignment
        started = time.monotonic()
        outgoing = [
            Outgoing(
                (self._settings.state_topic, number),
                [key for key, _ in share.records],
                [value for _, value in share.records],
            )
            for number, share in shares.items()
        ]
        outgoing += [item for share in shares.values() for item in share.outgoing]
        offsets = {
            (topic, number): offset
            for number, share in shares.items()
            for topic, offset in share.state.offsets.items()
        }
        first_offsets = self._producer.commit(outgoing, offsets, self._assignment)
        self._observer.committed(shares, time.monotonic() - started)
        for (number, share), first in zip(shares.items(), first_offsets, strict=False):
            share.state.tail = first, len(share.records)
            if share.starts_snapshot:
                share.state.snapshot_offset = first
            if share.ends_snapshot:
                self._store.trim(number, share.state.snapshot_offset)
