"""`streamconf serve`."""

import logging
import signal
import threading
from typing import Annotated, Literal

import msgspec
import typer

from streamconf.cli.kafka_options import (
    Brokers,
    ConfigFile,
    FreshLearner,
    InitialState,
    deployment_config,
)
from streamconf.engine.config.metrics import MetricsSettings
from streamconf.errors import StreamconfError
from streamconf.kafka.logs import log, log_as_json
from streamconf.kafka.observer import Observer
from streamconf.kafka.recovery import Recovery
from streamconf.kafka.worker import run_worker
from streamconf.metrics.exporting import worker_metrics


def serve(
    config: ConfigFile,
    brokers: Brokers = None,
    initial_state: InitialState = None,
    fresh_learner: FreshLearner = False,
    metrics_host: Annotated[
        str | None,
        typer.Option(envvar="STREAMCONF_METRICS_HOST", help="Where metrics and probes listen."),
    ] = None,
    metrics_port: Annotated[
        int | None,
        typer.Option(
            envvar="STREAMCONF_METRICS_PORT",
            min=0,
            max=65_535,
            help="Their port; 0 takes any free one.",
        ),
    ] = None,
    push_gateway: Annotated[
        str | None,
        typer.Option(envvar="STREAMCONF_PUSH_GATEWAY", help="A Pushgateway to push metrics to."),
    ] = None,
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], typer.Option(help="The least that is logged.")
    ] = "info",
) -> None:
    """Read predictions and labels from Kafka and write intervals, exactly once."""
    log_as_json(log_level)
    stop = threading.Event()

    def stop_soon(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # A second signal ends the worker at once.
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop_soon)
    try:
        seed = initial_state.read_bytes() if initial_state else None
        settings = deployment_config(config, brokers)
        options = {"host": metrics_host, "port": metrics_port, "push_gateway": push_gateway}
        given = {name: value for name, value in options.items() if value is not None}
        settings.metrics = msgspec.convert(
            msgspec.structs.asdict(settings.metrics) | given, MetricsSettings
        )
        with worker_metrics(settings) as (metrics, port):
            if port:
                log(logging.INFO, "listening", "serving /metrics, /livez and /readyz", port=port)
            run_worker(Recovery(settings, seed, fresh_learner), Observer(metrics), stop)
    except (StreamconfError, OSError, msgspec.ValidationError) as error:
        log(logging.ERROR, "fatal", str(error))
        raise typer.Exit(1) from error
