"""Follows an engine's plan for sets, by columns."""

import itertools
import math
import operator
from array import array
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamconf.calibration.alarms import Alarm
from streamconf.calibration.core import Columns, Shown
from streamconf.calibration.inputs import CONTEXT_FIELDS
from streamconf.calibration.sets.classes import UNLISTED, Class, class_key
from streamconf.calibration.sets.groups import Group, Views
from streamconf.calibration.sets.prediction_set import PredictionSet
from streamconf.calibration.sets.shape import Shape
from streamconf.calibration.sets.state import SetState, about_scores
from streamconf.kernels.plan import DROP, ISSUE, JUDGE, SHOW, STEP
from streamconf.kernels.views import Floats, Ints

_PART_WORDS = 1 << 20  # of cells and tickets


class Batch(NamedTuple):
    """What the rows of a plan point at. All of it has been checked."""

    key_rows: Ints
    probabilities: NDArray[np.object_]  # dicts by class
    context: Floats  # with a row for each event
    labels: NDArray[np.object_]


class Followed(NamedTuple):
    """A row for each step of a plan, or of one part of it."""

    views: Views
    p_values: Floats
    alarms: dict[int, Alarm]  # by step; a class's own replaces that of its key


def follow(
    state: SetState,
    waiting: dict[int, PredictionSet],
    plan: NDArray[np.void],
    batch: Batch,
    with_p_values: bool,
) -> Followed:
    """What `predict` and `update` would do, step by step. `waiting` has the sets by slot."""
    views = Views.blank(len(plan), len(state.core.levels))
    whole = Followed(views, np.full(len(plan), math.nan), {})
    for steps in _parts(state, plan, batch):
        part = _Part(state, waiting, plan[steps], batch)
        shown = part.execute(with_p_values)
        part.describe(Views._make(column[steps] for column in views), shown)
        whole.p_values[steps] = shown.details["p_value"][: len(part.plan)]
        whole.alarms.update((steps.start + step, about_scores(a)) for step, a in shown.alarms)
        part.keep(waiting)
    return whole


