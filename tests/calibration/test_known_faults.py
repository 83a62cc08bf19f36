"""Small inputs that conformal libraries have got wrong, with the right results."""

import math
from datetime import datetime, timedelta

import numpy as np
import pytest

from streamconf import Calibrator, InputError, Issued, SettingError, Status
from streamconf.methods import ACI
from tests.calibration.feeding import holding


def one_to(n):
    return range(1, n + 1)


@pytest.mark.parametrize("n", [0, 5])
def test_too_few_scores_give_an_unbounded_interval(n):
    issued = holding(one_to(n), 0.95).predict(0.0)
    assert (issued.lower, issued.upper, issued.status) == (-math.inf, math.inf, Status.WARMING_UP)


@pytest.mark.parametrize(
    ("errors", "level", "radius"),
    [
        (one_to(9), 0.8, 8),
        (one_to(9), 0.9, 9),
        (one_to(9), 0.3, 3),
        (one_to(19), 0.95, 19),
        (one_to(19), 0.8, 16),
        (one_to(99), 0.8, 80),
        (one_to(99), 0.55, 55),
        ([0] * 90 + [10] * 10, 0.95, 10),
    ],
)
def test_ranks_are_exact(errors, level, radius):
    issued = holding(errors, level).predict(0.0)
    assert (issued.lower, issued.upper, issued.status) == (-radius, radius, Status.OK)


def test_a_full_window_forgets():
    assert holding([*one_to(9), *[50] * 9], 0.8, window=9).predict(0.0).upper == 50


def test_a_window_by_age_forgets():
    calibrator = Calibrator(0.5, "split", max_age=timedelta(hours=1))
    for hour, error in ((0, 100), (2, 1)):
        calibrator.update(calibrator.predict(0.0, time=datetime(2024, 1, 1, hour)), error)
    assert calibrator.window().scores().tolist() == [1]


def test_nan_is_refused_and_leaves_no_trace():
    calibrator = holding([1, 2], 0.8)
    issued = calibrator.predict(0.0)
    with pytest.raises(InputError, match="y must be a finite number"):
        calibrator.update(issued, math.nan)
    calibrator.update(issued, 3)
    calibrator.update(calibrator.predict(0.0), 4)
    assert calibrator.predict(0.0).upper == 4


def test_a_label_on_a_bound_is_covered():
    calibrator = holding(one_to(9), 0.8, "aci")
    assert 8 in calibrator.predict(0.0)
    assert -8 in calibrator.predict(0.0).at(0.8)


@pytest.mark.parametrize("score", ["absolute", "signed", "normalized"])
@pytest.mark.parametrize(("y_pred", "y"), [(100.3, 0.1), (0.1, 0.3), (-7.7, 0.01), (1e9, 1e-3)])
def test_a_tied_label_is_covered_despite_rounding(score, y_pred, y):
    lower, upper = Calibrator(0.9, "split", score=score).run([y_pred] * 60, [y] * 60)
    assert ((lower <= y) & (y <= upper)).all()
    assert upper[-1] - lower[-1] <= 2 * abs(y - y_pred) + 1e-14 * abs(y_pred) + 1e-14


def test_a_label_is_judged_against_what_was_issued():
    calibrator = Calibrator(0.8, ACI(step=0.25), window=99)
    tickets = [calibrator.predict(0.0) for _ in range(198)]
    for issued, error in zip(tickets, one_to(99), strict=False):
        calibrator.update(issued, error)
    early = calibrator.predict(0.0)
    for issued in tickets[99:]:
        calibrator.update(issued, 1000)
    assert (early.upper, calibrator.predict(0.0).upper) == (80, 1000)
    calibrator.update(early, 150)
    assert 150 not in early
    assert calibrator.predict(0.0).upper == math.inf  # the miss took 80% past 99%; a hit gives 1000


def test_late_labels_meet_the_predictions_that_were_made():
    calibrator = Calibrator(0.5, "split")
    for issued in [calibrator.predict(10.0), calibrator.predict(10.0)]:
        calibrator.update(issued, 100)
    assert calibrator.window().scores().tolist() == [90, 90]


