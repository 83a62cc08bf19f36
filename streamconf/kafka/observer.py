"""Tells the logs and the metrics what the worker has done. Only committed work gets here."""

import logging
import math
import time
from collections.abc import Callable

from streamconf.kafka.clients.interface import Place
from streamconf.kafka.logs import log
from streamconf.kafka.partition import Partition, Share
from streamconf.kafka.recovery import State

DEAD_LETTER_LOG_SECONDS = 10.0


class Observer:
    def __init__(self) -> None:
        self._ready = False
        self._dead_letters = 0
        self._dead_letters_logged_at = -math.inf

    def restored(self, partition: int, state: State, seconds: float) -> None:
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
            if share.dead_letters:
                self._log_dead_letters(share.dead_letters)
            if share.ends_snapshot:
                size = share.state.log.snapshot_bytes
                log(logging.INFO, "snapshot", "stored a snapshot", partition=partition, bytes=size)
        messages = sum(share.messages for share in shares.values())
        log(logging.DEBUG, "committed", "committed", messages=messages, seconds=round(seconds, 4))

    def stands(
        self, partitions: list[Partition] | None, lag: Callable[[Place], int | None]
    ) -> None:
        """`partitions` is None while the group rebalances."""
        ready = partitions is not None and all(partition.inbox for partition in partitions)
        if ready and not self._ready:
            numbers = [partition.number for partition in partitions or ()]
            log(logging.INFO, "ready", "serving", partitions=numbers)
        self._ready = ready

    def failed(self, error: Exception) -> None:
        self._ready = False
        log(logging.WARNING, "session_failed", f"dropping all memory, to restore it: {error}")

    def _log_dead_letters(self, reasons: list[str]) -> None:
        self._dead_letters += len(reasons)
        if time.monotonic() - self._dead_letters_logged_at > DEAD_LETTER_LOG_SECONDS:
            self._dead_letters_logged_at = time.monotonic()
            log(logging.WARNING, "dead_letters", reasons[-1][:300], since_start=self._dead_letters)
