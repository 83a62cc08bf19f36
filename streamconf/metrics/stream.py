"""The metrics of the engines in one process."""

import threading
import time
from collections.abc import Iterable

import numpy as np
from prometheus_client import Metric
from prometheus_client.registry import Collector

from streamconf.engine.config import Config
from streamconf.engine.engine import Engine
from streamconf.engine.results import COUNTERS, Results
from streamconf.engine.tasks import task_class
from streamconf.metrics.coverage import Coverage
from streamconf.metrics.families import Families, Histogram, Labels
from streamconf.metrics.survey import Survey

_LEAST_REFRESH_SECONDS = 0.25
_REFRESH_SHARE = 0.02  # of the caller's time, at most

_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_DELAY_BOUNDS = (
    *(0.1, 1, 10, _MINUTE, 5 * _MINUTE, 15 * _MINUTE),
    *(_HOUR, 3 * _HOUR, 6 * _HOUR, 12 * _HOUR, _DAY, 3 * _DAY, 7 * _DAY, 30 * _DAY),
)
# What the engine's counters count, where their names do not say.
_COUNTED_THINGS = {
    "predictions": ("warming_up", "pooled", "repeated", "out_of_order", "expired", "evicted"),
    "labels": ("early", "duplicate", "late", "unmatched"),
    "events": ("refused",),
}
_METRIC_NAMES = {"alarms": "drift_alarms"} | {
    name: f"{name}_{things}" for things, names in _COUNTED_THINGS.items() for name in names
}


class StreamMetrics(Collector):
    """Counts from zero whatever `record` is given, so restored state adds nothing.

    Any thread may `collect`, which never looks at an engine. All else belongs to the thread that
    drives the engines, between batches.
    """

    def __init__(self, config: Config) -> None:
        task = task_class(config)(config)
        self._lock = threading.Lock()
        self._engines: dict[int, Engine] = {}
        self._coverage = Coverage(task.levels, task.size_name, config.metrics.worst_keys)
        self._labelled = task.needs.label is not None
        self._meanings = COUNTERS | task.counters
        self._counts = dict.fromkeys(self._meanings, 0)
        self._delays = Histogram(_DELAY_BOUNDS)
        self._keys = self._pending = self._early = 0
        self._next_refresh = 0.0

    def watch(self, partition: int, engine: Engine) -> None:
        """Call once an engine is made or restored, before it does any new work."""

        def name(series: int) -> Labels:
            key, horizon = engine.series[series]
            labels = {"key": key, "partition": str(partition)}
            return labels | {"horizon": str(horizon)} if horizon else labels

        survey = Survey(engine.task.levels, len(engine.series), engine.task.gauges, name)
        with self._lock:
            self._engines[partition], self._coverage.surveys[partition] = engine, survey

    def release(self, partition: int) -> None:
        """Let go of an engine, which is not looked at again. Its counts stay."""
        with self._lock:
            self._engines.pop(partition, None)
            self._coverage.surveys.pop(partition, None)
        self._next_refresh = 0.0

    def record(self, partition: int, results: Results) -> None:
        """Count a batch that has been committed."""
        outcomes = results.outcomes
        with self._lock:
            for name, count in results.counts.items():
                self._counts[name] += count
            if len(outcomes):
                self._coverage.add(partition, outcomes.series, outcomes.verdicts)
                self._delays.observe(outcomes.delay)
            if results.alarms:  # read now, since the partition may be gone before its turn
                alarmed = np.isin(outcomes.events, [raised.event for raised in results.alarms])
                self._coverage.reread(partition, np.unique(outcomes.series[alarmed]))

    def refresh(self, *, final: bool = False) -> None:
        """Read the engines' gauges if that is due. Call it often, also while nothing happens."""
        start = time.monotonic()
        if start < self._next_refresh and not final:
            return
        with self._lock:
            self._coverage.survey(final=final)
            engines = self._engines.values()
            self._keys = sum(len(engine.series) for engine in engines)
            self._pending = sum(engine.pending for engine in engines)
            self._early = sum(engine.early for engine in engines)
        pause = (time.monotonic() - start) / _REFRESH_SHARE
        self._next_refresh = start + max(pause, _LEAST_REFRESH_SECONDS)

    def collect(self) -> Iterable[Metric]:
        families = Families("streamconf")
        with self._lock:
            self._expose(families)
        return families.metrics

    def _expose(self, families: Families) -> None:
        for name, count in self._counts.items():
            if name != "judged":  # which has a series for each level
                families.counter(_METRIC_NAMES.get(name, name), self._meanings[name], count)
        families.gauge("keys", "keys and horizons that have state", self._keys)
        if self._labelled:
            families.gauge("pending_predictions", "predictions that await a label", self._pending)
            families.gauge("waiting_labels", "labels that await a prediction", self._early)
            meaning = "event time from a prediction to its label"
            families.histogram("label_delay_seconds", meaning, self._delays)
            self._coverage.expose(families)
