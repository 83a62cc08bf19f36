import copy
import math
import pickle
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from streamconf import Calibrator, InputError, SettingError, Status
from streamconf.calibration import core
from streamconf.calibration.methods import METHODS
from streamconf.methods import Weighted
from tests.calibration.feeding import holding


def noisy(count, seed=0):
    random = np.random.default_rng(seed)
    y_pred = random.normal(10, 3, count)
    return y_pred, y_pred + random.standard_t(4, count) * (1 + 3 * (np.arange(count) > count / 2))


def one_by_one(calibrator, y_pred, y, delay=0, **columns):
    issued = []
    for row, prediction in enumerate(y_pred):
        issued.append(calibrator.predict(prediction, **{n: c[row] for n, c in columns.items()}))
        if row >= delay and not math.isnan(y[row - delay]):
            calibrator.update(issued[row - delay], y[row - delay])
    bounds = np.array([[one.at(level)[:2] for level in one.levels] for one in issued])
    return bounds[:, :, 0], bounds[:, :, 1]


@pytest.mark.parametrize("delay", [0, 7])
@pytest.mark.parametrize("method", METHODS)
def test_run_equals_single_events_and_survives_saving(method, delay):
    y_pred, y = noisy(1500)
    y[::17], keys = math.nan, np.arange(1500) % 3
    single, resumed = (Calibrator([0.9, 0.6], method, window=150, pool=True) for _ in range(2))
    parts = []
    for rows in np.array_split(np.arange(1500), [1, 4, 700, 703]):
        parts.append(resumed.run(y_pred[rows], y[rows], delay, key=keys[rows]))
        resumed = Calibrator.from_bytes(resumed.to_bytes())
    expected = one_by_one(single, y_pred, y, delay, key=keys)
    np.testing.assert_array_equal(np.concatenate(parts, axis=1), expected)
    assert delay or resumed.to_bytes() == single.to_bytes()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("factor", [2.0**-40, 2.0**40])
def test_scaling_the_data_scales_the_intervals(method, factor):
    y_pred, y = noisy(1200)
    plain = np.array(Calibrator(0.9, method).run(y_pred, y))
    scaled = np.array(Calibrator(0.9, method).run(y_pred * factor, y * factor))
    np.testing.assert_allclose(scaled / factor, plain, rtol=1e-6, atol=1e-6)


def test_run_takes_all_that_predict_takes():
    (y_pred, y), random = noisy(400), np.random.default_rng(1)
    columns = {
        "time": np.arange(400) + random.uniform(-9, 9, 400),
        "weight": random.uniform(0.5, 2, 400),
        "scale": random.uniform(1, 2, 400),
        "band": np.column_stack([y_pred - 1, y_pred + 2]),
    }
    batch, single = (Calibrator([0.8], "aci", score="cqr", max_age=60) for _ in range(2))
    expected = one_by_one(single, y_pred, y, 3, **columns)
    np.testing.assert_array_equal(batch.run(y_pred, y, 3, **columns), expected)


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pl.Series])
def test_run_takes_any_column(column):
    (y_pred, y), start = noisy(200), datetime(2024, 3, 1, tzinfo=UTC)
    keys, times = ["a", "b"] * 100, [start + timedelta(minutes=i) for i in range(200)]
    seconds, gaps = [time.timestamp() for time in times], [None, *y[1:].tolist()]
    one, other = (Calibrator(0.8, "split", max_age="1h") for _ in range(2))
    result = one.run(column(y_pred.tolist()), column(gaps), key=column(keys), time=column(times))
    np.testing.assert_array_equal(
        result, other.run(y_pred, [math.nan, *y[1:]], key=keys, time=seconds)
    )


def test_flush_reveals_the_labels_held_back():
    calibrator = Calibrator(0.5, "split")
    calibrator.run([0] * 5, [1, 2, 3, 4, 5], delay=3)
    assert calibrator.window().scores().tolist() == [1, 2]
    calibrator.flush()
    assert calibrator.window().scores().tolist() == [1, 2, 3, 4, 5]


