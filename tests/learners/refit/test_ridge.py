import math

import numpy as np
import pytest

from streamconf.learners.refit import ConformalRidge
from streamconf.learners.refit.rules import METHODS, cauchy_term
from tests.learners.refit import oracles
from tests.learners.refit.oracles import by_slot, linear_stream, taught

RANKED = ["jackknife", "jackknife+", "jackknife_minmax", "cv+"]
SWEPT = [method for method in METHODS if method not in RANKED]
LEVELS = (0.8, 0.6, 0.9)


@pytest.mark.parametrize(
    ("method", "bounds"),
    [
        ("full", (1, 3.8)),
        ("jackknife+", (0.2, 4.136364)),
        ("jackknife_minmax", (0.051515, 4.136364)),
    ],
)
def test_worked_example(method, bounds):
    model = ConformalRidge(0.8, method, window=4, intercept=False)
    issued = taught(model, [[1], [2], [3], [4]], [1, 3, 2, 5]).predict([2])
    assert (issued.lower, issued.upper) == pytest.approx(bounds, abs=1e-6)


def test_worked_cauchy_combination():
    term = cauchy_term(np.array([0.02, 0.2, 0.6])).mean()
    assert term == pytest.approx(cauchy_term(np.array(0.0557734406)), rel=1e-8)


def assert_as_refitted(method, x, y, window, every, tolerance=1e-8):
    model = ConformalRidge(LEVELS, method, window=window)
    for t in range(len(y)):
        issued = model.predict(x[t])
        known = by_slot(x[:t], window), by_slot(y[:t], window), x[t]
        for level in LEVELS if t >= 2 and t % every == 0 else ():
            if method in RANKED:
                expected = oracles.ranked_bounds(method, *known, level)
                assert issued.at(level)[:2] == pytest.approx(expected, rel=tolerance), t
            else:
                oracles.assert_is_hull(issued.at(level), oracles.acceptor(method, *known, level))
        model.update(issued, y[t])


@pytest.mark.parametrize("method", METHODS)
def test_equals_refitting_as_the_window_slides(method):
    assert_as_refitted(method, *linear_stream(1, 130), window=43, every=7)


@pytest.mark.parametrize("method", ["full", "jackknife+", "cv+"])
@pytest.mark.parametrize("trouble", ["timestamps", "outliers", "duplicates", "wide", "fading"])
def test_equals_refitting_on_badly_conditioned_points(method, trouble):
    x, y = linear_stream(2, 64, 24 if trouble == "wide" else 3)
    if trouble == "timestamps":
        x[:, 0], x[:, 1] = 1.8e9 + 3600 * np.arange(64), x[:, 1] * 1e7
    elif trouble == "outliers":
        y[7], x[11, 1] = 1e15, 1e7
    elif trouble == "duplicates":
        x[:, 0], x[:, 1] = 1e4 * x[:, 2], 7.0
    elif trouble == "wide":
        x *= 1e4
    else:
        x[:, 0] *= 1e9 * 0.6 ** np.arange(64)
    model = ConformalRidge(0.8, method, window=20)
    for t in range(64):
        issued = model.predict(x[t])
        known = by_slot(x[:t], 20), by_slot(y[:t], 20), x[t]
        if t >= 5 and t % 3 == 0:
            fresh = taught(ConformalRidge(0.8, method, window=20), *known[:2]).predict(x[t])
            full = method == "full"
            expected = fresh.bounds[0] if full else oracles.ranked_bounds(method, *known, 0.8)
            assert issued.bounds[0] == pytest.approx(expected, abs=1e-6 * np.ptp(expected)), t
        model.update(issued, y[t])


def test_full_hull_when_the_query_pulls_harder_than_itself():
    rng, unbounded = np.random.default_rng(3), 0
    for _ in range(40):
        x, y, query = rng.standard_cauchy((12, 2)), rng.normal(size=12), 30 * rng.normal(size=2)
        issued = taught(ConformalRidge(LEVELS), x, y).predict(query)
        unbounded += math.isinf(issued.upper)
        for level in LEVELS:
            oracles.assert_is_hull(issued.at(level), oracles.acceptor("full", x, y, query, level))
    assert 0 < unbounded < 40


@pytest.mark.parametrize("method", METHODS)
def test_rounding_never_decides_against_a_repeated_label(method):
    model, rng = ConformalRidge(method=method, window=60), np.random.default_rng(4)
    for x in rng.normal(size=(300, 2)):
        issued = model.predict(x)
        assert 0.1 in issued
        model.update(issued, 0.1)
    assert issued.upper - issued.lower < 1e-12


@pytest.mark.parametrize("method", METHODS)
def test_the_largest_values_leave_no_trace(method):
    x, y = linear_stream(5, 101)
    tame = taught(ConformalRidge(0.8, method, window=30), x, y).predict(x[0])
    x[68], y[69], x[70], y[70] = 1e150, -1e150, -1e150, 1e150
    model = ConformalRidge(0.8, method, window=30)
    for features, label in zip(x, y, strict=True):
        model.update(issued := model.predict(features), label)
        assert issued.lower <= issued.upper or method in ("cross", "multi_split_vote")
    assert model.predict(x[0]).bounds[0] == pytest.approx(tame.bounds[0])


@pytest.mark.parametrize("method", METHODS)
def test_has_no_units(method):
    x, y = linear_stream(6, 80)
    plain, tiny, moved = (
        np.array(taught(ConformalRidge(method=method, window=50), x, labels).predict(x[0]).bounds)
        for labels in (y, y * 1e-30, y + 1000)
    )
    np.testing.assert_allclose(tiny * 1e30, plain)
    np.testing.assert_allclose(moved - 1000, plain)


def test_cross_conformal_lies_inside_cv_plus():
    for seed in range(40):
        x, y = linear_stream(seed, 41, 20)
        cross, plus = (
            taught(ConformalRidge(0.8, method), x[1:], y[1:]).predict(3 * x[0])
            for method in ("cross", "cv+")
        )
        assert plus.lower <= cross.lower <= cross.upper <= plus.upper


@pytest.mark.parametrize("size", [38, 39, 40])
def test_one_cauchy_split_is_split_conformal(size):
    x, y = linear_stream(7, size)
    issued = taught(ConformalRidge(0.9, "multi_split_cauchy", splits=1), x, y).predict(x[0])
    ((centre, errors),) = oracles.split_fits(x, y, x[0], splits=1)
    assert issued.upper == pytest.approx(centre + sorted(errors)[-2])


@pytest.mark.statistical
@pytest.mark.parametrize(
    ("method", "least", "most"),
    [
        ("full", 37 / 41, 37 / 41),
        ("jackknife", 0.9, 0.91),
        ("jackknife+", 0.9, 0.91),
        ("jackknife_minmax", 0.92, 0.95),
        ("cv+", 0.91, 0.91),
        ("cross", 0.91, 0.91),
        ("multi_split_cauchy", 0.9, 0.96),
        ("multi_split_mean", 0.97, 1),
        ("multi_split_vote", 0.96, 1),
    ],
)
def test_coverage_on_a_gaussian_linear_model(method, least, most):
    model, covered = ConformalRidge(method=method, window=40), []
    for x, y in zip(*linear_stream(8, 10_040, 5), strict=True):
        model.update(issued := model.predict(x), y)
        covered.append(y in issued)
    assert least - 0.008 <= np.mean(covered[40:]) <= most + 0.008
