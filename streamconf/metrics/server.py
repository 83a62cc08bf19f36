"""Serves /metrics, /livez and /readyz."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from prometheus_client import CollectorRegistry, start_http_server

from streamconf.engine.config.metrics import MetricsSettings
from streamconf.errors import SettingError
from streamconf.metrics.worker import WorkerMetrics


@contextlib.contextmanager
def serving(
    registry: CollectorRegistry, worker: WorkerMetrics, settings: MetricsSettings
) -> Iterator[int]:
    """Answer from other threads, and yield the port."""
    try:
        server, thread = start_http_server(settings.port, settings.host, registry)
    except (OSError, UnicodeError) as error:
        raise SettingError(
            f"cannot serve metrics on {settings.host}, port {settings.port}: {error}. Each worker "
            "on a host needs its own port: set --metrics-port, or port under [metrics]"
        ) from None
    metrics_app: Any = server.get_app()

    def app(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        if path == "/metrics":
            body: Iterable[bytes] = metrics_app(environ, start_response)
            return body
        probes = {"/livez": worker.alive, "/readyz": worker.alive and worker.ready}
        if path in probes:
            status = "200 OK" if probes[path] else "503 Service Unavailable"
        else:
            status = "404 Not Found"
        start_response(status, [("Content-Type", "text/plain")])
        return [f"{status}\n".encode()]

    server.set_app(app)
    try:
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()
        thread.join()