def test_a_window_by_age_is_exact_with_labels_out_of_order():
    random, calibrator = np.random.default_rng(0), Calibrator(0.8, "split", max_age=150)
    waiting, seen = [], []
    for time in range(1200):
        weight = float(random.integers(1, 4))
        waiting.append((time, weight, calibrator.predict(0.0, time=time, weight=weight)))
        seen = [entry for entry in seen if entry[0] >= time - 150]
        repeated = sorted(score for _, score, weight in seen for _ in range(int(weight)))
        rank = math.ceil(4 * (len(repeated) + weight) / 5)
        assert waiting[-1][2].upper == (repeated[rank - 1] if rank <= len(repeated) else math.inf)
        if len(waiting) > 20:
            when, weight, issued = waiting.pop(random.integers(len(waiting)))
            seen.append((when, float(random.poisson(2)), weight))
            calibrator.update(issued, seen[-1][1])


@pytest.mark.parametrize("delay", [0, 30])
def test_decay_equals_brute_force_across_rescalings(delay):
    scores = np.abs(np.random.default_rng(0).normal(size=9000))
    upper = Calibrator(0.5, Weighted(decay=0.96), window=200).run(0 * scores, scores, delay)[1]
    for now in range(300, 9000, 37):
        past = np.arange(now - delay - 200, now - delay)
        past = past[np.argsort(scores[past])]
        weights = np.cumsum(0.96 ** (now - past))
        assert upper[now] == scores[past][np.searchsorted(weights, 0.5 * (weights[-1] + 1))]


def test_the_effective_size_under_decay():
    window = holding(range(500), 0.9, "weighted").window()
    assert window.effective_size() == pytest.approx(196.402, abs=1e-3)
    weights = 0.99 * window.weights() / window.weights()[-1]  # as the next prediction sees them
    assert weights[:400].sum() / (weights.sum() + 1) == pytest.approx(0.3582, abs=1e-4)


def test_the_callers_weights_stand_alone():
    calibrator = Calibrator([0.75, 0.8, 0.9], "weighted")
    calibrator.run([0] * 4, [1, 2, 3, 4], weight=[4, 3, 2, 1])
    issued = calibrator.predict(0.0, weight=2)
    assert [issued.at(level).upper for level in issued.levels] == [3, 4, math.inf]
    assert (issued.at(0.8).status, issued.status) == (Status.OK, Status.WARMING_UP)


@pytest.mark.parametrize(
    ("settings", "bounds"),
    [
        ({"score": "signed"}, (-8, 8)),
        ({"side": "upper"}, (-math.inf, 6)),
        ({"side": "lower"}, (-6, math.inf)),
    ],
)
def test_signed_and_one_sided_bounds(settings, bounds):
    assert holding(range(-9, 10), 0.8, **settings).predict(0.0).at(0.8)[:2] == bounds


def test_the_callers_scale_stretches_the_interval():
    calibrator = Calibrator(0.8, "split", score="normalized")
    calibrator.run([0] * 9, np.arange(1, 10) * 4, scale=4)
    assert calibrator.predict(100, scale=0.5).at(0.8)[:2] == (96, 104)


@pytest.mark.statistical
@pytest.mark.parametrize(
    ("score", "size", "coverage"),
    [("absolute", 24, 0.92), *((s, 99, 0.9) for s in ("absolute", "signed", "normalized", "cqr"))],
)
def test_split_covers_k_in_n_plus_one(score, size, coverage):
    trials, random = 20_000, np.random.default_rng(size)
    scale = random.uniform(1, 3, trials * (size + 1))
    y = random.exponential(scale)
    given = {"normalized": {"scale": scale}, "cqr": {"band": (0.1 * scale, 2 * scale)}}.get(
        score, {}
    )
    lower, upper = Calibrator(0.9, "split", score=score, window=size).run(0 * y + 1, y, **given)
    covered = ((lower <= y) & (y <= upper))[size :: size + 1]  # windows that share no score
    assert covered.mean() == pytest.approx(coverage, abs=4 * math.sqrt(0.09 / trials))


