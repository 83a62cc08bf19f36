"""Outliers on river's Shuttle data beside peers, and what each decision object costs per event.

Peers: scipy and MAPIE, online-fdr, and nonconform if it is installed (it needs Python 3.12).
"""

import importlib.util
import warnings

import numpy as np
from mapie.risk_control import MultiLabelClassificationController
from online_fdr.p_values.investing.lond.lond import Lond
from river import anomaly, datasets, preprocessing
from scipy import stats

from benchmarks.harness import Contender, print_races, print_table, race, size
from streamconf import decisions

FDR, TRAINING, REFERENCE, BATCH = 0.1, 1000, 2000, 1000


class ReadyScores:
    """A fitted detector for nonconform, so that both sides start from the same scores."""

    def fit(self, x, y=None):
        return self

    def decision_function(self, x):
        return x[:, 0]

    def get_params(self, deep=True):
        return {}

    def set_params(self, **_):
        return self


def ours_in_batches(reference):
    return decisions.OutlierDetector(reference, FDR).flag_many


def ours_online(reference):
    predict = decisions.OutlierDetector(reference, FDR).predict
    return lambda scores: [predict(score).flag for score in scores.tolist()]


def numpy_p_values(reference):
    ranked = np.sort(reference)
    return lambda scores: (len(ranked) + 1 - ranked.searchsorted(scores)) / (len(ranked) + 1)


def scipy_in_batches(reference):
    p_values = numpy_p_values(reference)
    return lambda scores: stats.false_discovery_control(p_values(scores)) <= FDR


def online_fdr(reference):
    p_value, rule = numpy_p_values(reference), Lond(FDR, original=False)
    return lambda scores: [rule.test_one(float(p_value(score))) for score in scores.tolist()]


def nonconform_in_batches(reference):
    from nonconform import ConformalDetector, Split

    detector = ConformalDetector(ReadyScores(), Split(), score_polarity="higher_is_anomalous")
    detector.calibrate(reference[:, None])
    return lambda scores: detector.select(scores[:, None], alpha=FDR)


BATCH_RULES = {"streamconf flag_many": ours_in_batches}
BATCH_RULES["numpy and scipy"] = scipy_in_batches
if importlib.util.find_spec("nonconform"):
    BATCH_RULES["nonconform"] = nonconform_in_batches
ONLINE_RULES = {"streamconf predict": ours_online, "online-fdr LOND": online_fdr}


def shuttle():
    """Scores and labels, from LODA trained on the first inliers, which are then left out."""
    model, learned, events = preprocessing.StandardScaler() | anomaly.LODA(seed=0), 0, []
    for x, y in datasets.Shuttle().take(size(50_000, 4500)):
        if learned == TRAINING:
            events.append((model.score_one(x), y))
        elif not y:
            model.learn_one(x)
            learned += 1
    scores, labels = np.transpose(events)
    return scores, labels == 1


def split(scores, truth, rng):
    """A random reference of inliers, and all other events in their own order."""
    reference = rng.choice(np.flatnonzero(~truth), REFERENCE, replace=False)
    return scores[reference], np.delete(scores, reference), np.delete(truth, reference)


def in_batches(flag, scores, batch):
    return [flag(scores[start : start + batch]) for start in range(0, len(scores), batch)]


def errors(rule, references, scores, truth):
    """Means over references, with their standard errors. Each rule meets the same references."""
    rng, results = np.random.default_rng(0), []
    for _ in range(size(references, 2)):
        reference, live, outlier = split(scores, truth, rng)
        flags = np.concatenate(in_batches(rule(reference), live, BATCH))
        starts = np.arange(0, len(live), BATCH)
        false, flagged = (np.add.reduceat(f, starts) for f in (flags & ~outlier, flags))
        results.append((np.mean(false / np.maximum(flagged, 1)), flags[outlier].mean()))
    margins = np.std(results, axis=0) / np.sqrt(len(results))
    return [f"{m:.3f} ± {e:.3f}" for m, e in zip(np.mean(results, axis=0), margins, strict=True)]


def print_errors(scores, truth):
    rows = [(name, *errors(rule, 200, scores, truth)) for name, rule in BATCH_RULES.items()]
    rows += [(name, *errors(rule, 20, scores, truth)) for name, rule in ONLINE_RULES.items()]
    print_table(("Shuttle, fdr 0.1", "False discovery rate per 1,000 events", "Power"), rows)


