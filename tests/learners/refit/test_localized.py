import math
from fractions import Fraction

import numpy as np
import pytest

from streamconf import Calibrator
from streamconf.errors import InputError
from streamconf.kernels.refit.localized import random_thresholds
from streamconf.kernels.refit.spans import TALLY
from streamconf.learners.refit import LocalizedCalibrator
from streamconf.learners.refit.quorums import miss_rates
from streamconf.storage.score_window import ScoreWindow
from tests.learners.refit.oracles import miss

METHODS = ["localized", "randomly_localized"]


def noisier_outwards(seed, size):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-3, 3, (size, 1))
    return x, rng.normal(size=size) * (0.1 + x[:, 0] ** 2)


def guan_accepts(x, scores, level):
    """The last point is the new one."""
    near = np.exp(-((x[:, None] - x) ** 2).sum(axis=2) / 2)
    ranks = (near * (scores < scores[:, None])).sum(axis=1) / near.sum(axis=1)
    return Fraction(int((ranks >= ranks[-1]).sum()), len(x)) > miss(level)


@pytest.mark.parametrize("decimals", [0, 9])
def test_localized_equals_its_definition_as_the_window_slides(decimals):
    rng, levels = np.random.default_rng(1), (0.9, 0.5, 0.75)
    x, scores = rng.normal(size=(120, 2)), rng.exponential(2, 120).round(decimals)
    calibrator = LocalizedCalibrator(levels, bandwidth=[2, 30], window=25)
    for t in range(120):
        issued, start = calibrator.predict(x[t] * [2, 30], 0.0), max(t - 25, 0)
        for level in levels:
            bound = min(issued.at(level).upper, 1e6)
            below, above = (np.append(scores[start:t], bound + step) for step in (-1e-9, 1e-9))
            assert guan_accepts(x[start : t + 1], below, level)
            assert guan_accepts(x[start : t + 1], above, level) == (bound == 1e6)
        calibrator.update(issued, -scores[t])


def test_randomly_localized_is_the_weighted_quantile_around_a_gaussian_draw():
    points = np.abs(np.random.default_rng(2).normal(size=(60, 3)))
    widths, origin, draws = np.array([0.5, 2]), np.array([1.0, 0.5, 0]), []
    for number in range(1000):
        centre, out, scratch = origin.copy(), np.empty(1), np.empty((5, 60))
        given = np.empty(1, TALLY), miss_rates((0.8,)), widths, points
        random_thresholds(*given, centre, (7, number, False), out, scratch)
        draws.append((centre - origin)[:2] / widths)
        if number < 100:
            gaps = (np.vstack([points, origin]) - centre)[:, :2] / widths
            weights = np.exp(-(gaps**2).sum(axis=1) / 2)
            (window := ScoreWindow(60)).extend(points[:, 2], weights[:-1])
            assert out[0] == window.upper(0.8, weights[-1])
    np.testing.assert_allclose(np.mean(draws, axis=0), 0, atol=0.13)
    np.testing.assert_allclose(np.cov(np.transpose(draws)), np.eye(2), atol=0.18)


def test_points_in_one_place_give_split_conformal():
    calibrator = LocalizedCalibrator(0.8, bandwidth=1, window=24)
    split = Calibrator(0.8, "split", window=24)
    for y in np.random.default_rng(3).normal(size=80):
        ours, theirs = calibrator.predict([5], 1.0), split.predict(1.0)
        assert (ours.lower, ours.upper) == pytest.approx((theirs.lower, theirs.upper))
        calibrator.update(ours, y)
        split.update(theirs, y)


def test_far_from_every_point_nothing_is_ruled_out():
    for method in METHODS:
        calibrator = LocalizedCalibrator(method=method, bandwidth=1e-200)
        for x, y in zip(*noisier_outwards(4, 50), strict=True):
            calibrator.learn(x, 0, y)
        assert calibrator.predict([1e150], 0).upper == math.inf


def test_bandwidths_go_by_name():
    calibrator = LocalizedCalibrator(0.8, bandwidth={"noise": 1e6, "side": 0.1})
    for t in range(60):
        calibrator.learn({"side": t % 2, "noise": t}, 0, (1 + t / 100) * 100 ** (t % 2))
    assert calibrator.predict({"side": 0, "noise": 9}, 0).upper < 2
    assert calibrator.predict({"side": 1, "noise": 9}, 0).upper > 100
    with pytest.raises(InputError, match=r"lacks \['noise'\]"):
        calibrator.predict({"side": 0}, 0)


def coverage(calibrator, x, y):
    covered = []
    for features, label in zip(x, y, strict=True):
        calibrator.update(issued := calibrator.predict(features, 0.0), label)
        covered.append(label in issued)
    return np.array(covered)


@pytest.mark.statistical
@pytest.mark.parametrize(
    ("settings", "most"),
    [({}, 0.9), ({"method": METHODS[1], "smoothed": True}, 0.9), ({"method": METHODS[1]}, 0.95)],
)
def test_marginal_coverage(settings, most):
    calibrator = LocalizedCalibrator(bandwidth=0.7, window=49, **settings)
    covered = coverage(calibrator, *noisier_outwards(5, 20_049))[49:]
    assert 0.9 - 0.006 <= covered.mean() <= most + 0.006


@pytest.mark.statistical
@pytest.mark.parametrize(
    ("method", "bandwidth", "least", "most"),
    [(METHODS[0], 0.3, 0.8, 0.92), (METHODS[1], 0.3, 0.8, 0.92), (METHODS[0], 1e9, 0.5, 0.7)],
)
def test_coverage_where_errors_are_largest(method, bandwidth, least, most):
    x, y = noisier_outwards(6, 8000)
    covered = coverage(LocalizedCalibrator(0.9, method, bandwidth=bandwidth, window=500), x, y)
    outer = covered[500:][abs(x[500:, 0]) > 2.5].mean()
    assert least < outer < most
