"""Topics, a config file and worker processes on a real broker, driven from outside as a user would.

It writes and reads with confluent-kafka directly, so it shares no code with the worker's clients.
"""

import json
import os
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import confluent_kafka
from confluent_kafka import TopicPartition
from kafka.partitioner.default import murmur2

from streamconf.engine.config import load_config
from streamconf.kafka.cluster import Cluster
from streamconf.kafka.layout import create_topics

CLIENTS = ["kafka-python", "confluent-kafka"]
PATIENCE_SECONDS = 180  # Only a failing test waits this long.
ROOT = Path(__file__).parents[2]


def wait_for(condition, what, seconds=PATIENCE_SECONDS):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return found


class WorkerProcess:
    def __init__(self, command, log_path, environment=None):
        self._log_path = log_path
        with log_path.open("w") as log:
            self.process = subprocess.Popen(
                command, stderr=log, cwd=ROOT, env=os.environ | (environment or {})
            )

    @property
    def text(self):
        return self._log_path.read_text()

    def logged(self, event):
        lines = [line for line in self.text.splitlines(True) if line.endswith("}\n")]
        return [entry for entry in map(json.loads, lines) if entry.get("event") == event]

    def wait_for(self, event, count=1):
        def enough():
            exited = self.process.poll() is not None
            found = self.logged(event)
            assert len(found) >= count or not exited, self.text
            return found if len(found) >= count else None

        return wait_for(enough, f"{event} in {self._log_path}")

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(PATIENCE_SECONDS)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Deployment:
    """`kafka` holds settings of that section; `{group}` in a value stands for the group's name."""

    def __init__(self, address, folder, partitions=2, engine="", **kafka):
        self.address, self.folder, self.partitions = address, folder, partitions
        self.group = f"test-{uuid.uuid4().hex[:8]}"
        self.path = folder / f"{self.group}.toml"
        self.workers = []
        self.configure(engine, **kafka)
        if partitions:
            with Cluster(self.settings) as cluster:
                create_topics(cluster, self.settings, partitions, None)
        self._options = {
            "bootstrap.servers": address,
            "log_level": 0,
            "reconnect.backoff.max.ms": 500,
        }
        self.producer = confluent_kafka.Producer(
            self._options
            | {
                "enable.idempotence": True,
                "message.max.bytes": 8 << 20,
                "queue.buffering.max.messages": 0,
            }
        )
        self._observer = self.consumer(self.group)

    def configure(self, engine="", **kafka):
        kafka = {"brokers": [self.address], "group": self.group} | kafka
        lines = [f"{name} = {json.dumps(value)}" for name, value in kafka.items()]
        self.path.write_text("\n".join([engine, "[kafka]", *lines]).replace("{group}", self.group))
        self.config = load_config(self.path)
        self.settings = self.config.kafka

    def command(self, name, *arguments):
        return [sys.executable, "-m", "streamconf", name, "--config", str(self.path), *arguments]

    def start(self, *arguments, environment=None, command=None):
        log_path = self.folder / f"{self.group}-{len(self.workers)}.log"
        command = command or self.command("serve", *arguments)
        self.workers.append(WorkerProcess(command, log_path, environment))
        return self.workers[-1]

    def partition_of(self, key):
        return (murmur2(key.encode()) & 0x7FFFFFFF) % self.partitions

    def send(self, events, topic=None, partition=None):
        """Events are dicts, routed by their key, or bytes for the given partition."""
        topic = topic or self.settings.input_topic
        for event in events:
            if isinstance(event, dict):
                key = str(event.get("key", ""))
                where = self.partition_of(key) if partition is None else partition
                self.producer.produce(topic, json.dumps(event), key, where)
            else:
                self.producer.produce(topic, event, None, partition or 0)
        assert self.producer.flush(PATIENCE_SECONDS) == 0

    def consumer(self, group="reader"):
        return confluent_kafka.Consumer(
            self._options
            | {
                "group.id": group,
                "isolation.level": "read_committed",
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "fetch.wait.max.ms": 10,
                "fetch.queue.backoff.ms": 10,
            }
        )

    def span(self, topic, partition):
        return range(*self._observer.get_watermark_offsets(TopicPartition(topic, partition), 30))

    def lag(self):
        inputs = self.settings.input_topics
        places = [TopicPartition(topic, n) for topic in inputs for n in range(self.partitions)]
        return sum(
            self.span(place.topic, place.partition).stop - max(place.offset, 0)
            for place in self._observer.committed(places, PATIENCE_SECONDS)
        )

    def drain(self, seconds=PATIENCE_SECONDS):
        """Wait until all input is committed."""

        def done():
            running = any(worker.process.poll() is None for worker in self.workers)
            assert running or not self.workers, self.workers[-1].text
            return self.lag() == 0

        wait_for(done, f"group {self.group} to catch up", seconds)

    def messages(self, topic):
        """All committed messages, partition by partition. Open transactions are waited out."""
        found = []
        consumer = self.consumer()
        uncommitted = confluent_kafka.Consumer(
            self._options | {"group.id": "reader", "isolation.level": "read_uncommitted"}
        )
        places = [
            TopicPartition(topic, n, confluent_kafka.OFFSET_BEGINNING)
            for n in range(self.partitions)
        ]
        ends = {at.partition: uncommitted.get_watermark_offsets(at, 30)[1] for at in places}
        consumer.assign(places)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while ends:
            assert time.monotonic() < deadline, f"gave up reading {topic}"
            for message in consumer.consume(10_000, 0.02):
                if not message.error():
                    found.append(message)
                elif message.offset() >= ends.get(message.partition(), 0):
                    ends.pop(message.partition(), None)
        consumer.close()
        uncommitted.close()
        return sorted(found, key=lambda message: message.partition())

    def read(self, topic):
        return [json.loads(message.value()) for message in self.messages(topic)]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
        self._observer.close()
