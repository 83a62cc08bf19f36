"""Brings a partition's engine back from the state topic, or starts a new one."""

import logging
import time
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, NamedTuple

from streamconf.engine.config import Config
from streamconf.engine.engine import Engine
from streamconf.engine.events import Events
from streamconf.engine.learner import LearnerError
from streamconf.engine.results import Results
from streamconf.engine.snapshots import restore, snapshot
from streamconf.errors import StateError
from streamconf.kafka.journal import Offsets, read_entry, read_offsets
from streamconf.kafka.logs import log
from streamconf.kafka.state_log import StateLog, unpack
from streamconf.kafka.store import Store
from streamconf.storage.envelope import require

LONG_REPEAT_SECONDS = 2.0
WORK_PER_SNAPSHOT = 10


@dataclass
class State:
    """A partition's memory, which between transactions equals what its log holds."""

    engine: Engine
    offsets: Offsets
    log: StateLog
    tail: tuple[int, int] | None = None
    """An offset in the state topic, and how many records lie from there to the end."""
    snapshot_offset: int = 0
    """Where the transaction that began the last snapshot starts."""
    snapshot_seconds: float = 0.0
    journal_seconds: float = 0.0
    """What the engine spent on the journal's events, and so would spend again in a restore."""

    def process(self, events: Events) -> Results:
        started = time.monotonic()
        results = self.engine.process(events)
        self.journal_seconds += time.monotonic() - started
        # With a slow learner, even a journal of few bytes takes long to repeat.
        if self.journal_seconds > max(
            LONG_REPEAT_SECONDS, WORK_PER_SNAPSHOT * self.snapshot_seconds
        ):
            self.log.stale = True
        return results

    def begin_snapshot(self) -> None:
        started = time.monotonic()
        self.log.begin_snapshot(snapshot([self.engine], self.offsets))
        self.snapshot_seconds, self.journal_seconds = time.monotonic() - started, 0.0


class Recovery(NamedTuple):
    config: Config
    initial_state: bytes | None = None
    fresh_learner: bool = False

    def recover(self, store: Store, partition: int) -> Generator[None, None, State]:
        reader = yield from store.read(partition)
        journal = reader.journal()
        state_log = StateLog(store.owner, self.config.kafka.min_journal_bytes)
        if not reader.snapshot:
            engine = self.new_engine(partition, store.owner.partitions)
            return State(engine, store.starting_offsets(partition), state_log)
        engine, stored_offsets, state_log.stale = self.load(unpack(reader.snapshot.chunks))
        state = State(engine, read_offsets(stored_offsets), state_log, (reader.last_offset, 1))
        for entry in journal:
            yield
            events, state.offsets = read_entry(unpack(entry.chunks))
            try:
                state.process(events)
            except LearnerError as error:
                raise StateError(f"on a stored event that it once took, {error}") from error
        require(set(state.offsets) == set(store.owner.topics), "it has the offsets of other topics")
        state_log.resume(reader)
        return state

    def new_engine(self, partition: int, partitions: int) -> Engine:
        if self.initial_state is None:
            return Engine(self.config)
        return self.load(self.initial_state, partitions, partition)[0]

    def load(
        self, data: bytes, partitions: int = 1, partition: int = 0
    ) -> tuple[Engine, Any, bool]:
        """The engine, its extra data, and whether its learner had to start anew.

        A learner that loads is kept even under `fresh_learner`, or each rebalance would wipe it.
        """
        try:
            [engine], extra = restore(data, self.config, partitions, only=partition)
        except StateError as error:
            if not self.fresh_learner:
                raise
            [engine], extra = restore(
                data, self.config, partitions, only=partition, fresh_learner=True
            )
            log(logging.WARNING, "fresh_learner", "the learner starts anew", cause=str(error))
            return engine, extra, True
        return engine, extra, False
