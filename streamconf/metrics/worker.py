"""The metrics and the health of a worker."""

import collections
import time
from collections.abc import Mapping

import numpy as np

from streamconf.engine.config import Config
from streamconf.metrics.families import Families, Histogram
from streamconf.metrics.stream import StreamMetrics

_COMMIT_BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class WorkerMetrics(StreamMetrics):
    """The worker sets `ready`, and calls `beat` on every turn of its loop."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.ready = False
        self._stall_seconds, self._last_beat = config.metrics.stall_seconds, time.monotonic()
        self._commits = Histogram(_COMMIT_BOUNDS)
        self._dead_letters = self._failures = self._restores = 0
        self._restore_seconds = 0.0
        self._lag: dict[int, dict[str, int]] = collections.defaultdict(dict)
        self._state_bytes: dict[int, int] = {}

    @property
    def alive(self) -> bool:
        return time.monotonic() - self._last_beat < self._stall_seconds

    def beat(self) -> None:
        self._last_beat = time.monotonic()

    def committed(self, seconds: float, dead_letters: int) -> None:
        with self._lock:
            self._commits.observe(np.array([seconds]))
            self._dead_letters += dead_letters

    def failed(self) -> None:
        """A transaction was given up, or the partitions were taken away in the middle of one."""
        self._failures += 1

    def restored(self, seconds: float) -> None:
        with self._lock:
            self._restores += 1
            self._restore_seconds += seconds

    def set_lag(self, lag: Mapping[tuple[str, int], int]) -> None:
        """Offsets still to commit, by topic and partition."""
        with self._lock:
            for (topic, partition), messages in lag.items():
                self._lag[partition][topic] = max(messages, 0)

    def set_state_bytes(self, partition: int, size: int) -> None:
        with self._lock:
            self._state_bytes[partition] = size

    def release(self, partition: int) -> None:
        super().release(partition)
        with self._lock:
            self._lag.pop(partition, None)
            self._state_bytes.pop(partition, None)

    def _expose(self, families: Families) -> None:
        super()._expose(families)
        lag = [
            ({"topic": topic, "partition": str(partition)}, messages)
            for partition, topics in self._lag.items()
            for topic, messages in topics.items()
        ]
        sizes = [({"partition": str(number)}, size) for number, size in self._state_bytes.items()]
        families.gauge("ready", "1 while the worker is in its group and processing", self.ready)
        families.gauge("partitions", "partitions that this worker holds", len(self._engines))
        families.gauge("lag_messages", "input offsets that are not yet committed", lag)
        families.gauge("state_bytes", "stored state that a restore would read", sizes)
        families.counter(
            "dead_letters", "messages sent to the dead-letter topic", self._dead_letters
        )
        families.counter("aborts", "times that uncommitted work was given up", self._failures)
        families.histogram("commit_seconds", "time taken to commit a batch", self._commits)
        families.summary(
            "restore_seconds", "time taken by restores", self._restores, self._restore_seconds
        )
