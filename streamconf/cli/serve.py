"""`streamconf serve`."""

import logging
import signal
import threading
from typing import Annotated, Literal

import typer

from streamconf.cli.kafka_options import (
    Brokers,
    ConfigFile,
    FreshLearner,
    InitialState,
    deployment_config,
)
from streamconf.errors import StreamconfError
from streamconf.kafka.logs import log, log_as_json
from streamconf.kafka.observer import Observer
from streamconf.kafka.recovery import Recovery
from streamconf.kafka.worker import run_worker


def serve(
    config: ConfigFile,
    brokers: Brokers = None,
    initial_state: InitialState = None,
    fresh_learner: FreshLearner = False,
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
        recovery = Recovery(deployment_config(config, brokers), seed, fresh_learner)
        run_worker(recovery, Observer(), stop)
    except (StreamconfError, OSError) as error:
        log(logging.ERROR, "fatal", str(error))
        raise typer.Exit(1) from error
