"""Turns plain numbers into prometheus-client's metric families."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from prometheus_client import Metric
from prometheus_client.utils import floatToGoString

from streamconf.kernels.views import Floats

Labels: TypeAlias = dict[str, str]
Values: TypeAlias = float | Iterable[tuple[Labels, float]]


class Histogram:
    """Takes an array at a time, where prometheus-client's takes one number."""

    def __init__(self, bounds: Sequence[float]) -> None:
        self.bounds = np.array([*bounds, np.inf])
        self.counts = np.zeros(len(self.bounds), np.int64)
        self.sum = 0.0

    def observe(self, values: Floats) -> None:
        """NaN is left out, and a negative value counts as 0."""
        values = np.maximum(values[np.isfinite(values)], 0)
        self.counts += np.bincount(self.bounds.searchsorted(values), minlength=len(self.bounds))
        self.sum += float(values.sum())


class Families:
    """The families of one scrape. One with no samples is left out."""

    def __init__(self, namespace: str) -> None:
        self.namespace = namespace
        self.metrics: list[Metric] = []

    def counter(self, name: str, meaning: str, values: Values) -> None:
        self._add("counter", name, meaning, {"_total": values})

    def gauge(self, name: str, meaning: str, values: Values) -> None:
        self._add("gauge", name, meaning, {"": values})

    def summary(self, name: str, meaning: str, counts: Values, sums: Values) -> None:
        self._add("summary", name, meaning, {"_count": counts, "_sum": sums})

    def histogram(self, name: str, meaning: str, histogram: Histogram) -> None:
        counts = list(itertools.accumulate(histogram.counts.tolist()))
        bounds = [{"le": floatToGoString(bound)} for bound in histogram.bounds]  # type: ignore[no-untyped-call]
        buckets = zip(bounds, counts, strict=True)
        parts: dict[str, Values] = {"_bucket": buckets, "_count": counts[-1], "_sum": histogram.sum}
        self._add("histogram", name, meaning, parts)

    def _add(self, kind: str, name: str, meaning: str, parts: Mapping[str, Values]) -> None:
        metric = Metric(f"{self.namespace}_{name}", f"{meaning[0].upper()}{meaning[1:]}.", kind)
        for suffix, values in parts.items():
            for labels, value in values if isinstance(values, Iterable) else [({}, values)]:
                metric.add_sample(metric.name + suffix, labels, float(value))
        if metric.samples:
            self.metrics.append(metric)
