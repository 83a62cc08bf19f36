"""The worker on a real broker, beside Quix Streams doing the same job. Linux only.

    python -m benchmarks.kafka [throughput] [latency] [recovery] [memory] [--quick]

With no part named it runs all but `memory`. Quix Streams pins another confluent-kafka, so the
first run installs it with pip into a venv of its own, `.cache/quix`.
"""

import gc
import itertools
import os
import subprocess
import sys
import tempfile
import time
import venv
from datetime import datetime
from importlib import metadata
from pathlib import Path

import confluent_kafka
import msgspec
import numpy as np

from benchmarks.harness import print_table, size
from scripts.kafka_broker import Broker
from streamconf.engine.events import partitions_of_keys
from tests.kafka.deployment import CLIENTS, Deployment

QUIX, QUIX_VERSION = "Quix Streams", "3.28.1"
PARTITIONS = 4
LABEL_DELAY = 100  # predictions
SPLIT = '[calibration]\nmethod = "split"\nwindow = 1000'  # the job that Quix Streams is given
AUTO = ""


class Load:
    """Predictions, each followed by the label of an earlier one. Keys take turns."""

    def __init__(self, deployment, keys):
        self._deployment, self._rng = deployment, np.random.default_rng(0)
        self._keys = [f"store-{number}" for number in range(keys)]
        self._homes = partitions_of_keys(self._keys, deployment.partitions).tolist()
        self.predictions = 0

    def make(self, count):
        numbers = range(self.predictions, self.predictions + count)
        self.predictions += count
        messages = []
        for number, y_pred, y in zip(
            numbers, *self._rng.normal(50, 3, (2, count)).tolist(), strict=True
        ):
            for id, field, value in (number, "y_pred", y_pred), (number - LABEL_DELAY, "y", y):
                if id >= 0:
                    key, home = self._keys[id % len(self._keys)], self._homes[id % len(self._keys)]
                    event = {"key": key, "id": f"order-{id}", "time": 1.7e9 + number, field: value}
                    messages.append((msgspec.json.encode(event), key, home))
        return messages

    def send(self, messages):
        producer, topic = self._deployment.producer, self._deployment.settings.input_topic
        for message in messages:
            producer.produce(topic, *message)
        producer.flush()

    def run(self, count):
        messages = self.make(count)
        started = time.monotonic()
        self.send(messages)
        self._deployment.drain(seconds=900)
        return time.monotonic() - started


def quix_python():
    folder = Path(__file__).parents[1] / ".cache" / "quix"
    if not (folder / "installed").exists():
        venv.create(folder, with_pip=True, clear=True)
        wanted = [f"quixstreams=={QUIX_VERSION}", f"river=={metadata.version('river')}"]
        subprocess.run(
            [folder / "bin" / "python", "-m", "pip", "install", "-q", *wanted], check=True
        )
        (folder / "installed").touch()
    return str(folder / "bin" / "python")


def deploy(broker, contender, engine=AUTO, **kafka):
    client = {} if contender == QUIX else {"client": contender}
    return Deployment(broker.address, broker.folder, PARTITIONS, engine, **client, **kafka)


def start(deployment, contender):
    if contender != QUIX:
        return deployment.start()
    script = Path(__file__).with_name("kafka_quix.py")
    arguments = [script, deployment.address, deployment.group, deployment.folder / "quix"]
    # -P keeps this folder, whose modules could hide a library, off the path.
    return deployment.start(command=[quix_python(), "-P", *map(str, arguments)])


def cpu_seconds(worker):
    """Of all its threads, in user and system mode."""
    fields = Path(f"/proc/{worker.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_megabytes(worker):
    pages = int(Path(f"/proc/{worker.process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def per_cpu_second(broker, contender, engine, keys):
    """Measured once 100 keys' windows are full, or 10,000 keys have 10 scores each."""
    with deploy(broker, contender, engine) as deployment:
        load, worker = Load(deployment, keys), start(deployment, contender)
        load.run(size(100_000))
        count, before = size(50_000 if contender == QUIX else 200_000), cpu_seconds(worker)
        load.run(count)
        used = max(cpu_seconds(worker) - before, 0.01)
        topic = deployment.settings.output_topic
        assert sum(deployment.span(topic, n).stop for n in range(PARTITIONS)) >= load.predictions
        return count / used


def throughput(broker):
    def rows():
        for keys in 100, 10_000:
            peer = per_cpu_second(broker, QUIX, AUTO, keys)
            yield f"{keys:,}", QUIX, "RollingQuantile", f"{peer:,.0f}", ""
            methods = {"split": SPLIT, "auto": AUTO}
            for client, method in itertools.product(CLIENTS, methods):
                ours = per_cpu_second(broker, client, methods[method], keys)
                yield f"{keys:,}", client, method, f"{ours:,.0f}", f"{ours / peer:.1f}x"

    print_table(("Keys", "Worker", "Method", "Predictions per CPU second", "Our speed"), rows())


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


def latency(broker):
    def rows(client):
        with deploy(broker, client) as deployment:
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


def recovery(broker):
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
    with deploy(broker, CLIENTS[-1]) as deployment:
        load, worker = Load(deployment, keys), deployment.start()
        for _ in range(10):
            load.run(keys)
        worker.stop()
        rows = [seconds_to_serve(deployment, client) for client in CLIENTS]
    print_table(("Worker", "Keys, with 10 scores each", "Recovery, s"), rows)


def memory(broker):
    """1,000 keys, whose windows are full after the first two million events."""

    def row(client):
        with deploy(broker, client) as deployment:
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
    parts = {part.__name__: part for part in (throughput, latency, recovery, memory)}
    chosen = [name for name in sys.argv[1:] if name != "--quick"] or list(parts)[:-1]
    if not parts.keys() >= set(chosen):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        for name in chosen:
            parts[name](broker)


if __name__ == "__main__":
    main()
