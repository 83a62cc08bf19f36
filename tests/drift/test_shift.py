import math
import pickle

import numpy as np
import pytest

from streamconf import InputError, SettingError, drift
from streamconf.learners.covariate_shift import CovariateShiftCalibrator
from streamconf.storage.score_window import ScoreWindow


def events(rng, size, centre):
    """Errors grow with x, so a move of x to the right loses coverage."""
    x = rng.normal(centre, size=size)
    return x, np.exp(x / 2) * rng.normal(size=size)


def calibrated(rng, size=300, **settings):
    calibrator = CovariateShiftCalibrator(0.9, **settings)
    for x, y in zip(*events(rng, size, 0), strict=True):
        calibrator.calibrate({"x": x}, 0.0, y)
    return calibrator


@pytest.mark.statistical
def test_true_weights_restore_coverage():
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        (old_x, old_y), (x, y) = events(rng, 200, 0), events(rng, 100, 1)
        window = ScoreWindow(200)
        window.extend(np.abs(old_y))
        plain = (np.abs(y) <= window.upper(0.9)).mean()
        window.set_weights(np.exp(old_x))
        covered.append((plain, (window.p_values(np.abs(y), np.exp(x)) > 0.1).mean()))
    assert np.mean(covered, axis=0) == pytest.approx([0.75, 0.91], abs=0.015)


@pytest.mark.statistical
@pytest.mark.parametrize("centre", [0, 1])
def test_learnt_weights_keep_coverage(centre):
    rng, covered, sizes = np.random.default_rng(0), [], []
    for _ in range(30):
        calibrator = calibrated(rng)
        pairs = zip(*events(rng, 600, centre), strict=True)
        covered.append(np.mean([y in calibrator.predict({"x": x}, 0.0) for x, y in pairs][300:]))
        sizes.append(calibrator.weights.effective_size)
    assert np.mean(covered) == pytest.approx(0.9, abs=0.03)
    assert np.mean(sizes) == pytest.approx(200 * math.exp(-(centre**2)), rel=0.3)


def test_a_refit_reweights_the_whole_window():
    calibrator = calibrated(np.random.default_rng(0), window=150, max_weight=2, refit_every=50)
    for _ in range(49):
        calibrator.predict({"x": 2.0}, 0.0)
    assert calibrator.weights.effective_size == 150
    calibrator.predict({"x": 2.0}, 0.0)
    calibrator.calibrate({"x": 9.0}, 0.0, 1.0)
    weights = calibrator.weights
    assert calibrator._scores.weights().tolist() == weights.values.tolist()
    assert weights.effective_size == pytest.approx(calibrator._scores.effective_size())
    assert (weights.values != 1).all()
    assert weights.clipped_share == (weights.values == 2).mean() > 0


def test_bad_events_change_nothing():
    calibrator = calibrated(np.random.default_rng(0), 30)
    before = pickle.dumps(calibrator)
    for x, y_pred in (({"x": math.nan}, 0), ({"x": "a"}, 0), ([1], 0), ({"x": 1}, math.inf)):
        with pytest.raises(InputError):
            calibrator.predict(x, y_pred)
        with pytest.raises(InputError):
            calibrator.calibrate(x, y_pred, 0.0)
    assert pickle.dumps(calibrator) == before
    assert pickle.loads(before).predict({"x": 1}, 5) == calibrator.predict({"x": 1}, 5)


def test_no_scores_give_an_unbounded_interval():
    assert CovariateShiftCalibrator().predict({"x": 1}, 0) == (-math.inf, math.inf, "warming_up")


@pytest.mark.parametrize(
    ("divergence", "miss_rate"), [("kl", 0.0312783963), ("chi2", 0.0508675187), ("tv", 0.05)]
)
def test_robust_level(divergence, miss_rate):
    assert drift.robust_level(0.9, 0.05, divergence) == pytest.approx(1 - miss_rate, abs=1e-10)
    assert drift.robust_level(0.9, 0, divergence) == pytest.approx(0.9, abs=1e-7)


def test_robust_level_takes_a_function_and_refuses_the_impossible():
    assert drift.robust_level(0.9, 0.1, lambda t: abs(t - 1)) == pytest.approx(0.95)
    with pytest.raises(SettingError, match="no bounded interval"):
        drift.robust_level(0.9, 0.1, "tv")
    with pytest.raises(InputError, match="negative"):
        drift.clip_weights([1, -1])
