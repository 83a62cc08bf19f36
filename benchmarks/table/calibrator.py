"""Intervals and distributions from the calibrator, and the drift monitor by itself."""

import itertools
from collections import deque
from functools import cache, lru_cache, partial

import crepes
import numpy as np
from river import conf, drift

from benchmarks import peers
from benchmarks.harness import microseconds, size
from benchmarks.streams import RANDOM, errors, forecasts, key_names, random_keys
from benchmarks.table.loops import arguments, ticketed
from benchmarks.table.rows import Row, cases
from streamconf import Calibrator, PredictiveDistribution
from streamconf.drift import DriftMonitor

SCORES_OF_MANY_KEYS = 20  # just enough for a bounded interval
SPLIT = {"method": "split", "score": "signed"}  # what river's wrapper does
NAMESAKES = {
    "weighted": "online-conformal NexCP",
    "aci": "MAPIE ACI",
    "dtaci": "online-conformal DtACI",
    "quantile_tracker": "conformalopt scalar",
    "pid": "conformalopt scalar",
    "sf_ogd": "online-conformal SF-OGD",
    "saocp": "online-conformal SAOCP",
}
METHODS = {"split": SPLIT, "auto": {}} | {name: {"method": name} for name in NAMESAKES}
WEIGHTED, BAND = "split with your weights", "split with the score cqr"
VARIANTS = METHODS | {
    WEIGHTED: SPLIT,
    BAND: {"method": "split", "score": "cqr"},
    "split with the score normalized": {"method": "split", "score": "normalized"},
    "split with the monitor": SPLIT | {"on_drift": "reweight"},
    "auto without the monitor": {"on_drift": None},
}


def columns(count, variant=None):
    """Predictions, labels, and the keywords that the variant takes with them."""
    y_pred, y = forecasts(count)
    if variant == WEIGHTED:
        return y_pred, y, {"weight": RANDOM.uniform(1, 2, count)}
    return y_pred, y, {"band": (y_pred - 1, y_pred + 1)} if variant == BAND else {}


def fill(calibrator, case, variant=None):
    past = SCORES_OF_MANY_KEYS * case.keys if case.keys > 1 else case.size + size(1000, 10)
    y_pred, y, extras = columns(past, variant)
    calibrator.run(y_pred, y, key=np.resize(key_names(case.keys), past), **extras)
    return calibrator


def filled(variant, case):
    return fill(Calibrator(0.9, window=case.size, **VARIANTS[variant]), case, variant)


_with_many_keys = lru_cache(1)(filled)  # slow to fill, so the next row takes it over


def ready(variant, case):
    return (_with_many_keys if case.keys > 1 else filled)(variant, case)


def per_event(variant, case):
    """The loops are written out, since at a microsecond an event any indirection would show."""
    calibrator, weights = ready(variant, case), itertools.cycle(RANDOM.uniform(1, 2, 997).tolist())
    update = calibrator.update
    predict = {
        WEIGHTED: lambda y_pred, key: calibrator.predict(y_pred, key, weight=next(weights)),
        BAND: lambda y_pred, key: calibrator.predict(y_pred, key, band=(y_pred - 1, y_pred + 1)),
    }.get(variant, calibrator.predict)

    def events(count):
        return list(arguments(*forecasts(count), random_keys(case.keys, count)))

    def prompt(rows):
        for y_pred, y, key in rows:
            issued = predict(y_pred, key)
            issued.lower, issued.upper  # noqa: B018
            update(issued, y)

    def late(rows):
        for y_pred, y, key in rows:
            issued = predict(y_pred, key)
            issued.lower, issued.upper  # noqa: B018
            waiting.append((issued, y))
            update(*waiting.popleft())

    waiting = deque((predict(y_pred, key), y) for y_pred, y, key in events(case.delay))
    return microseconds(lambda count: partial(late if case.delay else prompt, events(count)))


def arrays(variant, case):
    calibrator = ready(variant, case)

    def contender(count):
        y_pred, y, extras = columns(count, variant)
        key = random_keys(case.keys, count) if case.keys > 1 else None
        return partial(calibrator.run, y_pred, y, case.delay, key=key, **extras)

    contender(case.delay + 1)()
    return microseconds(contender, least=max(case.keys, size(10_000, 10)))


