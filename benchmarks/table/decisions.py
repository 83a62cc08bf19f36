"""Outliers, selection, risk, effects, survival and privacy. None of them has keys."""

import itertools
from functools import cache, partial

import numpy as np
from mapie.risk_control import MultiLabelClassificationController

from benchmarks import outlier_rules as rules
from benchmarks.harness import microseconds, size
from benchmarks.streams import RANDOM, outlier_scores
from benchmarks.table.loops import arguments, ticketed
from benchmarks.table.rows import Row, cases
from streamconf import decisions

LABELS = 20
CLOCK = itertools.count(10.0)


@cache
def flagging(rule, case):
    reference = RANDOM.normal(size=case.size)

    def contender(count):
        return partial(rules.in_batches, rule(reference), outlier_scores(count))

    return microseconds(contender, least=size(rules.BATCH, 10))


def uniform(columns, count):
    return RANDOM.random((columns, count))


def label_sets(count):
    probabilities = RANDOM.beta(0.5, 1, (count, LABELS))
    truth = RANDOM.random(probabilities.shape) < probabilities
    truth[np.arange(count), probabilities.argmax(axis=1)] = True  # MAPIE needs a label in each row
    return probabilities, truth


# Each of these gives a subject whose window is full, and what turns two uniform draws into the
# arguments of its `predict` and its `update`.


def e_values(window):
    subject = decisions.EValueDetector(RANDOM.random(window), cutoff=0.995, window=window)
    return subject, lambda x, y: ((x,), ("inlier",))


def selection(window):
    (subject := decisions.Selector(0.5, window=window)).learn_many(*uniform(2, window))
    return subject, lambda x, y: ((x,), (y,))


def selective(window):
    subject = decisions.SelectiveCalibrator({0: 0.5, 500: 0.6}, window=window)
    subject.learn_many(*uniform(2, window))
    return subject, lambda x, y: ((x,), (y,))


def effects(window):
    subject, (x, y) = (
        decisions.EffectCalibrator(sensitivity=1.5, window=window),
        uniform(2, 2 * window),
    )
    subject.learn_many(0 * x, x, 0.25 + x / 2, y, np.arange(2 * window) % 2 == 1)
    return subject, lambda x, y: ((0.0, x, 0.25 + x / 2), (y, y < 0.5))


def survival(window):
    subject, (x, y) = decisions.SurvivalCalibrator(1, window=window), uniform(2, window)
    subject.learn_many(x, y, np.full(window, 2.0), 0.5 + x / 2)
    return subject, lambda x, y: ((x, next(CLOCK), 0.5 + x / 2), (y, 2.0))


def privacy(window):
    (subject := decisions.PrivateThreshold((0, 1), window=window)).extend(RANDOM.random(window))
    return subject, lambda x, y: ((x,), (y,))


def risk(window):
    subject = decisions.RiskController(decisions.MissedLabels(), window=window)
    subject.learn_many(*label_sets(window))
    probabilities = RANDOM.random(LABELS)
    return subject, lambda x, y: ((probabilities,), (probabilities > y,))


def rolling_risk(_):
    image = RANDOM.random((64, 64))
    band = np.stack([image - 1, image, image + 1])
    subject = decisions.RollingRiskController(decisions.UncoveredPixels())
    return subject, lambda x, y: ((band,), (image,))


def per_event(make, case):
    subject, event = make(case.size)

    def events(count):
        return itertools.starmap(event, arguments(*uniform(2, count)))

    return ticketed(subject.predict, subject.update, events, case.delay)


def in_batches(make, call, case):
    decide = getattr(make(case.size)[0], call)
    return microseconds(
        lambda count: partial(rules.in_batches, decide, RANDOM.random(count)),
        least=size(rules.BATCH, 10),
    )


def our_risk(method, probabilities, truth):
    controller = decisions.RiskController(decisions.MissedLabels(), 0.1, method, window=len(truth))
    controller.learn_many(probabilities, truth)
    return controller.predict(probabilities).output


def mapie_risk(method, probabilities, truth):
    controller = MultiLabelClassificationController(
        lambda x: x,
        method=method,
        confidence_level=0.9 if method == "rcps" else None,
        rcps_bound="hoeffding" if method == "rcps" else None,
        predict_params=np.array(decisions.MissedLabels().grid),
    )
    return controller.calibrate(probabilities, truth).predict(probabilities)


def calibrate_and_predict(control, method, case):
    """On as many events as the window holds."""

    def contender(count):
        return partial(control, method, *label_sets(max(count, 20)))

    return microseconds(contender, least=case.size, most=case.size)


def rows():
    def our_lond(reference):
        return decisions.OutlierDetector(reference, rules.FDR).run

    unlabelled, unkeyed = cases(keys=False, late=False), cases(keys=False)
    for feature, interface, ours, peers in (
        ("Outliers, LOND", "per event", rules.ours_online, {"online-fdr": rules.online_fdr}),
        ("Outliers, LOND", "arrays", our_lond, {"online-fdr": rules.online_fdr_on_columns}),
        ("Outliers, BH", "arrays", rules.ours_in_batches, rules.BATCH_PEERS),
    ):
        theirs = {name: partial(flagging, rule) for name, rule in peers.items()}
        yield Row(feature, interface, partial(flagging, ours), theirs, unlabelled)
    for feature, make, call in (
        ("Outliers by e-values", e_values, "flag_many"),
        ("Selection", selection, "select_many"),
        ("Selective intervals", selective, None),
        ("Effects", effects, None),
        ("Survival", survival, None),
        ("Privacy", privacy, None),
    ):
        yield Row(feature, "per event", partial(per_event, make), {}, unkeyed)
        if call:
            yield Row(feature, "arrays", partial(in_batches, make, call), {}, unlabelled)
    ours = partial(per_event, risk)
    yield Row("Risk control, crc", "per event", ours, {}, cases(large=10_000, keys=False))
    for method in "crc", "rcps":
        ours, mapie = (
            partial(calibrate_and_predict, one, method) for one in (our_risk, mapie_risk)
        )
        few = cases(100, 1000, keys=False, late=False)
        yield Row(f"Risk control, {method}", "arrays", ours, {"MAPIE": mapie}, few)
    ours, windowless = partial(per_event, rolling_risk), cases(large=None, keys=False)
    yield Row("Rolling risk, on 4,096 pixels", "per event", ours, {}, windowless, False)
