"""A scrape at 100,000 keys, and what metrics cost for each event."""

import time
import urllib.request

import numpy as np
from prometheus_client import CollectorRegistry, Counter, generate_latest

from benchmarks.harness import cpu_seconds, print_table, size
from streamconf import Calibrator
from streamconf.engine.config import parse_config
from streamconf.engine.engine import Engine
from streamconf.engine.events import Events, identify
from streamconf.metrics import CalibratorCollector
from streamconf.metrics.exporting import worker_metrics

KEYS = size(100_000)
LABELS_PER_KEY = 12
TARGET_MS = 50
CONFIG = parse_config("[metrics]\nport = 0")
NAMES = [f"store-{number}" for number in range(KEYS)]
RANDOM = np.random.default_rng(0)


def round_of_events(turn):
    """A prediction and a label for every key."""
    codes = np.repeat(np.arange(KEYS), 2)
    is_label = np.arange(2 * KEYS) % 2 == 1
    identity = identify(NAMES, codes, np.full(2 * KEYS, turn))
    values = is_label * RANDOM.normal(size=2 * KEYS)
    return Events(is_label, NAMES, codes, identity, np.full(2 * KEYS, float(turn)), values)


def milliseconds(job, prepare=lambda: None, rounds=20):
    """The median and the longest wall time, after one run to warm up."""
    times = []
    for _ in range(1 + size(rounds, 1)):
        prepare()
        start = time.perf_counter()
        job()
        times.append(1000 * (time.perf_counter() - start))
    return f"{np.median(times[1:]):.3g}", f"{max(times[1:]):.3g}"


def microseconds_a_key(job):
    return 1e6 * min(cpu_seconds(job) for _ in range(3)) / KEYS


def labelled_counters(registry):
    """The usual way: a series for every key."""
    judged, covered = (Counter(n, n, ["key"], registry=registry) for n in ("judged", "covered"))

    def count():
        for name in NAMES:
            judged.labels(name).inc()
            covered.labels(name).inc()

    count()
    return count


def main():
    peer_registry, engine = CollectorRegistry(), Engine(CONFIG)
    theirs = microseconds_a_key(labelled_counters(peer_registry))
    scrapes, ours = [], {}

    with worker_metrics(CONFIG) as (metrics, port):
        metrics.watch(0, engine)
        for turn in range(LABELS_PER_KEY):
            metrics.record(0, results := engine.process(round_of_events(turn)))
        metrics.refresh(final=True)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def scrape():
            return opener.open(f"http://127.0.0.1:{port}/metrics").read()

        def record():
            metrics.record(0, results)

        def make_refresh_due():
            record()
            metrics._next_refresh = 0.0

        assert b"store-" in scrape()
        scrapes.append(("Worker, over HTTP", *milliseconds(scrape)))
        refresh = milliseconds(metrics.refresh, make_refresh_due)
        scrapes.append(("The worker's refresh, which a scrape may wait for", *refresh))
        ours["Worker"] = microseconds_a_key(record)

    calibrator, registry = Calibrator(), CollectorRegistry()
    registry.register(collector := CalibratorCollector(calibrator))
    keys, y = NAMES * LABELS_PER_KEY, RANDOM.normal(size=KEYS * LABELS_PER_KEY)
    collector.record_many(0 * y, y, *calibrator.run(0 * y, y, key=keys), key=keys)
    issued = [calibrator.predict(0.0, name) for name in NAMES]

    def record_each():
        for each in issued:
            collector.record(each, 1.0)

    scrapes.append(("Library", *milliseconds(lambda: generate_latest(registry), record_each)))
    peers = milliseconds(lambda: generate_latest(peer_registry), rounds=2)
    scrapes.append(("Two prometheus-client counters by key", *peers))
    ours["Library"] = microseconds_a_key(record_each)

    print_table((f"Scrape at {KEYS:,} keys (target {TARGET_MS} ms)", "Median ms", "Most"), scrapes)
    print_table(
        ("Counting a label", "µs", "Our speed over Counter.labels().inc()"),
        ((name, f"{used:.3g}", f"{theirs / used:.1f}x") for name, used in ours.items()),
    )


if __name__ == "__main__":
    main()
