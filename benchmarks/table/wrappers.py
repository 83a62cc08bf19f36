"""The river wrappers, around linear models."""

from collections import deque
from functools import cache, partial

import numpy as np
from river import linear_model, time_series

from benchmarks.harness import microseconds, size
from benchmarks.streams import FEATURES, errors, forecasts, linear, random_keys
from benchmarks.table import calibrator, sets
from benchmarks.table.loops import arguments
from benchmarks.table.rows import Row, cases
from streamconf import ConformalClassifier, ConformalForecaster, ConformalRegressor

LATE_HORIZON = 24


def events(count, keys=1, classes=False):
    table, y = linear(count)
    for row, key, label in arguments(table, random_keys(keys, count), y > 0 if classes else y):
        yield dict(zip(FEATURES, row, strict=True)), key, label


def trained(model, classes=False):
    for x, _, y in events(size(500, 20), classes=classes):
        model.learn_one(x, y)
    return model


# A row is the event to predict, and then the one whose label comes.


def points(model, rows):
    for x, _, judged, _, y in rows:
        model.predict_one(x)
        model.learn_one(judged, y)


def intervals(model, rows):
    for x, _, judged, _, y in rows:
        model.predict_one(x, with_interval=True)
        model.learn_one(judged, y)


def intervals_by_key(model, rows):
    for x, key, judged, judged_key, y in rows:
        model.predict_one(x, with_interval=True, key=key)
        model.learn_one(judged, y, key=judged_key)


def intervals_by_wrapper(wrappers, rows):
    for x, key, judged, judged_key, y in rows:
        wrappers[key].predict_one(x, with_interval=True)
        wrappers[judged_key].learn_one(judged, y)


def sets_by_key(model, rows):
    for x, key, judged, judged_key, y in rows:
        model.predict_set_one(x, key=key)
        model.learn_one(judged, y, key=judged_key)


def contender(model, loop, case, classes=False):
    """`loop` over new events, while the case's delay of predictions wait for their labels."""
    waiting = deque(events(case.delay, classes=classes))
    for x, _, _ in waiting:
        model.predict_one(x)

    def prepare(count):
        rows = []
        for x, key, y in events(count, case.keys, classes):
            waiting.append((x, key, y))
            rows.append((x, key, *waiting.popleft()))
        return partial(loop, model, rows)

    return prepare


def our_regressor(make, case, **settings):
    model = ConformalRegressor(trained(make()), 0.9, case.size, **settings)
    banded = settings.get("score") == "cqr"
    calibrator.fill(model.calibrator, case, calibrator.BAND if banded else None)
    return contender(model, intervals if case.keys == 1 else intervals_by_key, case)


def rivers_regressor(make, case):
    """With many keys, their wrappers share one model, as our one wrapper's keys do."""
    wrappers, model = calibrator.river_wrappers(case), trained(make())
    for wrapper in wrappers.values():
        wrapper.regressor = model
    if case.keys == 1:
        return contender(wrappers[None], intervals, case)
    return contender(wrappers, intervals_by_wrapper, case)


def our_classifier(case):
    model = ConformalClassifier(trained(linear_model.LogisticRegression(), True), 0.9, case.size)
    sets.fill(model.calibrator, case, classes=(0, 1))
    return contender(model, sets_by_key, case, classes=True)


def regression(settings, case):
    return microseconds(our_regressor(linear_model.LinearRegression, case, **settings))


@cache
def river(case):
    return microseconds(rivers_regressor(linear_model.LinearRegression, case))


def forecaster(case):
    """An event is one interval, so a forecast of many steps is as many events."""
    horizon = LATE_HORIZON if case.delay else 1
    model = ConformalForecaster(time_series.HoltWinters(0.1), 0.9, window=case.size)
    steps = np.resize(np.arange(1, horizon + 1), horizon * case.size)
    model.calibrator.run(*forecasts(len(steps)), key=steps)
    for y in errors(10).tolist():
        model.learn_one(y)

    def job(values):
        for y in values:
            model.forecast(horizon, with_interval=True)
            model.learn_one(y)

    return microseconds(lambda count: partial(job, errors(count).tolist())) / horizon


def rows():
    for name, settings in calibrator.METHODS.items():
        yield Row(name, "river wrapper", partial(regression, settings), {"river": river})
    yield Row("auto with the score cqr", "river wrapper", partial(regression, {"score": "cqr"}))
    yield Row("Sets, auto", "river wrapper", lambda case: microseconds(our_classifier(case)))
    yield Row("Forecaster, auto", "river wrapper", forecaster, {}, cases(keys=False))
