"""Prediction sets, Venn-Abers and predictive distributions beside their peers.

Every contender starts from a full window. MAPIE does not learn from the labels, and so does less.
"""

import warnings

import crepes
import numpy as np
import venn_abers
from mapie.classification import SplitConformalClassifier
from online_cp import CPS, venn
from sklearn.base import BaseEstimator, ClassifierMixin

from benchmarks.harness import Contender, print_races, race, size
from streamconf import Calibrator, PredictiveDistribution, SetCalibrator
from streamconf.classification import VennAbers

CLASSES = np.arange(10)
WINDOWS = size(1000, 100), size(100_000, 200)


class Given(ClassifierMixin, BaseEstimator):
    """A classifier whose features are its probabilities."""

    classes_ = CLASSES

    def fit(self, table, labels):
        return self

    def predict_proba(self, table):
        return table

    def predict(self, table):
        return table.argmax(axis=1)


def classified(count, seed=0, classes=10):
    random = np.random.default_rng(seed)
    table = random.dirichlet([0.3] * classes, count)
    return table, (table.cumsum(axis=1)[:, :-1] < random.random((count, 1))).sum(axis=1)


def our_sets(window, on_arrays, events, **settings):
    def prepare():
        calibrator = SetCalibrator(0.9, window=window, **{"method": "split", **settings})
        calibrator.run(*classified(window, 1))
        calibrator.update(calibrator.predict({0: 1.0}), 0)
        table, labels = classified(events)
        if on_arrays:
            return lambda: calibrator.run(table, labels)
        rows = [
            (dict(enumerate(p)), y) for p, y in zip(table.tolist(), labels.tolist(), strict=True)
        ]

        def job():
            for probabilities, y in rows:
                issued = calibrator.predict(probabilities)
                len(issued)
                calibrator.update(issued, y)

        return job

    return Contender("streamconf", prepare, events)


def crepes_sets(window):
    """Its online sets come from arrays only."""
    events = size(100, 20)

    def prepare():
        (past, truth), (table, labels) = classified(window, 1), classified(events)
        peer = crepes.ConformalClassifier().fit(1 - past[np.arange(window), truth])
        return lambda: peer.predict_set_online(1 - table, CLASSES, labels, None, None, 0.9, False)

    return Contender("crepes", prepare, events)


def crepes_by_class(window):
    """A frozen window for each class, asked the way its own wrapper asks."""
    events = size(50, 5)

    def prepare():
        (past, truth), (table, _) = classified(window, 1), classified(events)
        peer = crepes.WrapClassifier(Given())
        peer.fitted = True
        peer.calibrate(past, truth, class_cond=True)
        return lambda: [peer.predict_set(row[None], confidence=0.9) for row in table]

    return Contender("crepes, frozen", prepare, events)


def mapie_sets(window, score):
    events = size(30, 5)

    def prepare():
        peer = SplitConformalClassifier(Given(), 0.9, score, random_state=0)
        peer.conformalize(*classified(window, 1))
        table, _ = classified(events)
        return lambda: [peer.predict_set(row[None]) for row in table]

    return Contender("MAPIE, frozen", prepare, events)


def binary(window, events):
    table, labels = classified(window + events, classes=2)
    return table, table[:, 1].tolist(), labels


def our_venn_abers(window):
    events = size(5_000_000 // window, 20)

    def prepare():
        _, scores, labels = binary(window, events)
        predictor, rows = VennAbers(window), list(zip(scores, labels.tolist(), strict=True))
        for score, y in rows[:window]:
            predictor.update(score, y)
        predictor.predict(0.5)
        return lambda: [(predictor.predict(s), predictor.update(s, y)) for s, y in rows[window:]]

    return Contender("streamconf", prepare, events)


def refitted_venn_abers(window):
    events = 2

    def prepare():
        table, _, labels = binary(window, events)
        return lambda: [
            venn_abers.VennAbers()
            .fit(table[t : t + window], labels[t : t + window])
            .predict_proba(table[None, t + window])
            for t in range(events)
        ]

    return Contender("venn-abers", prepare, events)


def online_cp_venn_abers(window):
    """Its scores come from a ridge model, here of one feature."""
    events = size(50_000 // window + 2, 2)

    def prepare():
        table, _, labels = binary(window, events)
        peer = venn.VennAbersPredictor(a=1.0)
        peer.learn_initial_training_set(table[:window, 1:], labels[:window])
        peer.predict(table[0, 1:])
        rows = list(zip(table[window:, 1:], labels[window:], strict=True))
        return lambda: [(peer.predict(x), peer.learn_one(x, y)) for x, y in rows]

    return Contender("online-cp", prepare, events)


def errors(count, seed=0):
    return np.random.default_rng(seed).standard_t(5, count)


def our_distributions(window):
    events = size(50_000)

    def prepare():
        calibrator = Calibrator(method="split", score="signed", window=window)
        calibrator.run(np.zeros(window), errors(window, 1))
        labels = errors(events).tolist()

        def job(labels=labels):
            for y in labels:
                issued = calibrator.predict(0.0)
                label = PredictiveDistribution(calibrator, issued)
                label.quantile(0.75), label.probability_above(1.0)
                calibrator.update(issued, y)

        job([0.0])
        return job

    return Contender("streamconf", prepare, events)


def crepes_distributions(window):
    events = size(300, 20)

    def prepare():
        peer = crepes.ConformalPredictiveSystem().fit(errors(window, 1))
        y_pred, y = np.zeros(events), errors(events)
        return lambda: (
            peer.predict_percentiles_online(y_pred, y, higher_percentiles=[75.0]),
            peer.predict_p_online(y_pred, y, np.ones(events), smoothing=False),
        )

    return Contender("crepes", prepare, events)


def online_cp_distributions(window):
    events = size(200_000 // window + 5, 5)

    def prepare():
        peer = CPS.DempsterHillConformalPredictiveSystem()
        peer.learn_initial_training_set(errors(window, 1))

        def job():
            for y in errors(events):
                label = peer.predict_cpd()
                label.quantile(0.75, 0.5), label(1.0, 0.5)
                peer.learn_one(y)

        return job

    return Contender("online-cp", prepare, events)


def rows():
    for window in WINDOWS:
        cases = {
            "LAC": ({}, [crepes_sets(window), mapie_sets(window, "lac")]),
            "APS": ({"score": "aps"}, [mapie_sets(window, "aps")]),
            "RAPS": ({"score": "raps"}, [mapie_sets(window, "raps")] * (window <= 1000)),
            "Class-conditional": ({"class_conditional": True}, [crepes_by_class(window)]),
            "Default sets": ({"method": "auto"}, [crepes_sets(window)]),
        }
        for name, (settings, peers) in cases.items():
            ours = our_sets(window, False, size(20_000), **settings)
            yield race(f"{name}, per event, window {window:,}", ours, *peers, rounds=2)
            ours = our_sets(window, True, size(100_000), **settings)
            online = [peer for peer in peers if peer.name == "crepes"]
            yield race(f"{name}, arrays, window {window:,}", ours, *online, rounds=2)
        yield race(
            f"Distribution, per event, window {window:,}",
            our_distributions(window),
            crepes_distributions(window),
            online_cp_distributions(window),
        )
    shifted = our_sets(WINDOWS[0], False, size(5000), label_shift="estimate")
    yield race(f"Label shift, per event, window {WINDOWS[0]:,}", shifted)
    for window in size(1000, 50), size(10_000, 100):
        peers = refitted_venn_abers(window), online_cp_venn_abers(window)
        yield race(f"Venn-Abers, window {window:,}", our_venn_abers(window), *peers, rounds=2)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_races(rows())
