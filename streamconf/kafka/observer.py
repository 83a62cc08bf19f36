"""Tells the logs and the metrics what the worker has done. Only committed work is counted."""

import logging
import math
import time
from collections.abc import Callable, Iterable

from streamconf.engine.engine import Engine
from streamconf.kafka.clients.interface import Place
from streamconf.kafka.logs import log
from streamconf.kafka.partition import Partition, Share
from streamconf.kafka.recovery import State
from streamconf.metrics.worker import WorkerMetrics

DEAD_LETTER_LOG_SECONDS = 10.0
LAG_SECONDS = 0.5


class Observer:
    def __init__(self, metrics: WorkerMetrics) -> None:
        self._metrics = metrics
        self._watched: dict[int, Engine] = {}
        self._served: list[int] = []
        self._dead_letters = 0
        self._dead_letters_logged_at = self._lag_measured_at = -math.inf

    def restored(self, partition: int, state: State, seconds: float) -> None:
        self._metrics.restored(seconds)
        log(
            logging.INFO,
            "restored",
            "started a new partition" if state.log.sequence is None else "restored a partition",
            partition=partition,
            keys=len(state.engine.series),
            offsets=state.offsets,
            seconds=round(seconds, 3),
        )

    def committed(self, shares: dict[int, Share], seconds: float) -> None:
        for partition, share in shares.items():
            self._watch(partition, share.state)
            if share.results:
                self._metrics.record(partition, share.results)
            if share.ends_snapshot:
                size = share.state.log.snapshot_bytes
                log(logging.INFO, "snapshot", "stored a snapshot", partition=partition, bytes=size)
        reasons = [reason for share in shares.values() for reason in share.dead_letters]
        self._metrics.committed(seconds, len(reasons))
        self._log_dead_letters(reasons)
        messages = sum(share.messages for share in shares.values())
        log(logging.DEBUG, "committed", "committed", messages=messages, seconds=round(seconds, 4))

    def stands(
        self, partitions: Iterable[Partition], assigned: bool, lag: Callable[[], dict[Place, int]]
    ) -> None:
        """Call between transactions, on every turn of the loop."""
        held = {partition.number: partition for partition in partitions}
        states = {number: partition.state for number, partition in held.items() if partition.state}
        self._release(self._watched.keys() - states.keys())
        for number, state in states.items():
            self._watch(number, state)
        ready = assigned and all(partition.inbox for partition in held.values())
        # A quick rebalance and its restores can all fall within one turn.
        if ready and (not self._metrics.ready or self._served != list(held)):
            self._served = list(held)
            log(logging.INFO, "ready", "serving", partitions=self._served)
        self._metrics.ready = ready
        if time.monotonic() - self._lag_measured_at > LAG_SECONDS:
            self._lag_measured_at = time.monotonic()
            self._metrics.set_lag(lag())
        self._metrics.beat()
        self._metrics.refresh()

    def failed(self, error: Exception) -> None:
        self._release(set(self._watched))
        self._metrics.ready = False
        self._metrics.failed()
        self._metrics.beat()
        log(logging.WARNING, "session_failed", f"dropping all memory, to restore it: {error}")

    def _watch(self, partition: int, state: State) -> None:
        if self._watched.get(partition) is not state.engine:
            self._watched[partition] = state.engine
            self._metrics.watch(partition, state.engine)
        self._metrics.set_state_bytes(partition, state.log.snapshot_bytes + state.log.journal_bytes)

    def _release(self, partitions: set[int]) -> None:
        for partition in partitions:
            del self._watched[partition]
            self._metrics.release(partition)

    def _log_dead_letters(self, reasons: list[str]) -> None:
        self._dead_letters += len(reasons)
        if reasons and time.monotonic() - self._dead_letters_logged_at > DEAD_LETTER_LOG_SECONDS:
            self._dead_letters_logged_at = time.monotonic()
            log(logging.WARNING, "dead_letters", reasons[-1][:300], since_start=self._dead_letters)
