"""`streamconf publish`."""

import contextlib
import itertools
import uuid
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
import numpy as np
import typer

from streamconf.cli import file_options
from streamconf.cli.kafka_options import Brokers, ConfigFile, use_brokers
from streamconf.engine.config import Config
from streamconf.engine.events import Events
from streamconf.kafka.decode import Columns
from streamconf.kafka.publisher import Publisher
from streamconf.replay.columns import Column, Kind
from streamconf.replay.feed import Feed
from streamconf.replay.fields import KEPT, read_file
from streamconf.replay.reader import Table

BATCH_ROWS = 10_000


@file_options.with_file_options
def publish(
    file: file_options.File,
    config: ConfigFile,
    brokers: Brokers = None,
    rate: Annotated[
        float | None, typer.Option(min=0.001, help="Messages a second.", show_default="no limit")
    ] = None,
    **options: Any,
) -> None:
    """Send a file's predictions and labels to the input topics, in the order that replay uses."""
    settings = file_options.config_with(config, **options)
    use_brokers(settings, brokers)
    passed = [
        Column(KEPT + name, name, Kind.TEXT, required=False, may_be_blank=True)
        for name in settings.kafka.pass_through
        if name not in msgspec.structs.astuple(settings.fields)
    ]
    with (
        read_file(file, settings, passed) as table,
        contextlib.closing(Publisher(settings, rate)) as publisher,
    ):
        for events, more in _messages(table, settings):
            publisher.publish(events, more)
    print(
        f"Published {table.size:,} predictions and {publisher.sent - table.size:,} labels to "
        f"{' and '.join(settings.kafka.input_topics)}."
    )
    for skipped in table.skipped:
        print(f"Skipped {skipped.rows:,}: {skipped.reason}, as at {skipped.example}")


def _messages(table: Table, config: Config) -> Iterator[tuple[Events, Columns]]:
    """Rows without ids get new ones on each run, so that a second run is no repeat of the first."""
    feed, run = Feed(table, config), uuid.uuid4().hex[:8]
    ids: dict[int, str] = {}  # By position in the file, until the label has gone out.
    for rows, _, events, positions in itertools.chain(feed.batches(BATCH_ROWS), feed.remaining()):
        if "id" in rows:
            ids.update(zip(rows["position"], rows["id"], strict=True))
        more: Columns = {
            config.fields.id or "id": [
                (ids.pop if is_label else ids.get)(position, f"{run}-{position}")
                for position, is_label in zip(
                    positions.tolist(), events.is_label.tolist(), strict=True
                )
            ]
        }
        for name in filter(lambda name: name.startswith(KEPT), rows.columns):
            column = np.full(len(events), None)
            column[~events.is_label] = rows[name].to_list()
            more[name.removeprefix(KEPT)] = column.tolist()
        yield events, more
