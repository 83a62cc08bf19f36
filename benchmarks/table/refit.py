"""The methods that read features: refitting, localized intervals and covariate shift.

MAPIE has no update, so it refits on the window for each event. online-cp cannot forget, so it
runs few enough events for its data to stay near the window's size.
"""

from functools import cache, partial

from mapie.regression import CrossConformalRegressor
from online_cp import ConformalRidgeRegressor
from online_cp.classifiers import ConformalClassifierWrapper
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, LeaveOneOut

from benchmarks.harness import microseconds
from benchmarks.streams import FEATURES, linear
from benchmarks.table.loops import ticketed
from benchmarks.table.rows import Row, cases
from streamconf.learners import CovariateShiftCalibrator
from streamconf.learners.refit import (
    ConformalRidge,
    LocalizedCalibrator,
    RefitClassifier,
    RefitRegressor,
)

CASES = cases(100, 1000, keys=False)
REFIT_EVERY = 100
IN_MAPIE = {"jackknife": "base", "jackknife+": "plus", "jackknife_minmax": "minmax", "cv+": "plus"}
WITHOUT_PEER = ("cross", "multi_split_cauchy", "multi_split_mean", "multi_split_vote")


def points(count, classes=False):
    table, y = linear(count, features=10)
    return table, (y > 0).astype(int) if classes else y


def ours(make, case, classes=False, y_pred=()):
    def events(count):
        table, labels = points(count, classes)
        return [((x, *y_pred), (y,)) for x, y in zip(table, labels.tolist(), strict=True)]

    model = make(window=case.size)
    for given, label in events(case.size):
        model.learn(*given, *label)
    return ticketed(model.predict, model.update, events, case.delay)


def covariate_shift(case):
    model = CovariateShiftCalibrator(0.9, window=case.size, refit_every=REFIT_EVERY)

    def events(count):
        table, labels = linear(count)
        features = (dict(zip(FEATURES, row, strict=True)) for row in table.tolist())
        return [((x, 0.0), (x, 0.0, y)) for x, y in zip(features, labels.tolist(), strict=True)]

    for _, labelled in events(case.size):
        model.calibrate(*labelled)

    def update(_, *point):
        model.calibrate(*point)

    return ticketed(model.predict, update, events, case.delay, least=REFIT_EVERY)


@cache
def mapie(method, window):
    def job(table, y):
        for t in range(len(y) - window):
            folds = KFold(5) if method == "cv+" else LeaveOneOut()
            model = CrossConformalRegressor(Ridge(), 0.9, method=IN_MAPIE[method], cv=folds)
            model.fit_conformalize(table[t : t + window], y[t : t + window])
            model.predict_interval(table[None, t + window], aggregate_point_predictions=None)

    return microseconds(lambda count: partial(job, *points(window + count)))


@cache
def online_cp(window, classes=False):
    def job(model, table, labels):
        for x, y in zip(table, labels, strict=True):
            _, shared_work = model.predict(x, return_update=True)
            model.learn_one(x, y, *([shared_work] if shared_work else []))

    def contender(count):
        if classes:
            model = ConformalClassifierWrapper(LogisticRegression(), label_space=(0, 1))
        else:
            model = ConformalRidgeRegressor(a=1.0)
        model.learn_initial_training_set(*points(window, classes))
        return partial(job, model, *points(count, classes))

    return microseconds(contender, most=window // 10)


def rows():
    def row(feature, make, peers=None, **options):
        return Row(feature, "per event", partial(ours, make, **options), peers or {}, CASES)

    def refitting(method):
        return {"MAPIE": lambda case: mapie(method, case.size)} if method in IN_MAPIE else {}

    peer = {"online-cp": lambda case: online_cp(case.size)}
    yield row("Ridge, full", partial(ConformalRidge, 0.9, "full"), peer)
    for method in *IN_MAPIE, *WITHOUT_PEER:
        yield row(f"Ridge, {method}", partial(ConformalRidge, 0.9, method), refitting(method))
    for method in "cv+", "jackknife+":
        make = partial(RefitRegressor, Ridge(), 0.9, method)
        yield row(f"Your regressor, {method}", make, refitting(method))
    make = partial(RefitClassifier, LogisticRegression(), classes=(0, 1))
    peer = {"online-cp": lambda case: online_cp(case.size, classes=True)}
    yield row("Your classifier, full", make, peer, classes=True)
    for method in "localized", "randomly_localized":
        yield row(method, partial(LocalizedCalibrator, 0.9, method, bandwidth=3), y_pred=(0.0,))
    yield Row("Covariate shift", "per event", covariate_shift, {}, CASES)
