"""Refitting and localized methods: one prediction and one label, on a full window.

MAPIE has no update, so it refits on the window for each event. online-cp cannot forget, so it
runs few enough events for its data to stay near the window's size.
"""

import warnings
from functools import partial

import numpy as np
from mapie.regression import CrossConformalRegressor
from online_cp import ConformalRidgeRegressor
from online_cp.classifiers import ConformalClassifierWrapper
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, LeaveOneOut

from benchmarks.harness import Contender, print_races, race, size
from streamconf.learners.refit import (
    ConformalRidge,
    LocalizedCalibrator,
    RefitClassifier,
    RefitRegressor,
)

FEATURES = 10
WINDOWS = (size(100, 40), size(2000, 50))
IN_MAPIE = {"jackknife": "base", "jackknife+": "plus", "jackknife_minmax": "minmax", "cv+": "plus"}
WITHOUT_PEER = ("cross", "multi_split_cauchy", "multi_split_mean", "multi_split_vote")

_rng = np.random.default_rng(0)
X = _rng.normal(size=(5000, FEATURES))
Y = X @ _rng.normal(size=FEATURES) + _rng.normal(size=len(X))
CLASSES = (Y > 0).astype(int)


def ours(make, window, events, labels=Y, y_pred=()):
    events = size(events, 2)

    def prepare():
        model = make(window=window)
        for t in range(window):
            model.learn(X[t], *y_pred, labels[t])
        model.update(model.predict(X[window], *y_pred), labels[window])

        def job():
            for t in range(window + 1, window + 1 + events):
                model.update(model.predict(X[t], *y_pred), labels[t])

        return job

    return Contender("streamconf", prepare, events)


def mapie(method, window, events):
    def job():
        for t in range(events):
            folds = KFold(5) if method == "cv+" else LeaveOneOut()
            model = CrossConformalRegressor(Ridge(), 0.9, method=IN_MAPIE[method], cv=folds)
            model.fit_conformalize(X[t : t + window], Y[t : t + window])
            model.predict_interval(X[t + window][None], aggregate_point_predictions=None)

    return Contender("MAPIE", lambda: job, events)


def online_cp(make, window, events, labels):
    def prepare():
        model = make()
        model.learn_initial_training_set(X[:window], labels[:window])

        def job():
            for t in range(window, window + events):
                _, shared_work = model.predict(X[t], return_update=True)
                model.learn_one(X[t], labels[t], *([shared_work] if shared_work else []))

        return job

    return Contender("online-cp", prepare, events)


def races(window):
    def case(name):
        return f"{name}, window {window:,}"

    def ridge(method):
        return ours(partial(ConformalRidge, 0.9, method), window, 2000)

    peer = online_cp(partial(ConformalRidgeRegressor, a=1.0), window, window // 10, Y)
    yield race(case("ridge, full"), ridge("full"), peer)
    for method in IN_MAPIE:
        events, rounds = (size(10, 1), 3) if method == "cv+" else (1, 3 if window < 500 else 1)
        peer = mapie(method, window, events)
        yield race(case(f"ridge, {method}"), ridge(method), peer, rounds=rounds)
        if method in ("jackknife+", "cv+"):
            refitted = ours(partial(RefitRegressor, Ridge(), 0.9, method), window, events)
            yield race(case(f"scikit-learn Ridge, {method}"), refitted, peer, rounds=rounds)

    classifier = partial(RefitClassifier, LogisticRegression(), classes=(0, 1))
    wrapper = partial(ConformalClassifierWrapper, LogisticRegression(), label_space=(0, 1))
    peer = online_cp(wrapper, window, size(10, 1), CLASSES)
    yield race(case("logistic, full, 2 classes"), ours(classifier, window, 10, CLASSES), peer)

    for method in WITHOUT_PEER:
        yield race(case(f"ridge, {method}"), ridge(method), rounds=1)
    for method in ("localized", "randomly_localized"):
        calibrator = partial(LocalizedCalibrator, 0.9, method, bandwidth=3)
        yield race(case(method), ours(calibrator, window, 2000, y_pred=(0.0,)), rounds=1)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "ConformalClassifierWrapper")
    print_races(row for window in WINDOWS for row in races(window))
