"""Prediction sets, Venn probabilities and stratified coverage.

MAPIE and the venn-abers package are left out: one event at a time, the peers here are faster.
"""

from functools import cache, lru_cache, partial

import crepes
import numpy as np
from online_cp import venn

from benchmarks.harness import microseconds, size
from benchmarks.streams import CLASSES, RANDOM, classified, key_names, random_keys
from benchmarks.table.loops import arguments, ticketed
from benchmarks.table.rows import Row, cases
from streamconf import SetCalibrator, StratifiedCoverage
from streamconf.classification import Venn, VennAbers
from tests.calibration.sets.pass_through import PassThrough

SCORES_OF_MANY_KEYS = 10  # just enough for a threshold
BY_CLASS, SHIFTED = "Sets by class", "Sets under label shift"
VARIANTS = {
    "Sets, auto": {},
    "Sets, LAC": {"method": "split"},
    "Sets, APS": {"method": "split", "score": "aps"},
    "Sets, RAPS": {"method": "split", "score": "raps"},
    BY_CLASS: {"method": "split", "class_conditional": True},
    SHIFTED: {"method": "split", "label_shift": "estimate"},
}


def fill(calibrator, case, classes=CLASSES):
    past = SCORES_OF_MANY_KEYS * case.keys if case.keys > 1 else case.size
    calibrator.run(*classified(past, classes), key=np.resize(key_names(case.keys), past))
    return calibrator


def filled(variant, case):
    return fill(SetCalibrator(0.9, window=case.size, **VARIANTS[variant]), case)


_with_many_keys = lru_cache(1)(filled)  # slow to fill, so the next row takes it over


def ready(variant, case):
    """A calibrator and its number of keys. By class, each pair of a key and a class counts."""
    if case.keys == 1:
        return filled(variant, case), 1
    keys = case.keys // len(CLASSES) if variant == BY_CLASS else case.keys
    return _with_many_keys(variant, case._replace(keys=keys)), keys


def per_event(variant, case):
    calibrator, keys = ready(variant, case)

    def predict(probabilities, key):
        len(issued := calibrator.predict(probabilities, key))
        return issued

    def events(count):
        for row, y, key in arguments(*classified(count), random_keys(keys, count)):
            yield (dict(enumerate(row)), key), (y,)

    # Label shift is estimated anew after each twentieth of the window.
    return ticketed(predict, calibrator.update, events, case.delay, least=case.size // 20)


def arrays(variant, case):
    calibrator, keys = ready(variant, case)

    def contender(count):
        key = random_keys(keys, count) if keys > 1 else None
        return partial(calibrator.run, *classified(count), case.delay, key=key)

    contender(case.delay + 1)()
    return microseconds(contender, least=max(keys, case.size // 10))


@cache
def crepes_sets(window, by_class):
    """On arrays, its only way to learn online. Its cheapest score, LAC, stands for the others."""
    peer = crepes.WrapClassifier(PassThrough(len(CLASSES)))
    peer.fitted = True
    peer.calibrate(*classified(window), class_cond=by_class)

    def contender(count):
        options = {"labels": False, "confidence": 0.9, "smoothing": False, "online": True}
        return partial(peer.predict_set, *classified(count), **options)

    # By class, a call first walks the whole window, which a long call makes up for.
    return microseconds(contender, least=max(window // 10 if by_class else 0, size(500, 5)))


def binary(count):
    table, labels = classified(count, (0, 1))
    return table[:, 1], labels


def venn_predictor(kind, case):
    predictor = kind(case.size)

    def events(count):
        for score, y in arguments(*binary(count)):
            seen = score if kind is VennAbers else int(10 * score)
            yield (seen,) if kind is VennAbers else (seen, 1), (seen, y)

    for _, labelled in events(case.size):
        predictor.update(*labelled)
    return ticketed(predictor.predict, lambda _, x, y: predictor.update(x, y), events, case.delay)


@cache
def online_cp_venn_abers(window):
    """Its scores come from a ridge model, here of one feature. It cannot forget."""

    def contender(count):
        (scores, labels), peer = binary(window + count), venn.VennAbersPredictor(a=1.0)
        peer.learn_initial_training_set(scores[:window, None], labels[:window])
        rows = list(zip(scores[window:, None], labels[window:], strict=True))
        return lambda: [(peer.predict(x), peer.learn_one(x, y)) for x, y in rows]

    return microseconds(contender, most=window // 10)


def stratified(on_arrays, _):
    coverage = StratifiedCoverage()

    def contender(count):
        columns = RANDOM.random(count) < 0.9, RANDOM.choice(CLASSES, count)
        if on_arrays:
            return partial(coverage.update_many, *columns)
        rows = list(arguments(*columns))
        return lambda: [coverage.update(covered, stratum) for covered, stratum in rows]

    return microseconds(contender)


def rows():
    for variant in VARIANTS:
        peer = {"crepes": lambda case, own=variant == BY_CLASS: crepes_sets(case.size, own)}
        peers = {} if variant == SHIFTED else peer
        yield Row(variant, "per event", partial(per_event, variant), peers)
        yield Row(variant, "arrays", partial(arrays, variant), peers)
    peer = {"online-cp": lambda case: online_cp_venn_abers(case.size)}
    unkeyed = cases(large=10_000, keys=False)
    yield Row("Venn-Abers", "per event", partial(venn_predictor, VennAbers), peer, unkeyed)
    yield Row("Venn by cell", "per event", partial(venn_predictor, Venn), {}, unkeyed)
    alone = cases(large=None, keys=False, late=False)
    for interface in "per event", "arrays":
        ours = partial(stratified, interface == "arrays")
        yield Row("Stratified coverage", interface, ours, {}, alone, False)
