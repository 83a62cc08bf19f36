"""The options that the Kafka commands share."""

from pathlib import Path
from typing import Annotated

import typer

from streamconf.engine.config import Config, load_config

ConfigFile = Annotated[Path, typer.Option(help="The TOML config.")]
Brokers = Annotated[
    str | None,
    typer.Option(
        envvar="STREAMCONF_KAFKA_BROKERS", help="host:port,... in place of the config's brokers."
    ),
]
InitialState = Annotated[
    Path | None, typer.Option(help="A replay's saved state, for partitions that have none yet.")
]
FreshLearner = Annotated[
    bool,
    typer.Option("--fresh-learner", help="If the stored learner cannot be used, start a new one."),
]


def deployment_config(path: Path, brokers: str | None) -> Config:
    return use_brokers(load_config(path), brokers)


def use_brokers(config: Config, brokers: str | None) -> Config:
    if brokers:
        config.kafka.brokers = tuple(broker.strip() for broker in brokers.split(","))
    return config
