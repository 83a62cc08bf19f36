"""Writes events to the input topics, as a model's service and its source of labels would."""

import math
import time
from typing import Any

import numpy as np

from streamconf.engine.config import Config
from streamconf.engine.events import Events, partitions_of
from streamconf.engine.tasks import task_class
from streamconf.kafka.clients import client_classes
from streamconf.kafka.clients.interface import Outgoing
from streamconf.kafka.cluster import Cluster
from streamconf.kafka.decode import Columns
from streamconf.kafka.encode import as_json
from streamconf.kafka.layout import count_partitions
from streamconf.kafka.schema import CONTEXT

LARGEST_BURST = 10_000
BURST_SECONDS = 0.05


class Publisher:
    def __init__(self, config: Config, rate: float | None) -> None:
        """`rate` is in messages a second."""
        self._fields, self._settings = config.fields, config.kafka
        self._needs = task_class(config).needs
        self._rate = rate or math.inf
        self._burst = math.ceil(min(self._rate * BURST_SECONDS, LARGEST_BURST))
        with Cluster(config.kafka) as cluster:
            self._partitions = count_partitions(cluster, config.kafka)[config.kafka.input_topic]
        self._producer = client_classes(config.kafka)[1](config.kafka)
        self._started = time.monotonic()
        self.sent = 0

    def publish(self, events: Events, more: Columns) -> None:
        """`more` has the fields that `Events` does not keep, such as the id, by their spelling."""
        values = as_json(self._columns(events) | more)
        keys = [events.keys[code].encode() for code in events.key_codes.tolist()]
        topics = self._settings.input_topics
        places = partitions_of(events.identity, self._partitions) * 2
        places += events.is_label & (len(topics) > 1)
        for start in range(0, len(events), self._burst):
            time.sleep(max(self._started + self.sent / self._rate - time.monotonic(), 0))
            burst, outgoing = places[start : start + self._burst], []
            for place in np.unique(burst).tolist():
                rows = (start + np.flatnonzero(burst == place)).tolist()
                where = topics[place % 2], place // 2
                outgoing.append(Outgoing(where, [keys[n] for n in rows], [values[n] for n in rows]))
            self._producer.send(outgoing)
            self.sent += len(burst)

    def _columns(self, events: Events) -> Columns:
        def where(rows: Any, column: Any) -> Any:
            if column is None:
                return None
            if isinstance(column, np.ndarray) and column.dtype.kind == "f":
                rows = rows & ~np.isnan(column)
            return np.where(rows, column, np.array(None)).tolist()

        label, needs = events.is_label, self._needs
        columns = {
            "key": [events.keys[code] or None for code in events.key_codes.tolist()],
            "time": where(True, events.time),
            "y": where(label, events.payload if needs.label == "text" else events.value),
            **{name: where(~label, getattr(events, name)) for name in ("horizon", *CONTEXT)},
            "features": where(~label, events.features),
        }
        if needs.prediction:
            source = events.payload if needs.prediction == "probabilities" else events.value
            columns[needs.prediction] = where(~label, source)
        return {
            spelling: column
            for name, column in columns.items()
            if column and (spelling := getattr(self._fields, name))
        }

    def close(self) -> None:
        self._producer.close()
