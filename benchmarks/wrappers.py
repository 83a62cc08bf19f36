"""What a conformal wrapper adds to a river model's time, beside what river's own adds."""

from functools import partial

from river import dummy, linear_model, preprocessing, stats

from benchmarks.harness import print_table, side_by_side, size
from benchmarks.table.rows import Case
from benchmarks.table.wrappers import (
    contender,
    our_classifier,
    our_regressor,
    points,
    rivers_regressor,
    trained,
)

REGRESSORS = {
    "running mean": lambda: dummy.StatisticRegressor(stats.Mean()),
    "linear": linear_model.LinearRegression,
    "scaler and linear": lambda: preprocessing.StandardScaler() | linear_model.LinearRegression(),
}
PLAIN = Case(size(1000, 30))
race = partial(side_by_side, rounds=20)  # The answers are small differences, so they need many.


def regression(name, case=PLAIN, method="split"):
    make = REGRESSORS[name]
    bare, ours, theirs = race(
        contender(trained(make()), points, case),
        our_regressor(make, case, method=method, score="signed"),
        rivers_regressor(make, case),
    )
    title = f"{name}, {method}, window {case.size:,}" + f", {case.delay} late" * bool(case.delay)
    ratio = (theirs - bare) / (ours - bare)
    return title, f"{bare:.2f}", f"{ours - bare:.2f}", f"{theirs - bare:.2f}", f"{ratio:.1f}x"


def classification():
    model = trained(linear_model.LogisticRegression(), classes=True)
    bare, ours = race(contender(model, points, PLAIN, classes=True), our_classifier(PLAIN))
    return f"logistic, auto, window {PLAIN.size:,}", f"{bare:.2f}", f"{ours - bare:.2f}", "-", "-"


def rows():
    yield from map(regression, REGRESSORS)
    yield regression("linear", Case(size(100_000, 60)))
    yield regression("linear", PLAIN._replace(delay=100))
    yield regression("linear", method="auto")
    yield classification()


if __name__ == "__main__":
    print_table(("Case", "Bare model, µs", "We add, µs", "river adds, µs", "Ratio"), rows())