def test_keys_do_not_borrow_unless_asked():
    for pool in (False, True):
        calibrator = holding(one_to(99), 0.8, key="A", pool=pool)
        calibrator.run([0, 0], [1, 2], key="B")
        a, b, c = (calibrator.predict(0.0, key=key) for key in "ABC")
        assert (a.upper, a.status) == (80, Status.OK)
        other = (80, Status.POOLED) if pool else (math.inf, Status.WARMING_UP)
        assert (b.upper, b.status) == (c.upper, c.status) == other


def test_a_target_that_is_never_negative():
    calibrator = Calibrator(0.8, "split", limits=(0, None))
    calibrator.run([1] * 9, [0, 0, 0, 1, 1, 2, 3, 5, 8])
    assert calibrator.predict(1.0).at(0.8) == (0, 5, Status.OK)
    assert calibrator.predict(-20.0).at(0.8) == (0, 0, Status.OK)


def test_a_band_that_shrinks_past_nothing_is_empty():
    calibrator = Calibrator(0.8, "split", score="cqr")
    calibrator.run([0] * 9, [0] * 9, band=([-2] * 9, [2] * 9))
    issued = calibrator.predict(10.5, band=(10, 11))
    assert issued.status == Status.EMPTY
    assert np.isnan([issued.lower, issued.upper]).all()
    assert calibrator.predict(5, band=(0, 11)).at(0.8) == (2, 9, Status.OK)


def test_aci_recovers_from_a_negative_miss_rate():
    calibrator = holding([*one_to(99), 1000], 0.95, ACI(step=0.05))
    assert calibrator.predict(0.0).upper == math.inf
    assert calibrator.run([0] * 200, [1] * 200)[1][-50:].min() < math.inf


@pytest.mark.parametrize("score", ["absolute", "signed"])
def test_aci_levels_nest_and_both_hold(score):
    random = np.random.default_rng(0)
    y = random.standard_t(2, 8000) * np.repeat(random.uniform(0.1, 9, 80), 100)
    lower, upper = Calibrator([0.95, 0.8], "aci", score=score).run(np.zeros(len(y)), y)
    assert (lower[:, 0] <= lower[:, 1]).all()
    assert (upper[:, 1] <= upper[:, 0]).all()
    covered = (lower <= y[:, None]) & (y[:, None] <= upper)
    assert covered.mean(axis=0) == pytest.approx([0.95, 0.8], abs=0.01)


@pytest.mark.parametrize(
    ("errors", "y", "tie_share", "p_value"),
    [([1, 2, 3, 4], 2.5, 0.5, 0.5), ([1, 2, 2, 3], 2, 0.5, 0.5), ([1, 2, 2, 3], -2, 1, 0.8)],
)
def test_p_values(errors, y, tie_share, p_value):
    calibrator = holding(errors, 0.5)
    assert calibrator.p_value(calibrator.predict(0.0), y, tie_share) == p_value


@pytest.mark.parametrize("level", [-0.8, 95, 0, 1, math.nan, "0.9", [], [0.9, 0.9]])
def test_an_impossible_level_is_refused(level):
    with pytest.raises(SettingError, match="did you mean 0.95" if level == 95 else "confidence"):
        Calibrator(level)


def test_saving_keeps_scores_and_pending_predictions(tmp_path):
    calibrator = holding(one_to(19), 0.95)
    pending = calibrator.predict(0.0).to_bytes()
    calibrator.save(tmp_path / "state")
    loaded = Calibrator.load(tmp_path / "state")
    assert loaded.predict(0.0).upper == 19
    loaded.update(Issued.from_bytes(pending), 25)
    assert loaded.predict(0.0).upper == 25


@pytest.mark.parametrize("method", ["split", "auto"])
def test_memory_is_bounded_by_the_window(method):
    calibrator, sizes = Calibrator(0.9, method, window=100), []
    for _ in range(2):
        calibrator.run(np.zeros(100_000), np.random.default_rng(0).normal(size=100_000))
        for _ in range(50_000):
            calibrator.predict(0.0)
        sizes.append(calibrator._heap.nbytes)
    assert len(calibrator.window()) == 100
    assert sizes[1] < 1.2 * sizes[0] < 1e6
