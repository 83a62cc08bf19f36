"""Pushes to a Pushgateway from a thread, so that a slow or absent one holds nothing up."""

import contextlib
import functools
import logging
import os
import threading
from collections.abc import Iterator
from http.client import HTTPException
from typing import Any

from prometheus_client import CollectorRegistry, push_to_gateway
from prometheus_client.exposition import basic_auth_handler

from streamconf.engine.config.metrics import PUSH_PASSWORD, PUSH_USERNAME, MetricsSettings

_TIMEOUT_SECONDS = 5.0

_logger = logging.getLogger("streamconf.metrics")


@contextlib.contextmanager
def pushing(
    registry: CollectorRegistry, settings: MetricsSettings, job: str, instance: str
) -> Iterator[None]:
    """Push now, at intervals and at the end, which waits a few seconds at most.

    `job` and `instance` hold unless the settings name others.
    """
    gateway, stopped = settings.push_gateway, threading.Event()
    if gateway is None:
        yield
        return
    grouping = {"instance": settings.instance or instance}
    credentials: dict[str, Any] = {
        "username": os.environ.get(PUSH_USERNAME),
        "password": os.environ.get(PUSH_PASSWORD),
    }
    handler = functools.partial(basic_auth_handler, **credentials)

    def push_until_stopped() -> None:
        failing = last = False
        while not last:
            last = stopped.is_set()
            try:
                push_to_gateway(
                    gateway, settings.job or job, registry, grouping, _TIMEOUT_SECONDS, handler
                )
                failing = False
            except (OSError, HTTPException, UnicodeError) as error:
                if last or not failing:
                    which = "the final metrics" if last else "metrics"
                    _logger.warning("cannot push %s to %s: %s", which, gateway, error)
                failing = True
            stopped.wait(settings.push_interval_seconds)

    thread = threading.Thread(target=push_until_stopped, name="streamconf-push", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join(_TIMEOUT_SECONDS)
        if thread.is_alive():
            _logger.warning("cannot push the final metrics to %s: it does not answer", gateway)
