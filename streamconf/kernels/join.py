"""Joins labels to predictions, and writes down what follows as a plan."""

import math
from typing import Any, NamedTuple

from streamconf.kernels import join_table
from streamconf.kernels.jit import entry, inlined
from streamconf.kernels.join_table import CLOCK_EVENTS, EARLY, FINISHED, LABEL_ONLY, PENDING
from streamconf.kernels.plan import DROP, ISSUE, JUDGE, SHOW, add_step
from streamconf.kernels.views import Floats, Ints, Record, layout

# What became of an event.
ISSUED, REPEATED, MATCHED, HELD, DUPLICATE, LATE, REFUSED = range(7)

SERIES = layout(issued=int, latest_judged=int)
OUTCOME = layout(event=int, series=int, time=float, tag=float, label=float)
PROGRESS = layout(
    steps=int,
    outputs=int,  # predictions that have been answered
    all_outputs=int,  # results show these first, and outcomes after them
    outcomes=int,
    out_of_order=int,
    expired=int,
    evicted=int,
    unmatched=int,
)


class State(NamedTuple):
    tables: Any  # one TABLE
    nodes: Any
    buckets: Any
    free_slots: Any
    series: Any


class Findings(NamedTuple):
    progress: Any  # one PROGRESS
    plan: Any
    outcomes: Any


@inlined
def _plan(found: Findings, action: int, row: int, slot: int, out: int) -> None:
    progress = found.progress[0]
    progress.steps = add_step(found.plan, progress.steps, action, row, slot, out)


@inlined
def _finish(state: State, index: int) -> None:
    """A finished prediction gives up its ticket, but is remembered for a while."""
    table = state.tables[0]
    state.free_slots[table.free_slots] = state.nodes[index].slot
    table.free_slots += 1
    join_table.dequeue(table, state.nodes, index)
    join_table.enqueue(table, state.nodes, index, FINISHED)


@inlined
def _judge(state: State, found: Findings, index: int, event: int, label: float) -> None:
    node, progress = state.nodes[index], found.progress[0]
    series, outcome = state.series[node.series], found.outcomes[progress.outcomes]
    progress.out_of_order += node.serial < series.latest_judged
    series.latest_judged = max(series.latest_judged, node.serial)
    outcome.event, outcome.series, outcome.time = event, node.series, node.time
    outcome.tag, outcome.label, node.label = node.tag, label, label
    _plan(found, JUDGE, progress.outcomes, node.slot, progress.all_outputs + progress.outcomes)
    progress.outcomes += 1
    _finish(state, index)


@inlined
def _take_slot(state: State) -> int:
    table = state.tables[0]
    if table.free_slots == 0:
        table.fresh_slot += 1
        return int(table.fresh_slot - 1)
    table.free_slots -= 1
    return int(state.free_slots[table.free_slots])


@inlined
def _clock(table: Record) -> tuple[float, float]:
    """The earliest and latest of the recent times. A time has come when they all say so."""
    earliest, latest = math.inf, -math.inf
    for time in table.recent_times:
        earliest, latest = min(earliest, time), max(latest, time)
    return earliest, latest


@inlined
def _start_waiting(state: State, index: int, queue: int, time: float) -> None:
    table, node = state.tables[0], state.nodes[index]
    node.time, node.since = time, math.inf
    if table.timeout < math.inf and not math.isnan(time):
        node.since = max(time, _clock(table)[0])
    join_table.enqueue(table, state.nodes, index, queue)


@inlined
def _on_prediction(
    state: State, found: Findings, event: int, identity: Any, about: tuple[int, int, float, float]
) -> int:
    series, horizon, time, tag = about
    table, nodes, progress = state.tables[0], state.nodes, found.progress[0]
    progress.outputs += 1
    label, held, repeated = math.nan, 0, False
    index = state.buckets[join_table.bucket_of(state.buckets, identity)]
    while index != 0:
        node = nodes[index]
        if join_table.is_same(node, identity):
            if node.horizon == horizon and node.queue == PENDING:
                _plan(found, SHOW, event, node.slot, progress.outputs - 1)
                return REPEATED
            repeated |= node.horizon == horizon
            held = index if node.queue == EARLY else held
            label = label if math.isnan(node.label) else node.label
        index = node.chain

    slot = _take_slot(state)
    _plan(found, ISSUE, event, slot, progress.outputs - 1)
    if repeated:
        _plan(found, DROP, event, slot, -1)
        state.free_slots[table.free_slots] = slot
        table.free_slots += 1
        return REPEATED
    index = join_table.add(table, nodes, state.buckets, identity, horizon)
    node = nodes[index]
    node.slot, node.series, node.tag, node.label = slot, series, tag, math.nan
    node.serial = state.series[series].issued
    state.series[series].issued += 1
    _start_waiting(state, index, PENDING, time)
    if held != 0:
        join_table.discard(table, nodes, state.buckets, held)
    if not math.isnan(label):
        _judge(state, found, index, event, label)
    return ISSUED


