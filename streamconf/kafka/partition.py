"""One partition's part in a transaction: from its messages to all that must be written."""

import logging
import time
from dataclasses import dataclass, field

import numpy as np

from streamconf.engine.config import Config
from streamconf.engine.learner import LearnerError
from streamconf.engine.results import Disposition, Results
from streamconf.errors import StateError
from streamconf.kafka.clients.interface import Getters, Message, Outgoing, Place
from streamconf.kafka.decode import Decoded, Decoder
from streamconf.kafka.encode import Encoder
from streamconf.kafka.inbox import Inbox
from streamconf.kafka.journal import write_entry
from streamconf.kafka.layout import Layout
from streamconf.kafka.logs import log
from streamconf.kafka.recovery import State
from streamconf.kafka.routing import SAMPLE, RoutingWatch
from streamconf.kafka.state_log import Record

REBUILD_INTERVAL_SECONDS = 1.0


@dataclass
class Share:
    """A partition's share of one transaction."""

    state: State
    records: list[Record] = field(default_factory=list)
    outgoing: list[Outgoing] = field(default_factory=list)
    messages: int = 0
    dead_letters: list[str] = field(default_factory=list)  # Their reasons.
    results: Results | None = None
    starts_snapshot: bool = False
    ends_snapshot: bool = False


class Partition:
    def __init__(
        self, number: int, config: Config, layout: Layout, decoder: Decoder, get: Getters
    ) -> None:
        self.number = number
        self.state: State | None = None
        self.inbox: Inbox | None = None
        """None from a rebalance until `state` is known to be current."""
        self.rebuild_at = 0.0
        self._decoder, self._get = decoder, get
        self._encoder = Encoder(config, layout, number)
        self._routing = RoutingWatch(number, layout.owner.partitions)
        self._poison: dict[int, str] = {}
        self._notices: list[Outgoing] = []
        self._starts: dict[Place, int] = {}

    @property
    def serving(self) -> bool:
        return self.state is not None and self.inbox is not None

    def suspend(self) -> None:
        self.inbox, self._poison, self._notices = None, {}, []

    def resume(self, state: State, spans: dict[str, range]) -> None:
        """Read on from the state's offsets, given those that each input topic still holds."""
        self.state = state
        if self.inbox:
            return
        starts: dict[Place, int] = {}
        for topic, span in spans.items():
            offset = state.offsets[topic]
            if offset > span.stop:
                raise StateError(
                    f"partition {self.number} of {topic} ends at offset {span.stop}, but was read "
                    f"up to {offset}: the topic was recreated or truncated. Start a new group"
                )
            if lost := range(offset, span.start):
                reason = f"offsets {lost.start} to {lost[-1]} were deleted before they were read"
                log(logging.ERROR, "offsets_lost", reason, topic=topic, partition=self.number)
                self._notices.append(self._encoder.lost_offsets(topic, lost, reason))
            starts[topic, self.number] = max(offset, span.start)
        self._starts = starts
        self.inbox = Inbox(self._get, starts)

    def ask_for_snapshot(self) -> None:
        assert self.state
        self.state.log.stale = self.state.log.journal_bytes > 0

    def prepare(self, limit: int) -> Share | None:
        """Process up to `limit` messages. Memory is then ahead of Kafka until the share commits."""
        assert self.state
        assert self.inbox
        share, state_log = Share(self.state), self.state.log
        if limit and state_log.sequence is not None and (self.inbox.ready or self._notices):
            # Ending at a poisoned message commits its dead letter before the next can fail.
            batch = self.inbox.ready[: max(self._poison) + 1 if self._poison else limit]
            if not self._process(batch, share):
                return None
            del self.inbox.ready[: len(batch)]
        if state_log.snapshot_due:
            self.state.begin_snapshot()
            share.starts_snapshot = True
        if state_log.writing_snapshot:
            share.records += state_log.continue_snapshot()
            share.ends_snapshot = not state_log.writing_snapshot
        return share if share.records else None

    def _process(self, batch: list[Message], share: Share) -> bool:
        state = share.state
        decoded = self._decoder.decode(batch, self._poison)
        try:
            results = state.process(decoded.events)
        except LearnerError as error:
            self._poison = {int(decoded.places[error.event]): str(error)}
            self.state = None
            self.rebuild_at = max(time.monotonic(), self.rebuild_at + REBUILD_INTERVAL_SECONDS)
            message = f"{error}; rebuilding the partition without that event"
            log(logging.ERROR, "learner_failed", message, partition=self.number)
            return False
        refused = {int(decoded.places[row]): why for row, why in results.refusals.items()}
        faults = sorted((decoded.faults | refused).items())
        share.outgoing = [
            *self._encoder.results(state.engine, decoded, results),
            *self._notices,
            *(self._encoder.dead_letter(self._get, batch[place], why) for place, why in faults),
        ]
        share.messages, share.results = len(batch), results
        share.dead_letters = ["offsets were lost"] * len(self._notices) + [why for _, why in faults]
        self._poison, self._notices = {}, []
        self._advance(state, batch)
        events = decoded.events
        if refused:
            events = events.take(np.flatnonzero(results.dispositions != Disposition.REFUSED))
        share.records = state.log.journal(write_entry(events, state.offsets))
        self._watch_routing(decoded, results)
        return True

    def _advance(self, state: State, batch: list[Message]) -> None:
        for (topic, _), start in self._starts.items():
            last = next((one for one in reversed(batch) if self._get.topic(one) == topic), None)
            passed = start if last is None else self._get.offset(last) + 1
            state.offsets[topic] = max(state.offsets[topic], passed)

    def _watch_routing(self, decoded: Decoded, results: Results) -> None:
        keys = decoded.columns["message_key"]
        lone = np.flatnonzero(results.dispositions == Disposition.EARLY)
        sampled = (map(keys.__getitem__, rows[:SAMPLE].tolist()) for rows in (results.events, lone))
        self._routing.see_keys(*sampled)
        claimed = np.count_nonzero(~decoded.events.is_label[results.outcomes.events])
        self._routing.see_counts(results.counts["labels"], len(lone) - int(claimed))
