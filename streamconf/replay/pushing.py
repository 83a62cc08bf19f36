"""Pushes a replay's metrics to the config's Pushgateway."""

import contextlib

from streamconf.metrics.exporting import replay_metrics
from streamconf.replay.driver import Batch, Observer, Replay
from streamconf.replay.summary import Summary

__all__ = ["Push"]


class Push(Observer):
    def __init__(self) -> None:
        self._stack = contextlib.ExitStack()

    def start(self, replay: Replay) -> None:
        self._partitions = replay.partitions
        self._numbers = {engine: number for number, engine in enumerate(replay.partitions.engines)}
        pushed = replay_metrics(replay.config, replay.table.path.name)
        self._metrics = self._stack.enter_context(pushed)
        for engine, number in self._numbers.items():
            self._metrics.watch(number, engine)

    def observe(self, batch: Batch) -> None:
        for engine, results in self._partitions.latest:
            self._metrics.record(self._numbers[engine], results)
        self._metrics.refresh()

    def finish(self, summary: Summary) -> None:
        self._metrics.refresh(final=True)

    def close(self) -> None:
        self._stack.close()
