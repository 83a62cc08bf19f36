"""What a conformal wrapper adds to a river model's time, beside what river's own adds."""

import functools

import numpy as np
from river import conf, dummy, linear_model, preprocessing, stats

from benchmarks.harness import Contender, microseconds, print_table, size
from streamconf import ConformalClassifier, ConformalRegressor

EVENTS = size(20_000)
REGRESSORS = {
    "running mean": lambda: dummy.StatisticRegressor(stats.Mean()),
    "linear": linear_model.LinearRegression,
    "scaler and linear": lambda: preprocessing.StandardScaler() | linear_model.LinearRegression(),
}


@functools.cache
def stream(count, classes=False):
    random = np.random.default_rng(0)
    table = random.normal(size=(count, 5))
    y = table.sum(axis=1) + random.normal(size=count)
    features = [dict(zip("abcde", row, strict=True)) for row in table.tolist()]
    return features, (y > 0 if classes else y).tolist()


def contender(name, make, loop, window, delay=0, classes=False):
    """The model has a full window, and `delay` predictions that wait for their labels."""

    def prepare():
        model, past = make(), size(window, 50) + delay
        features, labels = stream(past + EVENTS, classes)
        for x, y in zip(features[: past - delay], labels, strict=False):
            model.learn_one(x, y)
        for x in features[past - delay : past]:
            model.predict_one(x)
        late = slice(past - delay, None)
        rows = list(zip(features[past:], features[late], labels[late], strict=False))
        return lambda: loop(model, rows)

    return Contender(name, prepare, EVENTS)


def points(model, rows):
    for x, judged, y in rows:
        model.predict_one(x)
        model.learn_one(judged, y)


def intervals(model, rows):
    for x, judged, y in rows:
        model.predict_one(x, with_interval=True)
        model.learn_one(judged, y)


def sets(model, rows):
    for x, judged, y in rows:
        model.predict_set_one(x)
        model.learn_one(judged, y)


def regression(name, window, delay=0, method="split"):
    make = REGRESSORS[name]
    bare, ours, theirs = microseconds(
        contender("bare", make, points, 100, delay),
        contender(
            "ours",
            lambda: ConformalRegressor(make(), 0.9, window, method=method, score="signed"),
            intervals,
            window,
            delay,
        ),
        contender(
            "river", lambda: conf.RegressionJackknife(make(), 0.9, window), intervals, window, delay
        ),
        rounds=5 if window <= 1000 else 2,
    )
    case = f"{name}, {method}, window {window:,}" + (f", {delay} late" if delay else "")
    ratio = (theirs - bare) / (ours - bare)
    return case, f"{bare:.2f}", f"{ours - bare:.2f}", f"{theirs - bare:.2f}", f"{ratio:.1f}x"


def classification():
    make = linear_model.LogisticRegression
    bare, ours = microseconds(
        contender("bare", make, points, 100, classes=True),
        contender("ours", lambda: ConformalClassifier(make(), 0.9), sets, 1000, classes=True),
    )
    return "logistic, auto, window 1,000", f"{bare:.2f}", f"{ours - bare:.2f}", "none", ""


def rows():
    for name in REGRESSORS:
        yield regression(name, 1000)
    yield regression("linear", 100_000)
    yield regression("linear", 1000, delay=100)
    yield regression("linear", 1000, method="auto")
    yield classification()


if __name__ == "__main__":
    print_table(("Case", "Bare model, µs", "We add, µs", "river adds, µs", "Ratio"), rows())
