"""Coverage on the data sets that river bundles."""

import numpy as np
import pytest
from river import conf, datasets, dummy, linear_model, preprocessing, stats, stream, utils

from streamconf import ConformalClassifier, ConformalRegressor

pytestmark = pytest.mark.statistical


def coverage(events, ask, model, delay=None):
    issued, covered = {}, []
    for event, x, y in stream.simulate_qa(events, None, delay, copy=False):
        if y is None:
            issued[event] = ask(x)
        else:
            covered.append(y in issued.pop(event))
            model.learn_one(x, y)
    return np.mean(covered)


@pytest.mark.parametrize(
    ("events", "kind"),
    [
        (datasets.Phishing(), linear_model.LogisticRegression),
        (datasets.ImageSegments(), linear_model.SoftmaxRegression),
        (datasets.Shuttle(), linear_model.LogisticRegression),
    ],
    ids=["Phishing", "ImageSegments", "Shuttle"],
)
def test_default_sets_cover_at_their_level(events, kind):
    model = ConformalClassifier(preprocessing.StandardScaler() | kind(), 0.9)
    assert coverage(events, model.predict_set_one, model) == pytest.approx(0.9, abs=0.015)


def test_sets_hold_with_late_labels():
    model = ConformalClassifier(
        preprocessing.StandardScaler() | linear_model.SoftmaxRegression(), 0.9
    )
    covered = coverage(datasets.ImageSegments(), model.predict_set_one, model, delay=100)
    assert covered == pytest.approx(0.9, abs=0.03)


def test_intervals_hold_with_late_labels_where_rivers_do_not():
    walk = np.random.default_rng(0).normal(size=20_000).cumsum().tolist()
    events, covered = [({"step": step}, y) for step, y in enumerate(walk)], []
    for wrapper in ConformalRegressor, conf.RegressionJackknife:
        model = wrapper(dummy.StatisticRegressor(utils.Rolling(stats.Mean, 1)), 0.9)
        covered.append(coverage(events, lambda x, m=model: m.predict_one(x, True), model, 100))
    assert covered[0] == pytest.approx(0.9, abs=0.02)
    assert covered[1] < 0.2
