"""`streamconf check`."""

import contextlib
from typing import Annotated

import typer

from streamconf.cli.kafka_options import (
    Brokers,
    ConfigFile,
    FreshLearner,
    InitialState,
    deployment_config,
)
from streamconf.kafka.clients import client_classes
from streamconf.kafka.cluster import Cluster
from streamconf.kafka.layout import check_layout
from streamconf.kafka.recovery import Recovery
from streamconf.kafka.rehearsal import rehearse
from streamconf.kafka.state_log import unpack
from streamconf.kafka.store import Store, completed


def check(
    config: ConfigFile,
    brokers: Brokers = None,
    initial_state: InitialState = None,
    fresh_learner: FreshLearner = False,
    offline: Annotated[bool, typer.Option("--offline", help="Do not ask Kafka.")] = False,
) -> None:
    """Check a config against the broker, its topics and the stored state. Changes nothing."""
    seed = initial_state.read_bytes() if initial_state else None
    recovery = Recovery(deployment_config(config, brokers), seed, fresh_learner)
    settings = recovery.config.kafka
    client_classes(settings)
    rehearse(recovery)
    print(f"{config} is valid.")
    if offline:
        return
    with Cluster(settings) as cluster:
        owner = check_layout(cluster, settings).owner
        print(f"The topics are in order, with {owner.partitions} input partitions.")
        with contextlib.closing(Store(cluster, settings, owner)) as store:
            for partition in range(owner.partitions):
                reader = completed(store.read(partition))
                journal = reader.journal()
                if reader.snapshot:
                    keys = len(recovery.load(unpack(reader.snapshot.chunks))[0].series)
                    print(
                        f"Partition {partition} fits: a snapshot of {keys:,} keys and "
                        f"{len(journal):,} journal entries."
                    )
                else:
                    print(f"Partition {partition} has no state yet.")
