"""The calibrator beside its peers: per event and on arrays, small and large."""

import functools
import subprocess
import sys

import numpy as np
from river import conf

from benchmarks import peers
from benchmarks.harness import Contender, microseconds, print_races, print_table, race, size
from streamconf import Calibrator

MANY_KEYS = size(100_000, 20)
PAST = 1000


def stream(count, seed=0):
    random = np.random.default_rng(seed)
    y_pred = random.normal(50, 5, count)
    return y_pred, y_pred + random.standard_t(5, count)


def filled(events, keys, settings):
    """A calibrator with full windows, or 20 scores for each of many keys, and events for it."""
    calibrator = Calibrator(0.9, **settings)
    past = 20 * keys if keys > 1 else calibrator.settings.window + PAST
    names = np.array([f"store-{number}" for number in range(keys)] if keys > 1 else [None], object)
    calibrator.run(*stream(past, seed=1), key=np.resize(names, past))
    calibrator.update(calibrator.predict(0.0, names[0]), 0.0)
    return calibrator, *stream(events), np.random.default_rng(2).choice(names, events)


def per_event(events=200_000, keys=1, weighted=False, **settings):
    def prepare():
        calibrator, *columns = filled(size(events), keys, settings)
        rows = list(zip(*(column.tolist() for column in columns), strict=True))
        weights = np.random.default_rng(3).uniform(1, 2, len(rows)).tolist()

        def job():
            for y_pred, y, key in rows:
                issued = calibrator.predict(y_pred, key)
                issued.lower, issued.upper  # noqa: B018
                calibrator.update(issued, y)

        def weighted_job():
            for (y_pred, y, key), weight in zip(rows, weights, strict=True):
                issued = calibrator.predict(y_pred, key, weight=weight)
                issued.lower, issued.upper  # noqa: B018
                calibrator.update(issued, y)

        return weighted_job if weighted else job

    return Contender("streamconf", prepare, size(events))


def arrays(events=500_000, keys=1, delay=0, weighted=False, **settings):
    def prepare():
        calibrator, y_pred, y, key = filled(size(events), keys, settings)
        weight = np.random.default_rng(3).uniform(1, 2, len(y)) if weighted else None
        key = key if keys > 1 else None
        return lambda: calibrator.run(y_pred, y, delay, key=key, weight=weight)

    return Contender("streamconf", prepare, size(events))


def river(window=1000, events=100_000, keys=1):
    """river's wrapper around a constant model; with many keys, one wrapper for each."""

    def prepare():
        wrappers = {
            f"store-{n}": conf.RegressionJackknife(peers.Echo(), 0.9, window) for n in range(keys)
        }
        for wrapper in wrappers.values():
            for error in (
                np.random.default_rng(1).standard_t(5, window if keys == 1 else 20).tolist()
            ):
                wrapper.learn_one({}, error)
        y_pred, y = stream(size(events))
        names = np.random.default_rng(2).choice(list(wrappers), len(y)).tolist()
        rows, x = list(zip((y - y_pred).tolist(), names, strict=True)), {}

        def job():
            for error, key in rows:
                wrapper = wrappers[key]
                interval = wrapper.predict_one(x, with_interval=True)
                interval.lower, interval.upper  # noqa: B018
                wrapper.learn_one(x, error)

        return job

    return Contender("river", prepare, size(events))


def peer(name, events):
    def prepare():
        return functools.partial(
            peers.follow, peers.PEERS[name](*stream(PAST, 1)), *stream(size(events))
        )

    return Contender(name, prepare, size(events))


def against_river():
    split = {"method": "split", "score": "signed"}
    for window in (100, 1000, size(100_000, 2000)):
        for name, ours in (("per event", per_event), ("arrays", arrays)):
            yield race(
                f"split, {name}, window {window:,}", ours(window=window, **split), river(window)
            )
    yield race("split, arrays, labels 1,000 late", arrays(delay=1000, **split), river())
    for name, ours in (("per event", per_event), ("arrays", arrays)):
        yield race(f"auto, {name}", ours(), river())
        yield race(f"auto without the monitor, {name}", ours(on_drift=None), river())
    yield race("auto, arrays, labels 1,000 late", arrays(delay=1000), river())
    for method, settings in (("split", split), ("auto", {})):
        for name, ours in (("per event", per_event), ("arrays", arrays)):
            many = ours(keys=MANY_KEYS, **settings), river(keys=MANY_KEYS)
            yield race(f"{method}, {name}, {MANY_KEYS:,} keys", *many, rounds=1)


def against_namesakes():
    for method, name, events in (
        ("weighted", "online-conformal NexCP", 500),
        ("aci", "MAPIE ACI", 500),
        ("dtaci", "online-conformal DtACI", 300),
        ("quantile_tracker", "conformalopt scalar", 10_000),
        ("pid", "conformalopt scalar", 10_000),
        ("sf_ogd", "online-conformal SF-OGD", 1000),
        ("saocp", "online-conformal SAOCP", 300),
    ):
        yield race(
            f"{method}, arrays", arrays(100_000, method=method), peer(name, events), rounds=2
        )


def cost_of_weights():
    for window in (100, 1000, size(100_000, 2000)):
        for name, ours in (("per event", per_event), ("arrays", arrays)):
            signed = functools.partial(ours, window=window, score="signed")
            plain, decayed, given = microseconds(
                signed(method="split"),
                signed(method="weighted"),
                signed(method="split", weighted=True),
            )
            yield f"{name}, window {window:,}", f"{decayed / plain:.2f}", f"{given / plain:.2f}"


def megabytes(method, keys, scores):
    """The growth of a fresh process's peak memory while its keys fill, one event each in turn."""
    code = f"""
import resource, numpy as np, streamconf
random = np.random.default_rng(0)
calibrator, names = streamconf.Calibrator(0.9, {method!r}), [f"store-{{n}}" for n in range({keys})]
streamconf.Calibrator(0.9, {method!r}).run([0.0], [0.0])
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
for step in range({scores}):
    noise = random.normal(0, 1 + 3 * (step > 600), {keys})  # drift, so that auto keeps weights
    calibrator.run(random.normal(size={keys}), noise, key=names)
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / 1e6)
"""
    return float(subprocess.check_output([sys.executable, "-c", code]))


def memory():
    for keys, scores in ((MANY_KEYS, 50), (size(2000, 20), 2000)):
        for method in ("split", "auto"):
            used = megabytes(method, keys, scores)
            yield (
                f"{method}, {keys:,} keys, {scores:,} labels each",
                f"{used:.0f}",
                f"{1000 * used / keys:.1f}",
            )


if __name__ == "__main__":
    print_table(("Memory", "MB", "KB per key"), memory())
    print_races(against_river())
    print_races(against_namesakes())
    print_table(("Cost over unweighted", "Decay", "The caller's weights"), cost_of_weights())
