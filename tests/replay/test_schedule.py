import numpy as np
import pytest

from streamconf.replay.rows import Rows
from streamconf.replay.schedule import LabelSchedule


def random_rows(seed, size=200):
    """Many ties, early labels and labels that never come. A row's `y` is its number."""
    rng = np.random.default_rng(seed)
    time = np.sort(rng.integers(60, size=size)).astype(float)
    y = np.where(rng.random(size) < 0.2, np.nan, np.arange(size))
    return Rows(y=y, time=time, label_time=time + rng.integers(-2, 15, size))


def one_by_one(rows, delay):
    events, waiting = [], []

    def reveal(now):
        for due, row in sorted(label for label in waiting if label[0] <= now):
            waiting.remove((due, row))
            events.append(("label", row))

    for row, (y, time, label_time) in enumerate(zip(*rows.values(), strict=True)):
        reveal(time if delay is None else row - 1)
        events.append(("prediction", row))
        if not np.isnan(y):
            waiting.append((max(time, label_time) if delay is None else row + delay, row))
    reveal(np.inf)
    return events


@pytest.mark.parametrize("delay", [None, 0, 1, 17, 1000])
@pytest.mark.parametrize("batch", [1, 7, 200])
def test_events_come_in_the_order_of_a_plain_loop(delay, batch):
    rows = random_rows(batch)
    schedule, events = LabelSchedule(delay, ["y"]), []
    for start in range(0, rows.size, batch):
        part = rows.take(slice(start, start + batch))
        released = schedule.release(part)
        labels, predictions = iter(released.labels["y"]), iter(range(start, rows.size))
        events += [
            ("label", next(labels)) if is_label else ("prediction", next(predictions))
            for is_label in released.is_label(part.size)
        ]
    events += [("label", y) for y in schedule.flush().labels["y"]]
    assert events == one_by_one(rows, delay)


def test_a_label_has_the_time_of_its_arrival():
    rows = Rows(y=np.ones(3), time=np.array([1.0, 2, 5]), label_time=np.array([4.0, 0, 9]))
    by_time, by_rows = LabelSchedule(None, ["y"]), LabelSchedule(1, ["y"])
    assert by_time.release(rows).labels["time"].tolist() == [2, 4]
    assert by_time.flush().labels["time"].tolist() == [9]
    assert by_time.early_labels == 1
    assert by_rows.release(rows).labels["time"].tolist() == [2, 5]
    assert by_rows.flush().labels["time"].tolist() == [5]
