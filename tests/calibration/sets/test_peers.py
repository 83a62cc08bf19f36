"""Agreement with other libraries, where they are installed and compute the same thing."""

import numpy as np
import pytest

from streamconf import Calibrator, PredictiveDistribution, SetCalibrator
from streamconf.classification import APS, VennAbers
from tests.calibration.sets.streams import calibrated

PAST = 203  # no rank at 90% falls on a whole number, where the peers' rounding differs


def frozen_sets(table, labels, **settings):
    known = [*labels[:PAST], *[None] * (len(labels) - PAST)]
    return SetCalibrator(0.9, "split", **settings).run(table, known)[PAST:]


def given_probabilities():
    return pytest.importorskip("tests.calibration.sets.pass_through").PassThrough(4)


def test_online_lac_sets_are_those_of_crepes():
    peer = pytest.importorskip("crepes").ConformalClassifier()
    table, labels = calibrated(300)
    level = 0.8777  # crepes keeps a class whose p-value equals the miss rate, so none may
    theirs = peer.predict_set_online(
        1 - table, np.arange(4), labels, confidence=level, smoothing=False, warm_start=False
    )
    assert (SetCalibrator(level, "split").run(table, labels) == theirs).all()


def test_class_conditional_sets_are_those_of_crepes():
    table, labels = calibrated(500)
    peer = pytest.importorskip("crepes").ConformalClassifier()
    peer.fit(1 - table[np.arange(PAST), labels[:PAST]], bins=labels[:PAST])
    ours = frozen_sets(table, labels, class_conditional=True)
    for name in range(4):
        p_values = peer.predict_p(1 - table[PAST:], np.full(len(ours), name), smoothing=False)
        assert (ours[:, name] == (p_values[:, name] > 0.1 + 1e-9)).all()


def test_frozen_lac_sets_are_those_of_mapie():
    mapie = pytest.importorskip("mapie.classification")
    table, labels = calibrated(500)
    peer = mapie.SplitConformalClassifier(given_probabilities(), 0.9)
    _, theirs = peer.conformalize(table[:PAST], labels[:PAST]).predict_set(table[PAST:])
    assert (frozen_sets(table, labels) == theirs[:, :, 0]).all()


def test_randomized_aps_sets_are_as_large_as_those_of_mapie():
    mapie = pytest.importorskip("mapie.classification")
    table, labels = calibrated(6000)
    peer = mapie.SplitConformalClassifier(given_probabilities(), 0.9, "aps", random_state=0)
    peer.conformalize(table[:3000], labels[:3000])
    _, theirs = peer.predict_set(table[3000:], {"include_last_label": "randomized"})
    calibrator = SetCalibrator(0.9, "split", score=APS(), window=3000)
    ours = calibrator.run(table, [*labels[:3000], *[None] * 3000])[3000:]
    assert ours.sum() == pytest.approx(theirs.sum(), rel=0.03)


def test_venn_abers_is_that_of_its_own_package():
    peer = pytest.importorskip("venn_abers").VennAbers()
    table, labels = calibrated(300, classes=2)
    predictor = VennAbers()
    for score, y in zip(table[:PAST, 1], labels, strict=False):
        predictor.update(score, y)
    _, theirs = peer.fit(table[:PAST], labels[:PAST]).predict_proba(table[PAST:])
    assert np.array([predictor.predict(s) for s in table[PAST:, 1]]) == pytest.approx(theirs)


def test_the_distribution_is_that_of_crepes():
    errors = np.random.default_rng(0).normal(size=PAST)
    peer = pytest.importorskip("crepes").ConformalPredictiveSystem().fit(errors)
    calibrator = Calibrator(method="split", score="signed")
    calibrator.run(np.zeros(PAST), errors)
    ours, y_pred = PredictiveDistribution(calibrator, calibrator.predict(5.0)), np.array([5.0])
    theirs = peer.predict_percentiles(y_pred, lower_percentiles=[20], higher_percentiles=[95])
    assert [ours.quantile(0.2), ours.quantile(0.95)] == pytest.approx(theirs.ravel())
    assert ours.cdf(5.5, 1.0) == pytest.approx(peer.predict_p(y_pred, 5.5, smoothing=False)[0])
