"""The worker: one session after another, until it is told to stop."""

import contextlib
import gc
import logging
import threading
import time
import uuid

from streamconf.engine.config.kafka import KafkaSettings
from streamconf.errors import StreamconfError
from streamconf.kafka.clients.interface import KafkaFailureError
from streamconf.kafka.clients.python import within
from streamconf.kafka.cluster import Cluster
from streamconf.kafka.layout import count_partitions
from streamconf.kafka.logs import log
from streamconf.kafka.observer import Observer
from streamconf.kafka.recovery import Recovery
from streamconf.kafka.rehearsal import rehearse
from streamconf.kafka.session import Session

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.1, 5.0
INSPECTION_SECONDS = 15.0
CLOSE_SECONDS = 10.0


def run_worker(recovery: Recovery, observer: Observer, stop: threading.Event) -> None:
    """Raises if it cannot start. Later failures are retried, unless only people can mend them."""
    settings = recovery.config.kafka
    transactional_id = f"{settings.group}-{uuid.uuid4().hex}"
    with Cluster(settings) as cluster:
        count_partitions(cluster, settings)  # Before compiling, which may take a while.
        rehearse(recovery)
        # Batches make many objects and few cycles, so the collector would mostly walk them in vain.
        gc.freeze()
        gc.set_threshold(200_000)
        log(
            logging.INFO,
            "started",
            "joining the group",
            group=settings.group,
            client=settings.client,
        )
        pause = FIRST_PAUSE_SECONDS
        while not stop.is_set():
            began = time.monotonic()
            cleanup = contextlib.ExitStack()
            try:
                _serve(Session(cluster, recovery, observer, transactional_id, cleanup), stop)
            except KafkaFailureError as error:
                observer.failed(error)
            finally:
                _close(cleanup, settings)
            lasted = time.monotonic() - began > 10 * LONGEST_PAUSE_SECONDS
            pause = FIRST_PAUSE_SECONDS if lasted else min(2 * pause, LONGEST_PAUSE_SECONDS)
            stop.wait(pause)
            gc.collect()
    log(logging.INFO, "stopped", "left the group")


def _close(clients: contextlib.ExitStack, settings: KafkaSettings) -> None:
    """A client that will not close keeps its place in the group, until its process ends."""
    seconds = (settings.session_timeout_ms + settings.connect_timeout_ms) / 1000 + CLOSE_SECONDS
    try:
        within(seconds, clients.close)
    except KafkaFailureError as error:
        raise StreamconfError(
            f"the Kafka client did not close ({error}), and would hold up the group: "
            "start the worker again; nothing is lost"
        ) from error


def _serve(session: Session, stop: threading.Event) -> None:
    inspect_at = time.monotonic() + INSPECTION_SECONDS
    while not stop.is_set():
        session.step()
        if time.monotonic() > inspect_at:
            # Consumers learn of new partitions only minutes later, and of a dead cluster never.
            try:
                session.check_partition_counts()
            except KafkaFailureError as error:
                log(logging.WARNING, "unreachable", f"the cluster does not answer: {error}")
            gc.collect()  # kafka-python leaves cycles, which the high threshold lets pile up.
            inspect_at = time.monotonic() + INSPECTION_SECONDS
    session.finish()
