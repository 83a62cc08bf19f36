"""When each row's label is revealed: at its label time, some rows later, or at once."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamconf.errors import SettingError
from streamconf.replay.rows import Rows

__all__ = ["LabelSchedule", "Released"]


class Released(NamedTuple):
    """Labels in the order of their arrival, and how many rows of the batch precede each."""

    labels: Rows
    slots: NDArray[np.intp]

    def is_label(self, predictions: int) -> NDArray[np.bool_]:
        """Which events are labels, once these are merged with the batch's predictions."""
        mask = np.zeros(predictions + len(self.slots), np.bool_)
        mask[self.slots + np.arange(len(self.slots))] = True
        return mask


class LabelSchedule:
    """Holds labels back until they are due. The result does not depend on the batching.

    With a `delay`, label t follows prediction t + delay. With None, a label comes before the
    first prediction whose `time` is at or past its `label_time`, but never before its own.
    A label keeps the columns named in `carry`, and its `time` is that of its arrival.

    >>> schedule = LabelSchedule(delay=1, carry=["y"])
    >>> labels, slots = schedule.release(Rows(y=np.array([7.0, np.nan, 8.0])))
    >>> labels["y"], slots
    (array([7.]), array([2]))
    >>> schedule.flush().labels["y"]
    array([8.])
    """

    def __init__(self, delay: int | None, carry: list[str]) -> None:
        if delay is not None and delay < 0:
            raise SettingError(f"delay counts rows and cannot be negative; got {delay}")
        self.delay = delay
        self.rows_seen = 0
        self.last_time: float | None = None
        self.early_labels = 0
        """How many labels had a time before that of their own prediction."""
        self._carry = carry
        # One run for each batch, sorted by `due`, so that waiting labels are not sorted again.
        self._runs: list[Rows] = []

    def release(self, rows: Rows) -> Released:
        """Take in a batch in time order, and give the labels that arrive during it."""
        first = self.rows_seen
        self.rows_seen += rows.size
        if "time" in rows:
            self.last_time = float(rows["time"][-1])
        own = np.flatnonzero(_has_value(rows["y"]) if "y" in rows else [])
        carried = Rows({name: rows[name] for name in self._carry})
        if self.delay is None:
            issued, stated = rows["time"][own], rows["label_time"][own]
            self.early_labels += int(np.count_nonzero(stated < issued))
            due = np.maximum(stated, issued)
            order = _stable_order(due)
            own, due = own[order], due[order]
            self._add_run(Rows(carried.take(own), row=first + own, due=due))
            labels = self._take_due(rows["time"][-1])
            slots = np.searchsorted(rows["time"], labels["due"])
            return Released(
                _stamp(labels, labels["due"]), np.maximum(slots, labels["row"] - first + 1)
            )
        self._add_run(Rows(carried.take(own), row=first + own, due=first + own + self.delay))
        labels = self._take_due(self.rows_seen - 1)
        slots = labels["due"] - first + 1
        return Released(_stamp(labels, rows["time"][slots - 1] if "time" in rows else None), slots)

    def flush(self) -> Released:
        """Give the labels that are still on their way when the rows have ended."""
        labels = self._take_due(np.inf)
        times = None
        if self.delay is None:
            times = labels["due"]
        elif self.last_time is not None:
            times = np.full(labels.size, self.last_time)
        return Released(_stamp(labels, times), np.zeros(labels.size, np.intp))

    @property
    def in_flight(self) -> Rows:
        """The waiting labels, which `hold` takes back when a run is resumed."""
        return Rows.join(self._runs)

    def hold(self, labels: Rows) -> None:
        self._add_run(labels.take(_stable_order(labels["due"])))

    def _add_run(self, labels: Rows) -> None:
        self._runs = [*(run for run in self._runs if run.size), labels]

    def _take_due(self, now: float) -> Rows:
        cuts = [np.searchsorted(run["due"], now, side="right") for run in self._runs]
        due = [run.take(slice(cut)) for run, cut in zip(self._runs, cuts, strict=True)]
        self._runs = [_rest(run, cut) for run, cut in zip(self._runs, cuts, strict=True)]
        labels = Rows.join(due)
        return labels.take(np.argsort(labels["due"], kind="stable"))  # linear for a few sorted runs


def _has_value(labels: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(labels != "" if labels.dtype == object else ~np.isnan(labels))


def _stable_order(values: NDArray[Any]) -> NDArray[np.int64]:
    """A stable argsort out of two unstable sorts, because numpy vectorizes only those."""
    if np.all(values[:-1] <= values[1:]):
        return np.arange(len(values))
    order = np.argsort(values)
    ordered = values[order]
    ranks = np.cumulative_sum(ordered[1:] != ordered[:-1], dtype=np.int64, include_initial=True)
    return np.sort(ranks << 32 | order) & 0xFFFFFFFF


def _rest(run: Rows, cut: np.intp) -> Rows:
    """A copy, since a view would let one very late label keep its whole batch in memory."""
    return run.take(np.arange(cut, run.size)) if cut else run


def _stamp(labels: Rows, times: NDArray[np.float64] | None) -> Rows:
    return labels if times is None else Rows(labels, time=times)
