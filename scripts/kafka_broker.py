"""A one-node Apache Kafka on loopback, for tests and for trying the worker.

    python scripts/kafka_broker.py [--port 9092] [--data FOLDER]

It needs Java 17 or later, and Maven to fetch Kafka's own jars the first time.
"""

import argparse
import base64
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

KAFKA_VERSION = "4.1.1"
START_TIMEOUT_SECONDS = 180

POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>streamconf</groupId><artifactId>broker</artifactId><version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{KAFKA_VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""

ONE_QUICK_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
}


def missing_tool() -> str | None:
    """Say why no broker can start on this machine, if that is so."""
    if not shutil.which("java"):
        return "Kafka needs Java 17 or later, and `java` is not on PATH"
    if not _jar_folder().exists() and not shutil.which("mvn"):
        return "Maven fetches Kafka's jars, and `mvn` is not on PATH"
    return None


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _jar_folder() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "streamconf" / f"kafka-{KAFKA_VERSION}"


def _fetch_jars() -> Path:
    folder = _jar_folder()
    if not folder.exists():
        print(f"Fetching Kafka {KAFKA_VERSION} into {folder}", file=sys.stderr)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            Path(scratch, "pom.xml").write_text(POM)
            goal = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
            subprocess.run(
                ["mvn", "-B", "-q", *goal, "-DoutputDirectory=jars"], cwd=scratch, check=True
            )
            with contextlib.suppress(OSError):  # another process got there first
                Path(scratch, "jars").rename(folder)
    return folder


class Broker:
    """A broker whose data lives in `folder`, so that it can be stopped and started again.

    `protocols` adds a listener for each of SSL, SASL_SSL and SASL_PLAINTEXT named; `settings`
    are further lines of server.properties.
    """

    def __init__(self, folder: Path, port: int = 0, protocols=(), settings=None) -> None:
        self.folder = folder
        ports = {"PLAINTEXT": port or free_port()} | {name: free_port() for name in protocols}
        self.addresses = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
        self.address = self.addresses["PLAINTEXT"]
        controller = f"127.0.0.1:{free_port()}"
        listeners = ",".join(f"{name}://{address}" for name, address in self.addresses.items())
        self._settings = ONE_QUICK_NODE | {
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": ",".join(
                ["CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in ports)]
            ),
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": (folder / "data").resolve().as_posix(),
            **(settings or {}),
        }
        self._process = None

    def start(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        properties, log = self.folder / "server.properties", self.folder / "broker.log"
        properties.write_text("".join(f"{key}={value}\n" for key, value in self._settings.items()))
        # Without the optimizing compiler the broker starts sooner and leaves the cores to others.
        java = ["java", "-Xmx768m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        java += ["-cp", str(_fetch_jars() / "*")]
        with log.open("w") as output:
            quietly = {"stdout": output, "stderr": subprocess.STDOUT}
            if not (self.folder / "data" / "meta.properties").exists():
                cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
                arguments = ["format", f"--cluster-id={cluster}", "--config", properties]
                subprocess.run([*java, "kafka.tools.StorageTool", *arguments], **quietly)
            self._process = subprocess.Popen([*java, "kafka.Kafka", properties], **quietly)
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while "Kafka Server started" not in log.read_text():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"Kafka did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.1)

    def wait(self) -> None:
        self._process.wait()

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def __enter__(self) -> "Broker":
        self.start()
        return self

    def __exit__(self, *_) -> None:
        self.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--data", type=Path, help="keep the topics here (default: discard them)")
    arguments = parser.parse_args()
    if reason := missing_tool():
        sys.exit(reason)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        tempfile.TemporaryDirectory() as scratch,
        Broker(arguments.data or Path(scratch), arguments.port) as broker,
    ):
        print(f"Kafka is listening on {broker.address}. Ctrl-C stops it.", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            broker.wait()
        broker.stop()


if __name__ == "__main__":
    main()
