"""Abuses workers and their broker while events flow, then checks that each counted exactly once.

python -m tests.kafka.chaos [--kills 20] [--seed 0] [--client NAME]
"""

import argparse
import itertools
import os
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

from scripts.kafka_broker import Broker
from tests.kafka.deployment import CLIENTS, Deployment, wait_for
from tests.kafka.streams import assert_exactly_once, stream

PARTITIONS = 4


class Chaos:
    def __init__(self, broker, deployment, seed):
        self._broker, self._deployment, self._rng = broker, deployment, random.Random(seed)
        self._workers = [self._start(), self._start()]

    def _start(self):
        return self._deployment.start("--log-level", "debug")

    def _take_a_busy_worker(self):
        """One that has just committed, and is now at some random point of its next cycles."""
        before = {worker: len(worker.logged("committed")) for worker in self._workers}

        def busy():
            for place, worker in enumerate(self._workers):
                if not worker.running and "did not close" in worker.text:  # as a supervisor would
                    self._workers[place] = self._start()
                    before[self._workers[place]] = 0
            assert all(worker.running for worker in self._workers), [w.text for w in self._workers]
            return [w for w in self._workers if len(w.logged("committed")) > before[w]]

        worker = self._rng.choice(wait_for(busy, "a commit"))
        time.sleep(self._rng.uniform(0, 0.5))
        self._workers.remove(worker)
        return worker

    def kill(self):
        self._take_a_busy_worker().kill()
        self._workers.append(self._start())

    def kill_a_newcomer(self):
        """While it joins or restores."""
        newcomer = self._start()
        newcomer.wait_for("assigned")
        time.sleep(self._rng.uniform(0, 0.3))
        newcomer.kill()

    def join_and_leave(self):
        self._workers.append(self._start())
        self._workers[-1].wait_for("ready")
        assert self._take_a_busy_worker().stop() == 0

    def freeze(self):
        """It wakes once another worker has all the partitions and has committed on them."""
        frozen = self._take_a_busy_worker()
        [heir] = self._workers
        seen = len(heir.logged("ready"))
        os.kill(frozen.process.pid, signal.SIGSTOP)
        wait_for(
            lambda: any(
                len(e["partitions"]) == PARTITIONS for e in heir.logged("ready")[seen - 1 :]
            ),
            "the frozen worker's partitions to move",
        )
        heir.wait_for("committed", len(heir.logged("committed")) + 1)
        assigned = len(frozen.logged("assigned"))
        os.kill(frozen.process.pid, signal.SIGCONT)
        frozen.wait_for("assigned", assigned + 1)
        self._workers.append(frozen)

    def restart_the_broker(self):
        self._workers.append(self._take_a_busy_worker())
        self._broker.kill()
        self._broker.start()


def run(broker, folder, client, faults, seed=0):
    """Apply `faults`, named after the methods of `Chaos`, and count what the workers logged."""
    deployment = Deployment(
        broker.address,
        folder,
        PARTITIONS,
        client=client,
        outcome_topic="{group}-outcomes",
        session_timeout_ms=3000,
        transaction_timeout_ms=4000,
        min_journal_bytes=20_000,
        commit_interval_ms=20,
    )
    sent, calm = [], threading.Event()

    def publish():
        events = stream(10**9, keys=200, seed=seed)
        while not calm.wait(0.03):
            sent.extend(burst := list(itertools.islice(events, 30)))
            deployment.send(burst)

    publisher = threading.Thread(target=publish)
    with deployment:
        publisher.start()
        try:
            chaos = Chaos(broker, deployment, seed)
            for fault in faults:
                getattr(chaos, fault)()
        finally:
            calm.set()
            publisher.join()
        deployment.drain()
        assert_exactly_once(deployment, sent)
        assert not deployment.messages(deployment.settings.dead_letter_topic)
        names = ("committed", "restored", "snapshot", "session_failed")
        logged = {name: sum(len(w.logged(name)) for w in deployment.workers) for name in names}
        written = deployment.messages(deployment.settings.output_topic, "read_uncommitted")
        aborted = len(written) - sum("y_pred" in event for event in sent)
        return {"events": len(sent), "aborted intervals": aborted} | logged


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--client", choices=CLIENTS)
    arguments = parser.parse_args()
    faults = ["kill"] * arguments.kills + ["kill_a_newcomer", "join_and_leave", "freeze"] * 3
    faults.append("restart_the_broker")
    random.Random(arguments.seed).shuffle(faults)
    print(f"Faults: {dict(Counter(faults))}", flush=True)
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        for client in [arguments.client] if arguments.client else CLIENTS:
            counts = run(broker, Path(folder), client, faults, arguments.seed)
            print(f"{client}: exactly once, and equal to the offline engine. {counts}", flush=True)


if __name__ == "__main__":
    main()
