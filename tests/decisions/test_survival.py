import numpy as np
import pytest

from streamconf import InputError
from streamconf.decisions import SurvivalCalibrator
from tests.decisions.simulation import assert_near


@pytest.mark.statistical
def test_coverage_under_censoring_that_depends_on_the_features():
    rng, covered, bounds, naive = np.random.default_rng(0), [], [], []
    for _ in range(500):
        x = rng.random(430)
        life, follow_up = rng.exponential(1 + 2 * x), rng.exponential(1 / (0.2 + x))
        seen, chance = np.minimum(life, follow_up), np.exp(-0.2 - x)
        calibrator = SurvivalCalibrator(cutoff=1)
        calibrator.learn_many(np.full(400, 0.3), seen[:400], follow_up[:400], chance[:400])
        lower = np.array([calibrator.predict(0.3, 0, new).lower for new in chance[400:]])
        covered.append(np.mean(np.exp(-lower / (1 + 2 * x[400:]))))
        bounds.append(lower.mean())
        naive.append(np.sort(seen[:400])[39])
    assert_near(covered, 0.9)
    assert np.mean(bounds) > 0.18 > 0.1 > np.mean(naive)


def test_a_failure_counts_only_once_its_cutoff_has_passed():
    calibrator = SurvivalCalibrator(cutoff=30, confidence_level=0.5)
    calibrator.update(calibrator.predict(20, time=100), y=2, follow_up=90)
    early, due = calibrator.predict(20, time=129), calibrator.predict(20, time=130)
    assert (early.lower, early.status) == (0, "warming_up")
    assert (due.lower, due.status) == (2, "ok")


def test_a_unit_that_could_not_be_followed_is_left_out_even_if_it_failed():
    calibrator = SurvivalCalibrator(cutoff=30, confidence_level=0.5)
    calibrator.update(calibrator.predict(20, time=0), y=2, follow_up=29)
    assert calibrator.predict(20, time=99).status == "warming_up"


def test_a_bound_lies_between_zero_and_the_cutoff_and_covers_ties():
    calibrator = SurvivalCalibrator(cutoff=200, confidence_level=0.5)
    calibrator.learn_many([100.3], [0.1], follow_up=500)
    assert [calibrator.predict(y_pred, 0).lower for y_pred in (1, 1000)] == [0, 200]
    assert 0.0999 < calibrator.predict(100.3, 0).lower <= 0.1


def test_waiting_outcomes_are_bounded():
    calibrator = SurvivalCalibrator(cutoff=30, max_waiting=1)
    first, second = calibrator.predict(1, 0), calibrator.predict(1, 0)
    calibrator.update(first, 1, 50)
    with pytest.raises(InputError, match="max_waiting"):
        calibrator.update(second, 1, 50)
    calibrator.predict(1, 30)
    calibrator.update(second, 1, 50)
