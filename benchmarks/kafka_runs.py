"""Starts our worker or Quix Streams on a real broker, feeds it and watches it. Linux only.

Quix Streams pins another confluent-kafka, so its first run installs it with pip into a venv of its
own, `.cache/quix`.
"""

import atexit
import contextlib
import functools
import os
import secrets
import shutil
import subprocess
import tempfile
import time
import venv
from collections import deque
from importlib import metadata
from pathlib import Path

import msgspec
from confluent_kafka import KafkaException

from benchmarks.streams import FEATURES, RANDOM
from benchmarks.tasks import predictions
from scripts.kafka_broker import Broker
from streamconf.engine.events import partitions_of_keys
from tests.kafka.deployment import Deployment, wait_for

QUIX, QUIX_VERSION = "Quix Streams", "3.28.1"
PARTITIONS = 4


class Load:
    """Predictions, each followed by the label of the one `delay` before it."""

    def __init__(self, deployment, keys, delay=100, columns=predictions):
        self._deployment, self._columns, self._labels = deployment, columns, deque()
        self.predictions = 0
        self.change(keys, delay)

    def change(self, keys, delay):
        """The keys take turns, in an order that has nothing to do with their names."""
        names = [f"store-{number}" for number in RANDOM.permutation(keys)]
        homes = partitions_of_keys(names, PARTITIONS).tolist()
        self._places, self._delay = list(zip(names, homes, strict=True)), delay

    def make(self, count):
        messages = []
        for number, (fields, y) in enumerate(self._events(count), self.predictions):
            key, home = self._places[number % len(self._places)]
            head = {"key": key, "id": f"order-{number}", "time": 1.7e9 + number}
            messages.append((msgspec.json.encode(head | fields), key, home))
            if y is not None:
                head["time"] += self._delay
                self._labels.append((msgspec.json.encode(head | {"y": y}), key, home))
            while len(self._labels) > self._delay:
                messages.append(self._labels.popleft())
        self.predictions += count
        return messages

    def _events(self, count):
        """Each prediction's own fields, and its label."""
        columns = {name: column.tolist() for name, column in self._columns(count).items()}
        labels = columns.pop("y", [None] * count)
        for field, names in (
            ("features", [name for name in FEATURES if name in columns]),
            ("probabilities", [name for name in columns if name.startswith("p_")]),
        ):
            if names:
                columns[field] = _objects({n.removeprefix("p_"): columns.pop(n) for n in names})
        return zip(_objects(columns), labels, strict=True)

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


def _objects(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@functools.cache
def _broker():
    """One for the whole run."""
    broker = Broker(Path(tempfile.mkdtemp()))
    atexit.register(shutil.rmtree, broker.folder, ignore_errors=True)
    broker.start()
    atexit.register(broker.kill)
    return broker


def _quix_python():
    folder = Path(__file__).parents[1] / ".cache" / "quix"
    if not (folder / "installed").exists():
        venv.create(folder, with_pip=True, clear=True)
        wanted = [f"quixstreams=={QUIX_VERSION}", f"river=={metadata.version('river')}"]
        subprocess.run(
            [folder / "bin" / "python", "-m", "pip", "install", "-q", *wanted], check=True
        )
        (folder / "installed").touch()
    return str(folder / "bin" / "python")


def deploy(contender, engine=""):
    """`contender` is one of our Kafka clients, or Quix Streams."""
    client = {} if contender == QUIX else {"client": contender}
    deployment = Deployment(_broker().address, _broker().folder, PARTITIONS, engine, **client)

    def has_leaders():
        with contextlib.suppress(KafkaException):
            return deployment.lag() == 0

    wait_for(has_leaders, "the new partitions' leaders")
    return deployment


def start(deployment, contender):
    if contender != QUIX:
        # Stored state with a learner in it is signed.
        return deployment.start(environment={"STREAMCONF_STATE_KEY": secrets.token_hex()})
    script = Path(__file__).with_name("kafka_quix.py")
    arguments = deployment.address, deployment.group, deployment.folder / "quix"
    # -P keeps this folder, whose modules could hide a library, off the path.
    return deployment.start(command=[_quix_python(), "-P", str(script), *map(str, arguments)])


def cpu_seconds(worker):
    """Of all its threads, in user and system mode."""
    fields = Path(f"/proc/{worker.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_megabytes(worker):
    pages = int(Path(f"/proc/{worker.process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6