def _parts(state: SetState, plan: NDArray[np.void], batch: Batch) -> Iterator[slice]:
    """Short runs of steps in which no class is new. Each run's classes are added before it."""
    start = 0
    for end, new in [*_new_classes(state, plan, batch), (len(plan), [])]:
        words = len(state.shape.blank) + state.shape.tickets * state.core.ticket_words
        length = max(_PART_WORDS // words, 1)
        yield from (slice(at, min(at + length, end)) for at in range(start, end, length))
        state.add_classes(new)
        start = end


def _new_classes(
    state: SetState, plan: NDArray[np.void], batch: Batch
) -> Iterator[tuple[int, list[Class]]]:
    """Each step that names classes for the first time, with those."""
    issued = batch.probabilities[plan["row"][plan["action"] == ISSUE]]
    unknown = set(batch.labels).union(*issued).difference(state.classes.places)
    for step in range(len(plan)):
        if not unknown:
            break
        action, row, _, _ = plan[step].item()
        if action in (ISSUE, JUDGE):
            names = batch.probabilities[row] if action == ISSUE else [batch.labels[row]]
            if new := [name for name in names if name in unknown]:
                unknown.difference_update(new)
                yield step, new


class _Part:
    """Some steps of a plan, and the sets that they name: the new ones, and then those that waited.

    The core sees a plan of its own, over a table of just these sets' tickets.
    """

    def __init__(
        self,
        state: SetState,
        waiting: dict[int, PredictionSet],
        plan: NDArray[np.void],
        batch: Batch,
    ) -> None:
        self.state, self.plan = state, plan
        self.issues, self.judges = (np.flatnonzero(plan["action"] == a) for a in (ISSUE, JUDGE))
        events = plan["row"][self.issues]
        self.key_rows, self.context = batch.key_rows[events], batch.context[events]
        self.labels = np.empty(len(plan), object)
        self.labels[self.judges] = batch.labels[plan["row"][self.judges]]

        self.sets, self.slots, self.stays = _trace(plan)
        self.old = list(map(waiting.pop, self.slots[len(events) :].tolist()))
        self.new = Group(state.shape, np.arange(len(events)), self._scored(batch, events))
        self.groups = [self.new, *Group.of_sets(self.old, len(events))]

        # Each set's first row in the table of tickets, and each label's place and score.
        counts = np.empty(len(self.slots), np.int64)
        self.places, self.scores = np.zeros(len(plan), np.int64), np.zeros(len(plan))
        for group in self.groups:
            counts[group.sets] = group.shape.tickets
            steps, rows = group.find(self.judges, self.sets)
            self.places[steps] = group.places_of(self.labels[steps])
            self.scores[steps] = group.cells[rows, self.places[steps]]
        self.firsts = np.cumsum(counts) - counts

    def execute(self, with_p_values: bool) -> Shown:
        """Run the core. The first rows of the result are the steps' own tickets."""
        state, shape, size = self.state, self.state.shape, len(self.plan)
        core, new = state.core, len(self.issues) * shape.tickets
        old = np.frombuffer(b"".join(map(operator.attrgetter("tickets"), self.old)))
        tickets = np.empty((new + len(old) // core.ticket_words + 1, core.ticket_words))
        tickets[new:-1] = old.reshape(-1, core.ticket_words)  # the last row is a spare
        context = tickets[:, : len(CONTEXT_FIELDS)]
        context[:new] = np.repeat(self.context, shape.tickets, axis=0)

        ticket_rows = state.ticket_rows(self.key_rows)
        core.ticket_rows(tickets)[:new] = ticket_rows.ravel()
        steps, own = np.arange(size), self.firsts[self.sets]
        actions = np.where(self.plan["action"] == DROP, SHOW, self.plan["action"])
        moves = [(steps, actions, own, core.ticket_rows(tickets)[own])]
        if shape.by_class:
            moves += self._class_moves(tickets, own, ticket_rows)
        steps, actions, slots, key_rows = map(np.concatenate, zip(*moves, strict=True))

        plan, order = np.empty(len(steps), STEP), np.argsort(steps, kind="stable")
        plan["action"], plan["slot"] = actions[order], slots[order]
        plan["row"] = plan["out"] = order
        columns = Columns(key_rows, np.zeros(len(steps)), self.scores[steps], context[own[steps]])
        shown = core.execute(
            plan, tickets, columns, len(steps), details=True, p_values=with_p_values
        )
        self.tickets = tickets[:new].reshape(len(self.issues), shape.tickets * core.ticket_words)
        self._write_thresholds(shown.upper[:, np.argsort(shape.levels)])
        return shown._replace(alarms=[(int(steps[order[at]]), a) for at, a in shown.alarms])

    def describe(self, views: Views, shown: Shown) -> None:
        steps = np.arange(len(self.plan))
        views.status[:] = shown.details["status"][: len(steps)]
        for group in self.groups:
            group.describe(*group.find(steps, self.sets), self.places, views)

    def keep(self, waiting: dict[int, PredictionSet]) -> None:
        """Put the sets that still have no label in their slots."""
        count, slots = len(self.issues), self.slots
        old = itertools.compress(self.old, self.stays[count:].tolist())
        new = np.flatnonzero(self.stays[:count])
        keys = map(self.state.core.keys.__getitem__, self.key_rows[new].tolist())
        tickets = map(bytearray, _row_bytes(self.tickets[new]))
        cells: Any = map(array, itertools.repeat("d"), _row_bytes(self.new.cells[new]))
        sets = map(PredictionSet, itertools.repeat(self.state.shape), keys, tickets, cells)
        waiting.update(zip(slots[self.stays].tolist(), itertools.chain(sets, old), strict=True))

    def _scored(self, batch: Batch, events: Ints) -> Floats:
        shape = self.state.shape
        scores = _table(batch.probabilities[events].tolist(), shape)
        self.state.score(scores, self.key_rows)
        return np.hstack([scores, np.empty((len(events), len(shape.blank) - shape.width))])

    def _class_moves(self, tickets: Floats, own: Ints, ticket_rows: Ints) -> list[Any]:
        """Steps, actions, slots and key rows: issue each class's ticket, and judge the label's.

        A class that was unknown to the prediction gets its ticket now, in the spare row.
        """
        core, classes, spare = self.state.core, ticket_rows.shape[1] - 1, len(tickets) - 1
        issues, judges = np.repeat(self.issues, classes), self.judges
        issued = (own[self.issues, None] + np.arange(1, classes + 1)).ravel()
        unlisted = self.places[judges] == UNLISTED
        belated = judges[unlisted]
        keys = map(core.keys.__getitem__, core.ticket_rows(tickets)[own[belated]].tolist())
        belated_rows = core.rows_of(list(map(class_key, self.labels[belated], keys)))
        judged = np.where(unlisted, spare, own[judges] + self.places[judges])
        return [
            (issues, np.full(len(issues), ISSUE), issued, ticket_rows[:, 1:].ravel()),
            (belated, np.full(len(belated), ISSUE), np.full(len(belated), spare), belated_rows),
            (judges, np.full(len(judges), JUDGE), judged, np.zeros(len(judges), np.int64)),
        ]

    def _write_thresholds(self, upper: Floats) -> None:
        """`upper` has a column for each level, in rising order."""
        shape, count, size = self.state.shape, len(self.issues), len(self.plan)
        if shape.shifted:
            self._follow_shifted()
            return
        thresholds = np.full((count, len(shape.levels), shape.span), math.inf)
        if shape.by_class:
            by_class = upper[size : size + count * len(shape.names)]
            by_class = by_class.reshape(count, len(shape.names), len(shape.levels))
            thresholds[:, :, 1:] = by_class.transpose(0, 2, 1)
        else:
            thresholds[:, :, 0] = upper[self.issues]
        self.new.cells[:, shape.width :] = thresholds.reshape(count, len(shape.blank) - shape.width)

    def _follow_shifted(self) -> None:
        """Each estimate of the weights moves later thresholds, so this goes step by step."""
        state, likeliest = self.state, np.empty(len(self.slots), object)
        for group in self.groups:
            likeliest[group.sets] = group.likeliest()
        keys = [state.core.keys[row] for row in self.key_rows.tolist()] + [s.key for s in self.old]
        columns = self.plan["action"], self.sets, likeliest[self.sets], self.labels, self.scores
        for action, number, name, y, score in zip(*(c.tolist() for c in columns), strict=True):
            if action == ISSUE:
                window = state.shifted_window(keys[number])
                window.write_thresholds(state.shape, self.new.cells[number])
                window.see(name)
            elif action == JUDGE:
                state.shifted_window(keys[number]).learn(name, y, score)


def _trace(plan: NDArray[np.void]) -> tuple[Ints, Ints, NDArray[np.bool_]]:
    """The set that each step names; and each set's slot, and whether it waits there afterwards.

    Sets are numbered in the order of their ISSUE steps, and then come those from earlier plans.
    """
    order = np.argsort(plan["slot"], kind="stable")
    slots, actions = plan["slot"][order], plan["action"][order]
    opens = (actions == ISSUE) | (np.diff(slots, prepend=-1) != 0)
    last_actions = actions[np.roll(opens, -1)]
    by_number = np.argsort(np.where(actions[opens] == ISSUE, order[opens], len(plan)))
    sets = np.empty(len(plan), np.int64)
    sets[order] = _inverse(by_number)[np.cumsum(opens) - 1]
    stays = (last_actions == ISSUE) | (last_actions == SHOW)
    return sets, slots[opens][by_number], stays[by_number]


def _inverse(order: Ints) -> Ints:
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    return inverse


def _table(rows: Sequence[dict[Any, float]], shape: Shape) -> Floats:
    """Probabilities by place."""
    table = np.zeros((len(rows), shape.width))
    sizes = np.fromiter(map(len, rows), np.int64, len(rows))
    names, values = (itertools.chain.from_iterable(each) for each in (rows, map(dict.values, rows)))
    places = np.fromiter(map(shape.places.__getitem__, names), np.int64)
    table[np.repeat(np.arange(len(rows)), sizes), places] = np.fromiter(values, np.float64)
    return table


def _row_bytes(table: Floats) -> list[bytes]:
    rows: list[bytes] = table.view(f"V{table.shape[1] * table.itemsize}").ravel().tolist()
    return rows
