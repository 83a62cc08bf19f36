import math
from typing import ClassVar

import numpy as np
import pytest
from river import forest, linear_model, naive_bayes, preprocessing
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import ExtraTreeRegressor

from streamconf.errors import InputError, SettingError
from streamconf.learners.refit import ConformalRidge, RefitClassifier, RefitRegressor
from streamconf.learners.refit.rules import RULES
from tests.learners.refit import oracles
from tests.learners.refit.oracles import linear_stream, taught


class PlainRidge:
    fits: ClassVar[list] = []

    def fit(self, x, y):
        self.fits.append(len(y))
        self.predict = oracles.ridge(x, y)

    def predict(self, x):
        raise AssertionError("not fitted")


class LastLabels:
    """Depends on nothing but the order of its points."""

    def fit(self, x, y):
        self.mean = y[-3:].mean()

    def predict(self, x):
        return np.full(len(x), self.mean)


class NearestMean:
    def fit(self, x, y):
        self.means = np.array([x[y == label].mean(axis=0) for label in np.unique(y)])

    def predict_proba(self, x):
        nearness = np.exp(-((x[:, None] - self.means) ** 2).sum(axis=2))
        return nearness / nearness.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("method", RULES)
def test_a_ridge_learner_gives_the_closed_form(method):
    settings = {"confidence_level": (0.8, 0.6), "method": method, "window": 21, "seed": 3}
    refitted, closed = RefitRegressor(PlainRidge(), **settings), ConformalRidge(**settings)
    for x, y in zip(*linear_stream(1, 50), strict=True):
        ours, theirs = refitted.predict(x), closed.predict(x)
        np.testing.assert_allclose(ours.bounds, theirs.bounds, rtol=1e-8)
        np.testing.assert_allclose(ours.prediction, theirs.prediction, rtol=1e-8)
        refitted.update(ours, y)
        closed.update(theirs, y)


def test_only_fits_whose_points_changed_are_made_again():
    x, y = linear_stream(2, 30)
    model = taught(RefitRegressor(PlainRidge(), window=30), x, y)
    PlainRidge.fits.clear()
    model.predict(x[0])
    model.update(model.predict(x[1]), 0.0)
    assert PlainRidge.fits == [24] * 5
    model.predict(x[2])
    assert PlainRidge.fits == [24] * 9


def test_a_fine_grid_gives_the_exact_full_interval():
    x, y = linear_stream(3, 30)
    grid = np.arange(-12, 12, 0.05)
    gridded = taught(RefitRegressor(PlainRidge(), (0.9, 0.7), "full", grid=grid), x, y)
    exact = taught(ConformalRidge((0.9, 0.7)), x, y)
    np.testing.assert_allclose(gridded.predict(x[0]).bounds, exact.predict(x[0]).bounds, atol=0.06)


def test_a_grid_that_is_too_short_is_open_at_that_end():
    x, y = linear_stream(3, 30)
    model = RefitRegressor(PlainRidge(), 0.8, "full", grid=np.linspace(-20, y.mean(), 30))
    issued = taught(model, x, y).predict(x.mean(axis=0))
    assert math.isfinite(issued.lower)
    assert issued.upper == math.inf


@pytest.mark.parametrize("learner", [PlainRidge(), LastLabels()])
def test_full_conformal_on_a_coarse_grid_misses_few_of_any_bag(learner):
    """The guarantee itself: of 20 points, each predicted from the rest, at most 4 are missed."""
    x, y = linear_stream(4, 20)
    missed = 0
    for out in range(20):
        model = RefitRegressor(learner, 0.8, "full", grid=range(-12, 13))
        missed += y[out] not in taught(model, np.delete(x, out, 0), np.delete(y, out)).predict(
            x[out]
        )
    assert 1 <= missed <= 4


def test_a_fit_ignores_the_order_of_its_points():
    x, y = linear_stream(5, 25)
    forwards, backwards = (
        taught(RefitRegressor(LastLabels(), 0.8, "jackknife+"), x[::step], y[::step]).predict(x[0])
        for step in (1, -1)
    )
    assert forwards.bounds == backwards.bounds


@pytest.mark.parametrize(
    "learner",
    [
        ExtraTreeRegressor(),
        preprocessing.StandardScaler() | linear_model.LinearRegression(),
        preprocessing.StandardScaler() | forest.ARFRegressor(n_models=2, grace_period=5),
    ],
)
def test_learners_are_seeded_and_left_untouched(learner):
    x, y = linear_stream(6, 30)
    x, before = [dict(zip("abc", row, strict=True)) for row in x], repr(learner)
    first, second = (taught(RefitRegressor(learner), x, y).predict(x[0]) for _ in range(2))
    assert first.status == "ok"
    assert first.bounds == second.bounds
    assert repr(learner) == before


def test_a_learner_that_fails_changes_nothing():
    class Fussy(PlainRidge):
        def fit(self, x, y):
            if y.max() > 100:
                raise RuntimeError("too large")
            super().fit(x, y)

    x, y = linear_stream(7, 20)
    model, plain = (RefitRegressor(learner, window=20) for learner in (Fussy(), PlainRidge()))
    for each in (model, plain):
        taught(each, x, y).learn(x[0], 1000)
    with pytest.raises(RuntimeError, match="too large"):
        model.predict(x[0])
    assert taught(model, x, y).predict(x[0]).bounds == taught(plain, x, y).predict(x[0]).bounds


@pytest.mark.parametrize("learner", [NearestMean(), naive_bayes.GaussianNB()])
def test_class_sets_miss_few_of_any_bag(learner):
    x, y = linear_stream(8, 30)
    labels = np.array(["low", "mid", "high"])[np.digitize(y, [1, 3])]
    sets = []
    for out in range(30):
        model = RefitClassifier(learner, (0.8, 0.9), classes=["high", "low", "mid", "unseen"])
        sets.append(taught(model, np.delete(x, out, 0), np.delete(labels, out)).predict(x[out]))
    assert sum(label not in issued for label, issued in zip(labels, sets, strict=True)) == 6
    assert all(issued.at(0.8) <= issued.at(0.9) for issued in sets)


def test_class_sets_from_the_first_event():
    model = RefitClassifier(LogisticRegression(), classes=[False, True])
    for t in range(12):
        issued = model.predict([t % 3])
        assert False in issued
        assert (issued.status == "warming_up") == (t < 9)
        assert (len(issued) == 2) == (t < 9)
        with pytest.raises(InputError, match="one of the classes"):
            model.update(issued, "maybe")
        model.update(issued, False)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RefitRegressor(Ridge), "learner must be an object"),
        (lambda: RefitRegressor(Ridge(), method="full"), "needs a grid"),
        (lambda: RefitRegressor(Ridge(), grid=[1, 2, 3]), "needs a grid"),
        (lambda: RefitRegressor(Ridge(), method="full", grid=[1, 2, math.nan]), "grid must"),
        (lambda: RefitRegressor(Ridge(), method="jackknife+", window=2001), "at most 2,000"),
        (lambda: RefitClassifier(Ridge(), classes=[0, 1]), "predict_proba"),
        (lambda: RefitClassifier(NearestMean(), classes=[0]), "classes must"),
        (lambda: RefitClassifier(NearestMean(), classes=range(10**12)), "classes must"),
    ],
)
def test_bad_settings(make, message):
    with pytest.raises(SettingError, match=message):
        make()
