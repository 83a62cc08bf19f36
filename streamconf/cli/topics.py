"""`streamconf topics`."""

from typing import Annotated

import typer

from streamconf.cli.kafka_options import Brokers, ConfigFile, deployment_config
from streamconf.kafka.cluster import Cluster
from streamconf.kafka.layout import DEFAULT_PARTITIONS, check_layout, create_topics


def topics(
    config: ConfigFile,
    brokers: Brokers = None,
    partitions: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="The most workers that can share the load; it cannot change later.",
            show_default=f"that of an existing input, or {DEFAULT_PARTITIONS}",
        ),
    ] = None,
    replicas: Annotated[int | None, typer.Option(min=1, show_default="the broker's")] = None,
) -> None:
    """Create the Kafka topics that a config needs and that do not exist yet."""
    settings = deployment_config(config, brokers).kafka
    with Cluster(settings) as cluster:
        created = create_topics(cluster, settings, partitions, replicas)
        counts = check_layout(cluster, settings).partition_counts
    for topic in settings.topics:
        print(f"{topic}: {'created' if topic in created else 'exists'}, {counts[topic]} partitions")
