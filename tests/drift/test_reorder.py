"""Labels that come out of order, in batches, late or never."""

import numpy as np
import pytest

from streamconf import Calibrator
from streamconf.calibration.core import Columns, Core
from streamconf.calibration.inputs import NO_CONTEXT
from streamconf.calibration.settings import Settings
from streamconf.drift import Drift, DriftMonitor
from streamconf.kernels.plan import ISSUE, JUDGE, STEP


def deliver(y, arrivals, **drift):
    """Label t comes at the time `arrivals[t]`, and prediction t at the time t.

    Returns the key's drift record, and each alarm with the time at which it was raised.
    """
    core = Core(Settings(method="aci", window=50, drift=Drift(spacing=0, **drift)))
    times, size = np.concatenate([np.arange(len(y)), arrivals]), len(y)
    order = np.argsort(times, kind="stable")[: np.isfinite(times).sum()]
    plan = np.zeros(len(order), STEP)
    plan["action"], plan["out"] = np.where(order < size, ISSUE, JUDGE), -1
    plan["row"], plan["slot"] = order % size, order % size % 20_000
    columns = Columns(np.repeat(core.rows_of([None]), size), np.zeros(size), y, NO_CONTEXT)
    shown = core.execute(plan, np.zeros((20_000, core.ticket_words)), columns, 0)
    return core.store.column("drift")[1], [(times[order[i]], alarm) for i, alarm in shown.alarms]


def sorted_by_value(y, day, spread=0.5):
    """Each day's labels come after its last prediction, lowest first, over `spread` predictions."""
    places = y.reshape(-1, day).argsort(axis=1).argsort(axis=1).ravel()
    return (np.arange(len(y)) // day + 1) * day - 1 + spread * places / day


def lose(arrivals, share, rng):
    return np.where(rng.random(len(arrivals)) < share, np.inf, arrivals)


def test_batches_give_the_alarms_of_issue_order():
    y = np.random.default_rng(0).normal(size=6000) * np.repeat([1, 4, 1], 2000)
    _, in_order = deliver(y, np.arange(6000) + 0.5)
    drift, batched = deliver(y, sorted_by_value(y, 500))
    assert [alarm for _, alarm in batched] == [alarm for _, alarm in in_order]
    assert len(in_order) == 2
    assert drift["queue"]["skipped"] == 0


def test_labels_in_order_need_no_buffer():
    drift, _ = deliver(np.ones(500), np.arange(500) + 30.5)
    assert drift["queue"]["block"]["size"] == 0
    assert drift["monitor"]["seen"] == 500


@pytest.mark.statistical
@pytest.mark.parametrize(
    ("day", "spread", "lost", "max_held"),
    [
        (24, 0.5, 0, 100_000),
        (1000, 0.5, 0, 100_000),
        (1000, 0.5, 0.05, 100_000),
        (1000, 1000, 0.05, 100_000),
        (5000, 0.5, 0.05, 1000),
    ],
)
def test_sorted_batches_keep_the_false_alarm_rate(day, spread, lost, max_held):
    rng = np.random.default_rng(0)
    y = rng.normal(size=600_000)
    assert DriftMonitor().update_many(np.sort(y.reshape(-1, day)).ravel()).sum() > 100 or day < 100
    drift, alarms = deliver(y, lose(sorted_by_value(y, day, spread), lost, rng), max_held=max_held)
    assert len(alarms) <= 6
    assert drift["monitor"]["seen"] > 0.9 * len(y) * min(1, max_held / day)
    assert drift["queue"]["size"] <= max_held


@pytest.mark.statistical
@pytest.mark.parametrize(("jitter", "longest"), [(0, 25), (20, 70)])
def test_lost_labels_and_stragglers_stall_the_monitor_only_briefly(jitter, longest):
    delays = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        y = rng.normal(size=3500) * np.repeat([1, 3], [3000, 500])
        arrivals = lose(np.arange(3500) + 0.5 + jitter * rng.random(3500), 0.05, rng)
        arrivals[[100, 700, 1500]] = 2000, 2500, 2900
        delays.append(next(at for at, alarm in deliver(y, arrivals)[1] if at > 3000) - 3000)
    assert np.median(delays) <= longest


def test_every_label_is_seen_held_or_counted():
    rng = np.random.default_rng(0)
    arrivals = lose(np.arange(15_000) + 30 * rng.pareto(1.2, 15_000), 0.1, rng)
    drift, _ = deliver(rng.normal(size=15_000), arrivals, max_held=200)
    queue = drift["queue"]
    assert (
        drift["monitor"]["seen"] + queue["size"] + queue["skipped"] == np.isfinite(arrivals).sum()
    )
    assert 0 < queue["skipped"] < 2000


def test_held_labels_survive_a_save():
    y = np.random.default_rng(0).normal(size=900) * np.repeat([1, 5], [700, 200])
    calibrator = Calibrator(0.9, "aci", on_drift="report")
    issued = [calibrator.predict(0.0, time=10.0 * t) for t in range(900)]
    assert not any(calibrator.update(issued[t], y[t]) for t in range(899, 0, -1))
    alarm = Calibrator.from_bytes(calibrator.to_bytes()).update(issued[0], y[0])
    assert abs(alarm.change_serial - 700) <= 5
    assert (alarm.time, alarm.change_time) == (10.0 * alarm.serial, 10.0 * alarm.change_serial)
