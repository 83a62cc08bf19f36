"""Holds the join's tables, grows them, and stores them."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamconf.engine.config.sections import JoinSettings
from streamconf.engine.events import Events, partitions_of
from streamconf.kernels import join, join_table
from streamconf.kernels.join_table import EARLY, FINISHED, FIRST_NODE, NODE, PENDING
from streamconf.kernels.plan import STEP
from streamconf.kernels.views import Floats, Ints
from streamconf.storage.arrays import grown
from streamconf.storage.envelope import checked_array, require

_STORED_FIELDS = (
    "identity",
    "queue",
    "horizon",
    "series",
    "serial",
    "time",
    "since",
    "tag",
    "label",
)
_COUNTS = ("out_of_order", "expired", "evicted", "unmatched")


class Joined(NamedTuple):
    plan: NDArray[np.void]  # STEP records; the row of a JUDGE step is that of its outcome
    outcomes: NDArray[np.void]  # OUTCOME records
    counts: dict[str, int]


class Join:
    """Remembers predictions that wait for a label, early labels, and the latest finished ids."""

    def __init__(self, settings: JoinSettings) -> None:
        self._tables = np.zeros(1, join_table.TABLE)
        self._table = table = self._tables[0]
        table["max_sizes"] = settings.max_pending, settings.max_early, settings.max_finished
        table["timeout"], table["fresh_node"] = settings.timeout_seconds, FIRST_NODE
        table["recent_times"] = -math.inf
        self._nodes = np.zeros(FIRST_NODE, NODE)
        self._nodes["older"] = self._nodes["newer"] = join_table.QUEUES
        self._buckets = np.zeros(1, np.int32)
        self._free_slots = np.zeros(0, np.int32)
        self._series = np.zeros(0, join.SERIES)

    @property
    def pending(self) -> int:
        return int(self._table["sizes"][PENDING])

    @property
    def early(self) -> int:
        return int(self._table["sizes"][EARLY])

    @property
    def slots(self) -> int:
        """No plan so far names a slot this high."""
        return int(self._table["fresh_slot"])

    def join(
        self, events: Events, series: Ints, labels: Floats, dispositions: NDArray[np.uint8]
    ) -> Joined:
        """Fill in `dispositions`. `labels` is NaN for a prediction, and `series` -1 for a label."""
        size = len(events)
        self._reserve(size, int(series.max(initial=-1)) + 1)
        progress = np.zeros(1, join.PROGRESS)
        progress["all_outputs"] = np.count_nonzero(series >= 0)
        plan = np.empty(2 * size + self.pending, STEP)
        outcomes = np.empty(size + self.pending, join.OUTCOME)
        join.join(
            join.State(self._tables, self._nodes, self._buckets, self._free_slots, self._series),
            join.Findings(progress, plan, outcomes),
            dispositions,
            _plain(events.identity, np.uint64),
            series,
            np.zeros(size, np.int64)
            if events.horizon is None
            else _plain(events.horizon, np.int64),
            labels,
            _plain(events.time, np.float64),
            np.full(size, math.nan) if events.tag is None else _plain(events.tag, np.float64),
        )
        done = progress[0]
        counts = {name: int(done[name]) for name in _COUNTS}
        return Joined(plan[: done["steps"]], outcomes[: done["outcomes"]], counts)

    def export(self, series: Ints, partition: int, partitions: int) -> tuple[dict[str, Any], Ints]:
        """The state of one partition's keys, whose `series` are renumbered; and their slots."""
        nodes = self._nodes[self._in_order()]
        nodes = nodes[partitions_of(nodes["identity"], partitions) == partition]
        pending = nodes["queue"] == PENDING
        nodes["series"] = np.where(pending, np.searchsorted(series, nodes["series"]), 0)
        self._series = grown(self._series, int(series.max(initial=-1)) + 1)
        content = {
            "nodes": {name: nodes[name] for name in _STORED_FIELDS},
            "series": {name: self._series[name][series] for name in join.SERIES.names or ()},
            "recent_times": np.roll(self._table["recent_times"], -self._table["timed_events"]),
        }
        return content, nodes["slot"][pending].astype(np.int64)

    def adopt(self, content: dict[str, Any], series: Ints) -> Ints:
        """Add an `export` whose series have these numbers here; return its predictions' slots."""
        nodes = np.zeros(len(content["nodes"]["queue"]), NODE)
        for name in _STORED_FIELDS:
            kind = NODE[name]
            nodes[name] = checked_array(
                content["nodes"][name], kind.base.type, len(nodes), *kind.shape
            )
        require(np.isin(nodes["queue"], (PENDING, EARLY, FINISHED)).all(), "a queue is unknown")
        require(not np.isinf(nodes["label"]).any(), "a label is not finite")
        pending = nodes["queue"] == PENDING
        nodes["series"][pending] = series[nodes["series"][pending]]
        nodes["slot"][pending] = slots = self.slots + np.arange(np.count_nonzero(pending))

        self._reserve(len(nodes), int(series.max(initial=-1)) + 1)
        for name in join.SERIES.names or ():
            self._series[name][series] = checked_array(
                content["series"][name], np.int64, len(series)
            )
        self._table["recent_times"] = content["recent_times"]
        indexes = (self._table["fresh_node"] + np.arange(len(nodes))).astype(np.int32)
        self._nodes[indexes] = nodes
        self._table["fresh_node"] += len(nodes)
        self._table["fresh_slot"] += len(slots)
        join_table.link(self._tables, self._nodes, self._buckets, indexes, True)
        return slots

    def _in_order(self) -> NDArray[np.int32]:
        indexes = np.empty(self._table["sizes"].sum(), np.int32)
        if len(indexes):
            join_table.list_queues(self._nodes, indexes)
        return indexes

    def _reserve(self, events: int, series: int) -> None:
        """Each event takes at most one node and one slot."""
        held = int(self._table["sizes"].sum())
        self._nodes = grown(self._nodes, FIRST_NODE + held + events)
        self._free_slots = grown(self._free_slots, self.slots + events)
        self._series = grown(self._series, series)
        if held + events > len(self._buckets):
            self._buckets = np.zeros(2 << (held + events).bit_length(), np.int32)
            if held:
                join_table.link(self._tables, self._nodes, self._buckets, self._in_order(), False)


def _plain(column: NDArray[Any], dtype: type[Any]) -> NDArray[Any]:
    """One array type, so that the join is compiled once."""
    return np.require(column, dtype, ["C", "W", "A", "E"])