def outlier_races(scores, truth):
    reference, live, _ = split(scores, truth, np.random.default_rng(0))

    def contenders(rules, batch, with_setup=False):
        for name, rule in rules.items():

            def prepare(rule=rule):
                in_batches(flag := rule(reference), live[:10], batch)  # compiles
                return lambda: in_batches(rule(reference) if with_setup else flag, live, batch)

            yield Contender(name, prepare, len(live))

    yield race("Shuttle, batches of 1,000", *contenders(BATCH_RULES, BATCH))
    yield race("Shuttle, one batch, with set-up", *contenders(BATCH_RULES, len(live), True))
    yield race("Shuttle, one event at a time", *contenders(ONLINE_RULES, len(live)))


def risk_races(rng):
    probabilities = rng.beta(0.5, 1, (count := size(5000), 20))
    truth = rng.random(probabilities.shape) < probabilities
    truth[np.arange(count), probabilities.argmax(axis=1)] = True  # MAPIE needs a label in each row
    loss = decisions.MissedLabels()
    for method in ("crc", "rcps"):

        def ours(method=method):
            controller = decisions.RiskController(loss, 0.1, method, window=count)
            controller.learn_many(probabilities, truth)
            return controller.predict(probabilities).output

        def mapie(method=method):
            controller = MultiLabelClassificationController(
                lambda x: x,
                method=method,
                confidence_level=0.9 if method == "rcps" else None,
                rcps_bound="hoeffding" if method == "rcps" else None,
                predict_params=np.array(loss.grid),
            )
            return controller.calibrate(probabilities, truth).predict(probabilities)

        yield race(
            f"Label sets, {method}: calibrate and predict",
            Contender("streamconf", lambda job=ours: job, count),
            Contender("MAPIE", lambda job=mapie: job, count),
        )


def streaming_races(rng):
    draws = rng.random((size(5000), 2)).tolist()
    labels, image = rng.random(20), rng.random((64, 64))
    band = np.stack([image - 1, image, image + 1])
    cases = {
        "EValueDetector": (
            lambda: decisions.EValueDetector([], cutoff=0.995),
            lambda turn, x, y: ((x,), ("inlier",)),
        ),
        "Selector": (lambda: decisions.Selector(0.5), lambda turn, x, y: ((x,), (y,))),
        "SelectiveCalibrator": (
            lambda: decisions.SelectiveCalibrator({0: 0.5, 500: 0.6}),
            lambda turn, x, y: ((x,), (y,)),
        ),
        "EffectCalibrator": (
            lambda: decisions.EffectCalibrator(sensitivity=1.5),
            lambda turn, x, y: ((0.0, x, 0.25 + x / 2), (y, turn % 2)),
        ),
        "SurvivalCalibrator": (
            lambda: decisions.SurvivalCalibrator(1),
            lambda turn, x, y: ((x, turn, 0.5 + x / 2), (y, 2.0)),
        ),
        "PrivateThreshold": (
            lambda: decisions.PrivateThreshold((0, 1)),
            lambda turn, x, y: ((x,), (y,)),
        ),
        "RiskController, 20 labels": (
            lambda: decisions.RiskController(decisions.MissedLabels()),
            lambda turn, x, y: ((labels,), (labels > y,)),
        ),
        "RollingRiskController, 64 x 64 pixel intervals": (
            lambda: decisions.RollingRiskController(decisions.UncoveredPixels()),
            lambda turn, x, y: ((band,), (image,)),
        ),
    }
    for name, (make, arguments) in cases.items():
        events = [arguments(turn, *draw) for turn, draw in enumerate(draws)]

        def prepare(make=make, events=events):
            def job(subject, events):
                for given, outcome in events:
                    subject.update(subject.predict(*given), *outcome)

            job(make(), events[:50])  # compiles
            return lambda: job(make(), events)

        yield race(f"{name}: predict and update", Contender("streamconf", prepare, len(events)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    data, generator = shuttle(), np.random.default_rng(0)
    print_errors(*data)
    print_races([*outlier_races(*data), *risk_races(generator), *streaming_races(generator)])