@inlined
def _on_label(
    state: State, found: Findings, event: int, identity: Any, label: float, time: float
) -> int:
    table, nodes = state.tables[0], state.nodes
    matched = known = labelled = False
    index = state.buckets[join_table.bucket_of(state.buckets, identity)]
    while index != 0:
        node = nodes[index]
        if join_table.is_same(node, identity):
            known, labelled = True, labelled or not math.isnan(node.label)
            if node.queue == PENDING:
                matched = True
                _judge(state, found, index, event, label)
            elif math.isnan(node.label):
                node.label = label
        index = node.chain
    if known:
        return MATCHED if matched else DUPLICATE if labelled else LATE
    index = join_table.add(table, nodes, state.buckets, identity, LABEL_ONLY)
    node = nodes[index]
    node.slot, node.series, node.serial, node.tag, node.label = 0, 0, 0, math.nan, label
    _start_waiting(state, index, EARLY, time)
    return HELD


@inlined
def _is_overdue(state: State, queue: int) -> bool:
    table = state.tables[0]
    if table.timeout == math.inf or table.sizes[queue] == 0:
        return False
    oldest = state.nodes[state.nodes[queue].newer]
    earliest, latest = _clock(table)
    if earliest > -math.inf:  # a wait cannot begin in the future, or it would hold up the queue
        oldest.since = min(oldest.since, latest)
    return bool(earliest - oldest.since > table.timeout)


@inlined
def _enforce_limits(state: State, found: Findings, event: int) -> None:
    table, nodes, progress = state.tables[0], state.nodes, found.progress[0]
    for queue in range(join_table.FIRST_NODE):
        while True:
            overdue = queue != FINISHED and _is_overdue(state, queue)
            if not overdue and table.sizes[queue] <= table.max_sizes[queue]:
                break
            oldest = nodes[queue].newer
            if queue == PENDING:
                progress.expired += overdue
                progress.evicted += not overdue
                _plan(found, DROP, event, nodes[oldest].slot, -1)
                _finish(state, oldest)
            else:
                progress.unmatched += queue == EARLY
                join_table.discard(table, nodes, state.buckets, oldest)
                next_to_go = nodes[nodes[queue].newer]
                join_table.fetch_bucket(state.buckets, next_to_go.identity)
                join_table.fetch_node(nodes, next_to_go.newer)


@inlined
def _look_ahead(state: State, identity: Any, event: int) -> None:
    """The tables outgrow the CPU's cache, so ask early for what later events will read."""
    later, sooner = min(event + 16, len(identity) - 1), min(event + 8, len(identity) - 1)
    join_table.fetch_bucket(state.buckets, (identity[later, 0],))
    bucket = join_table.bucket_of(state.buckets, (identity[sooner, 0],))
    join_table.fetch_node(state.nodes, state.buckets[bucket])


@entry
def join(
    state: State,
    found: Findings,
    dispositions: Any,
    identity: Any,
    series: Ints,
    horizon: Ints,
    label: Floats,
    time: Floats,
    tag: Floats,
) -> None:
    """Take events in order, skipping those marked REFUSED. Predictions have a NaN `label`."""
    table = state.tables[0]
    for event in range(len(dispositions)):
        _look_ahead(state, identity, event)
        if dispositions[event] == REFUSED:
            continue
        if table.timeout < math.inf and not math.isnan(time[event]):
            table.recent_times[table.timed_events % CLOCK_EVENTS] = time[event]
            table.timed_events += 1
        who = identity[event, 0], identity[event, 1]
        if math.isnan(label[event]):
            about = series[event], horizon[event], time[event], tag[event]
            dispositions[event] = _on_prediction(state, found, event, who, about)
        else:
            dispositions[event] = _on_label(state, found, event, who, label[event], time[event])
        _enforce_limits(state, found, event)