def test_the_online_scale_follows_the_noise():
    y = np.random.default_rng(0).normal(size=6000) * np.repeat([1, 10] * 6, 500)
    lower, upper = Calibrator(0.9, "split", score="normalized").run(0 * y, y)
    assert np.median(upper[5100:5500]) < 2.2
    assert np.median(upper[5600:]) > 14
    assert ((lower <= y) & (y <= upper)).mean() == pytest.approx(0.9, abs=0.015)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.predict(math.nan, key="new"), "y_pred must"),
        (lambda c: c.predict(None), "y_pred must"),
        (lambda c: c.predict(1e200), "y_pred must"),
        (lambda c: c.predict(1, key="new", weight=math.nan), "weight must"),
        (lambda c: c.predict(1, scale=0), "scale must"),
        (lambda c: c.predict(1, band=(0, 1)), "only for the score"),
        (lambda c: c.predict(1, time="noon"), "time must"),
        (lambda c: c.predict(1, key=1.5), "key must"),
        (lambda c: c.predict(1, key=["a"]), "key must"),
        (lambda c: c.run([1, 1], [1, 1], key=["b", "c"]), "max_keys"),
        (lambda c: c.run([1, 2], [1]), "y has 1 rows"),
        (lambda c: c.run([1, 2], [1, math.inf], key=["b", "b"]), "row 1: y must"),
        (lambda c: c.run([1, 2], [1, 2], weight=[1, -1]), "row 1: weight must"),
        (lambda c: c.run(["a"], [1]), "y_pred must hold numbers"),
        (lambda c: c.update(3.0, 1), "issued must come from"),
        (lambda c: c.update(Calibrator(0.8, "split").predict(0), 1), "issued must come from"),
        (lambda c: c.update(Calibrator().predict(0), 1), "issued must come from"),
    ],
)
def test_bad_input_changes_nothing(call, message):
    calibrator = holding(range(30), 0.9, max_keys=2)
    before = calibrator.to_bytes()
    with pytest.raises(InputError, match=message):
        call(calibrator)
    assert calibrator.to_bytes() == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "acl"}, "did you mean 'aci'"),
        ({"score": "sigend"}, "did you mean 'signed'"),
        ({"window": 0}, "window must"),
        ({"window": 10**9}, "window must"),
        ({"limits": (1, 0)}, "limits must"),
        ({"max_age": -1}, "max_age must"),
        ({"method": Weighted(decay=0.5)}, "unbounded"),
    ],
)
def test_a_bad_setting_says_how_to_mend_it(settings, message):
    with pytest.raises(SettingError, match=message):
        Calibrator(**settings)


def test_a_prediction_takes_one_label_even_through_a_copy_or_long_after():
    calibrator = Calibrator(0.9, "split")
    issued, old = calibrator.predict(0.0), calibrator.predict(0.0)
    twin, other_calibrator = pickle.loads(pickle.dumps(issued)), copy.deepcopy(calibrator)
    calibrator.update(issued, 1)
    other_calibrator.update(issued, 1)
    with pytest.raises(InputError, match="already"):
        Calibrator.from_bytes(calibrator.to_bytes()).update(twin, 1)
    calibrator.run(np.zeros(300_000), np.zeros(300_000))
    calibrator.update(old, 1)
    with pytest.raises(InputError, match="already"):
        calibrator.update(old, 1)


def test_threads_with_their_own_keys_get_their_own_results():
    (y_pred, y), shared, results = noisy(3000), Calibrator(0.9, "split"), {}

    def work(name):
        keys = [(name, row % 150) for row in range(len(y))]
        results[name] = one_by_one(shared, y_pred, y, key=keys)

    threads = [threading.Thread(target=work, args=(name,)) for name in range(4)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    alone = Calibrator([0.9], "split").run(y_pred, y, key=np.arange(len(y)) % 150)
    for name in range(4):
        np.testing.assert_array_equal(results[name], alone)


def test_the_calibrator_loads_neither_river_nor_kafka():
    code = "from streamconf import Calibrator; import sys; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"river", "kafka", "confluent_kafka", "polars"} & set(modules)


@pytest.mark.parametrize("delay", [0, 700])
def test_taking_a_batch_key_by_key_changes_nothing(delay, monkeypatch):
    (y_pred, y), keys = noisy(40_000), np.random.default_rng(1).integers(0, 30, 40_000)
    keys[::20] = np.arange(2000)  # enough for their state to be fetched ahead
    y[::11], results = math.nan, []
    for cached_bytes in (0, math.inf):
        monkeypatch.setattr(core, "CACHED_BYTES", cached_bytes)
        calibrator = Calibrator([0.9, 0.5])
        bounds = np.array(calibrator.run(y_pred, y, delay, key=keys))
        results.append((bounds.tobytes(), list(calibrator.alarms), calibrator.to_bytes()))
    assert len(results[0][1]) > 10
    assert results[0] == results[1]