def river_wrappers(case):
    """river's wrapper around a constant model, for each key, as full as `fill` leaves ours."""
    past = errors(SCORES_OF_MANY_KEYS if case.keys > 1 else case.size).tolist()
    wrappers = {}
    for key in key_names(case.keys):
        wrappers[key] = wrapper = conf.RegressionJackknife(peers.Echo(), 0.9, case.size)
        for error in past:
            wrapper.learn_one({}, error)
    return wrappers


@cache
def river(case):
    """It keeps no record of a prediction, so a late label costs it the same as a prompt one."""
    wrappers, x = river_wrappers(case), {}

    def job(rows):
        for error, key in rows:
            wrapper = wrappers[key]
            interval = wrapper.predict_one(x, with_interval=True)
            interval.lower, interval.upper  # noqa: B018
            wrapper.learn_one(x, error)

    def contender(count):
        return partial(job, list(arguments(errors(count), random_keys(case.keys, count))))

    return microseconds(contender)


@cache
def crepes_intervals(case):
    """Its window only grows, so each call starts from a full one and at most doubles it."""
    if case.keys > 1:
        return None  # It scans all rows for each key, so river is the one to beat.
    peer = crepes.ConformalRegressor().fit(errors(case.size))

    def contender(count):
        return partial(peer.predict_int_online, *forecasts(count), confidence=0.9)

    return microseconds(contender, least=case.size // 10, most=case.size)


@cache
def namesake(name):
    """Each job starts from a short past, because some of them slow down as it grows."""

    def contender(count):
        return partial(
            peers.follow, peers.PEERS[name](*forecasts(size(100, 50))), *forecasts(count)
        )

    return microseconds(contender, least=size(50, 1))


def distributions(case):
    calibrator = filled("split", case)

    def predict(y_pred, key):
        label = PredictiveDistribution(calibrator, issued := calibrator.predict(y_pred, key))
        label.quantile(0.75), label.probability_above(51.0)
        return issued

    def events(count):
        y_pred, y = forecasts(count)
        return zip(arguments(y_pred, random_keys(case.keys, count)), arguments(y), strict=True)

    return ticketed(predict, calibrator.update, events, case.delay)


@cache
def crepes_distributions(window):
    peer = crepes.ConformalPredictiveSystem().fit(errors(window))

    def contender(count):
        (y_pred, y), thresholds = forecasts(count), np.full(count, 51.0)
        return lambda: (
            peer.predict_percentiles_online(y_pred, y, higher_percentiles=[75.0]),
            peer.predict_p_online(y_pred, y, thresholds, smoothing=False),
        )

    return microseconds(contender, least=size(300, 5))


@cache
def detector(kind):
    update = kind().update

    def job(scores):
        for score in scores:
            update(score)

    return microseconds(lambda count: partial(job, np.abs(errors(count)).tolist()))


def monitor_on_arrays(_):
    monitor = DriftMonitor()
    return microseconds(lambda count: partial(monitor.update_many, np.abs(errors(count))))


def rows():
    for variant in VARIANTS:
        if name := NAMESAKES.get(variant):
            by_event = by_column = {name: lambda _, name=name: namesake(name)}
        else:
            by_event = {"river": lambda case: river(case._replace(delay=0))}
            by_column = by_event | {"crepes": lambda case: crepes_intervals(case._replace(delay=0))}
        yield Row(variant, "per event", partial(per_event, variant), by_event)
        yield Row(variant, "arrays", partial(arrays, variant), by_column)
    peer = {"crepes": lambda case: crepes_distributions(case.size)}
    yield Row("Distribution", "per event", distributions, peer)

    alone = cases(large=None, keys=False, late=False)
    detectors = {
        "river ADWIN": lambda _: detector(drift.ADWIN),
        "river Page-Hinkley": lambda _: detector(drift.PageHinkley),
    }
    yield Row(
        "DriftMonitor", "per event", lambda _: detector(DriftMonitor), detectors, alone, False
    )
    yield Row("DriftMonitor", "arrays", monitor_on_arrays, detectors, alone, False)
