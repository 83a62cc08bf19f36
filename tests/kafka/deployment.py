"""Topics, a config file and worker processes on a real broker, driven from outside as a user would.

It writes and reads with confluent-kafka directly, so it shares no code with the worker's clients.
"""

import json
import multiprocessing
import os
import time
import uuid

import confluent_kafka
from confluent_kafka import TopicPartition
from kafka.partitioner.default import murmur2

from streamconf.cli.app import main
from streamconf.engine.config import load_config
from streamconf.kafka.cluster import Cluster
from streamconf.kafka.layout import create_topics

CLIENTS = ["kafka-python", "confluent-kafka"]
PATIENCE_SECONDS = 180  # Only a failing test waits this long.


def wait_for(condition, what, seconds=PATIENCE_SECONDS):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return found


def _run(command, log_path, environment):
    os.environ.update(environment)
    with log_path.open("a") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    if command[0] != "streamconf":
        os.execv(command[0], command)
    main(command[1:])


class WorkerProcess:
    """Forked from a process that has its kernels loaded, which saves seconds on each start."""

    def __init__(self, command, log_path, environment=None):
        self._log_path = log_path
        log_path.touch()
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["tests.kafka.warmed_up"])
        self.process = context.Process(target=_run, args=(command, log_path, environment or {}))
        self.process.start()

    @property
    def running(self):
        return self.process.is_alive()

    @property
    def text(self):
        return self._log_path.read_text()

    def logged(self, event):
        lines = [
            line
            for line in self.text.splitlines(True)
            if line.startswith("{") and line.endswith("}\n")
        ]
        return [entry for entry in map(json.loads, lines) if entry.get("event") == event]

    def wait_for(self, event, count=1):
        def enough():
            exited = not self.running
            found = self.logged(event)
            assert len(found) >= count or not exited, self.text
            return found if len(found) >= count else None

        return wait_for(enough, f"{event} in {self._log_path}")

    def wait(self):
        self.process.join(PATIENCE_SECONDS)
        return self.process.exitcode

    def stop(self):
        self.process.terminate()
        return self.wait()

    def kill(self):
        self.process.kill()
        self.process.join()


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
        return ["streamconf", name, "--config", str(self.path), *arguments]

    def start(self, *arguments, environment=None, command=None):
        log_path = self.folder / f"{self.group}-{time.time_ns()}.log"
        command = command or self.command("serve", *arguments)
        environment = {"STREAMCONF_METRICS_PORT": "0"} | (environment or {})
        self.workers.append(WorkerProcess(command, log_path, environment))
        return self.workers[-1]

    def run(self, name, *arguments, environment=None):
        """A command's exit code and output."""
        process = self.start(command=self.command(name, *arguments), environment=environment)
        return process.wait(), self.workers.pop().text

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

    def transactional_producer(self, options=None):
        own = {"transactional.id": uuid.uuid4().hex, "retry.backoff.ms": 10}
        producer = confluent_kafka.Producer(self._options | own | (options or {}))
        producer.init_transactions()
        producer.list_topics()
        return producer

    def consumer(self, group="reader", isolation="read_committed"):
        return confluent_kafka.Consumer(
            self._options
            | {
                "group.id": group,
                "isolation.level": isolation,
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
            running = any(worker.running for worker in self.workers)
            assert running or not self.workers, self.workers[-1].text
            return self.lag() == 0

        wait_for(done, f"group {self.group} to catch up", seconds)

    def messages(self, topic, isolation="read_committed"):
        """All committed messages, partition by partition. Open transactions are waited out."""
        found = []
        consumer = self.consumer(isolation=isolation)
        uncommitted = self.consumer(isolation="read_uncommitted")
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
