"""One partition's messages, between being fetched and being processed."""

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from streamconf.kafka.clients.interface import Getters, Message, Place

MAX_HELD_BYTES = 16 << 20
MESSAGE_OVERHEAD_BYTES = 200
PATIENCE_SECONDS = 5.0


@dataclass
class _Lane:
    """The messages of one topic that wait for the other topic to catch up."""

    next_offset: int
    heard_at: float
    messages: list[Message] = field(default_factory=list)
    stamps: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    sizes: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    reached: float = -math.inf
    full: bool = False


class Inbox:
    """Merges two topics by their messages' timestamps; one topic passes straight through.

    Kafka gives no order between topics. Read as they come, a backlog's labels would run far ahead
    of their predictions, or far behind, and overflow the engine's bounded join.
    """

    def __init__(self, get: Getters, offsets: dict[Place, int]) -> None:
        self._get = get
        self._lanes = {place: _Lane(offset, time.monotonic()) for place, offset in offsets.items()}
        self.ready: list[Message] = []

    def wanted(self) -> dict[Place, int]:
        """Where to read on from."""
        return {place: lane.next_offset for place, lane in self._lanes.items() if not lane.full}

    def waiting(self) -> dict[Place, int]:
        """How many messages of each topic are here."""
        ready = Counter(map(self._get.topic, self.ready))
        return {place: len(lane.messages) + ready[place[0]] for place, lane in self._lanes.items()}

    def add(self, place: Place, messages: list[Message]) -> None:
        lane = self._lanes[place]
        lane.next_offset = self._get.offset(messages[-1]) + 1
        if len(self._lanes) == 1:
            self.ready += messages
            return
        # Stamps never fall, to keep a topic's order, nor lie ahead, where they would block it.
        stamps = np.minimum(list(map(self._get.timestamp, messages)), int(time.time() * 1000))
        sizes = [len(value or b"") for value in map(self._get.value, messages)]
        lane.messages += messages
        lane.stamps = np.maximum.accumulate(np.append(lane.stamps, stamps))
        lane.sizes = np.append(lane.sizes, np.add(sizes, MESSAGE_OVERHEAD_BYTES))
        lane.reached, lane.heard_at = lane.stamps[-1], time.monotonic()

    def release(self, caught_up: Callable[[Place], bool]) -> None:
        """Make ready all that no unread message should precede."""
        if len(self._lanes) == 1:
            return
        now, horizon = time.monotonic(), math.inf
        for place, lane in self._lanes.items():
            behind = lane.full or not caught_up(place)
            if lane.full or not behind:
                lane.heard_at = now
            # A topic can be behind and yet silent, as when its writer left a transaction open.
            if behind and now - lane.heard_at < PATIENCE_SECONDS:
                horizon = min(horizon, lane.reached)
        messages, stamps = [], []
        for lane in self._lanes.values():
            count = np.searchsorted(lane.stamps, horizon, "right")
            messages += lane.messages[:count]
            stamps.append(lane.stamps[:count])
            del lane.messages[:count]
            lane.stamps, lane.sizes = lane.stamps[count:], lane.sizes[count:]
            lane.full = lane.sizes.sum() > MAX_HELD_BYTES / (2 if lane.full else 1)
        order = np.argsort(np.concatenate(stamps), kind="stable")
        self.ready += map(messages.__getitem__, order.tolist())
