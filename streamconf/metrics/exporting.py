"""What `serve` and `replay` open to have their metrics seen."""

import contextlib
import os
import socket
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector

from streamconf.engine.config import Config
from streamconf.metrics.push import pushing
from streamconf.metrics.server import serving
from streamconf.metrics.stream import StreamMetrics
from streamconf.metrics.worker import WorkerMetrics


@contextlib.contextmanager
def worker_metrics(config: Config) -> Iterator[tuple[WorkerMetrics, int | None]]:
    """Serve and push as the config says. Yields the metrics and the port, if there is one."""
    metrics, settings, registry = WorkerMetrics(config), config.metrics, CollectorRegistry()
    registry.register(metrics)
    ProcessCollector(registry=registry)
    with contextlib.ExitStack() as stack:
        port = (
            stack.enter_context(serving(registry, metrics, settings)) if settings.listen else None
        )
        # A port outlasts a restart, so the new process takes over the old one's group.
        instance = f"{socket.gethostname()}:{port or f'pid-{os.getpid()}'}"
        stack.enter_context(pushing(registry, settings, "streamconf", instance))
        try:
            yield metrics, port
        finally:
            metrics.ready = False
        metrics.refresh(final=True)


@contextlib.contextmanager
def replay_metrics(config: Config, file_name: str) -> Iterator[StreamMetrics]:
    """Push as the config says, under a job that the alert rules leave alone."""
    metrics, registry = StreamMetrics(config), CollectorRegistry()
    registry.register(metrics)
    instance = f"{socket.gethostname()}:{file_name}"
    with pushing(registry, config.metrics, "streamconf-replay", instance):
        yield metrics
