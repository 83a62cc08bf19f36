"""The worker's latency, recovery and memory on a real broker, with auto. Linux only.

    python -m benchmarks.kafka [latency] [recovery] [memory] [--quick]

With no part named it runs all but `memory`. Its throughput is in `python -m benchmarks kafka`.
"""

import gc
import itertools
import sys
import time
from datetime import datetime

import confluent_kafka
import msgspec
import numpy as np

from benchmarks.harness import print_table, size
from benchmarks.kafka_runs import PARTITIONS, Load, deploy, resident_megabytes
from tests.kafka.deployment import CLIENTS


def latencies(deployment, load, rate, seconds):
    """From when a prediction is due to be sent until a read_committed reader has its interval."""
    first, topic = load.predictions, deployment.settings.output_topic
    messages, reader = load.make(count := int(rate * seconds)), deployment.consumer()
    ends = [(topic, n, deployment.span(topic, n).stop) for n in range(PARTITIONS)]
    reader.assign([confluent_kafka.TopicPartition(*end) for end in ends])
    for _ in ends:  # Each partition reports its end once the reader is ready for more.
        reader.poll()
    arrivals, received, sent, started = [], 0, 0, time.monotonic()
    produce, source = deployment.producer.produce, deployment.settings.input_topic
    while received < count:
        due = min(2 * int((time.monotonic() - started) * rate), len(messages))
        for message in messages[sent:due]:
            produce(source, *message)
        sent = due
        deployment.producer.poll(0)
        values = [one.value() for one in reader.consume(10_000, 0.002) if not one.error()]
        arrivals.append((time.monotonic() - started, values))
        received += len(values)
        assert time.monotonic() - started < seconds + 120, "intervals are missing"
    reader.close()
    return [
        arrived - (int(msgspec.json.decode(value)["id"].removeprefix("order-")) - first) / rate
        for arrived, values in arrivals
        for value in values
    ]


def latency():
    def rows(client):
        with deploy(client) as deployment:
            load = Load(deployment, 100)
            deployment.start()
            load.run(size(20_000))
            top_rate = size(200_000) / load.run(size(200_000))
            for share in 0.5, 0.25:
                gc.disable()  # A pause of the sender would count as the worker's latency.
                seconds = latencies(deployment, load, share * top_rate, size(10, 1))
                gc.enable()
                p50, p99 = 1000 * np.quantile(seconds, [0.5, 0.99])
                yield client, f"{share:.0%}", f"{share * top_rate:,.0f}", f"{p50:.0f}", f"{p99:.0f}"

    header = "Worker", "Load", "Predictions a second", "p50, ms", "p99, ms"
    print_table(header, itertools.chain.from_iterable(map(rows, CLIENTS)))


def recovery():
    """One worker takes over all the keys, from the group's assignment until it serves."""

    def seconds_to_serve(deployment, client):
        deployment.configure(client=client)
        worker = deployment.start()
        [assigned, *_], [ready, *_] = worker.wait_for("assigned"), worker.wait_for("ready")
        assert sum(entry["keys"] for entry in worker.logged("restored")) == keys
        worker.stop()
        return client, f"{keys:,}", f"{(instant(ready) - instant(assigned)).total_seconds():.1f}"

    def instant(entry):
        return datetime.fromisoformat(entry["time"])

    keys = size(100_000)
    with deploy(CLIENTS[-1]) as deployment:
        load, worker = Load(deployment, keys), deployment.start()
        for _ in range(10):
            load.run(keys)
        worker.stop()
        rows = [seconds_to_serve(deployment, client) for client in CLIENTS]
    print_table(("Worker", "Keys, with 10 scores each", "Recovery, s"), rows)


def memory():
    """1,000 keys, whose windows are full after the first two million events."""

    def row(client):
        with deploy(client) as deployment:
            load, worker, readings = Load(deployment, 1000), deployment.start(), []
            for _ in range(5):
                for _ in range(10):
                    load.run(size(100_000, 20))
                readings.append(f"{resident_megabytes(worker):.0f}")
            stored = sum(
                len(one.value()) for one in deployment.messages(deployment.settings.state_topic)
            )
        return client, *readings, f"{stored / 1e6:.0f}"

    events = [f"{2 * size(1_000_000) * step:,}" for step in range(1, 6)]
    header = "Worker", f"MB after {events[0]} events", *events[1:], "State topic at the end, MB"
    print_table(header, map(row, CLIENTS))


def main():
    parts = {part.__name__: part for part in (latency, recovery, memory)}
    chosen = [name for name in sys.argv[1:] if name != "--quick"] or list(parts)[:-1]
    if not parts.keys() >= set(chosen):
        sys.exit(__doc__)
    for name in chosen:
        parts[name]()


if __name__ == "__main__":
    main()
