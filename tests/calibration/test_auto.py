"""What auto learns, and what it survives."""

import numpy as np
import pytest
from scipy.stats import norm

from streamconf import Calibrator
from streamconf.kernels.heap import BLOCK
from streamconf.kernels.views import fields_of

IDEAL_WIDTH = 2 * norm.ppf(0.95)  # for standard Gaussian noise at 90%
STEPS = np.arange(6000)


def noise(size=6000, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def bounds(y, y_pred=0.0, level=0.9, delay=0, **settings):
    return Calibrator(level, **settings).run(np.zeros(len(y)) + y_pred, y, delay)


def covered(y, lower, upper):
    return (lower <= y) & (y <= upper)


def autoregressive(shocks, memory):
    y = shocks.copy()
    for step in range(1, len(y)):
        y[step] += memory * y[step - 1]
    return y


def test_gaussian_noise_gets_nearly_the_ideal_width():
    y = noise(30_000)
    lower, upper = bounds(y)
    assert (upper - lower)[500:].mean() == pytest.approx(IDEAL_WIDTH, rel=0.03)


@pytest.mark.parametrize("delay", [0, 24])
def test_every_level_holds_under_heavy_tails_and_bursts(delay):
    levels = [0.5, 0.8, 0.9, 0.99]
    y = np.random.default_rng(1).standard_t(3, 6000) * np.exp(np.sin(STEPS / 150))
    lower, upper = bounds(y, level=levels, delay=delay)
    assert np.isfinite(upper - lower)[200 + delay :].all()
    assert covered(y[:, None], lower, upper)[500:].mean(0) == pytest.approx(levels, abs=0.01)


PREDICTABLE = {
    "bias": 10 + noise(),
    "smooth cycle": noise() + 5 * np.sin(STEPS * 2 * np.pi / 24),
    "memory": autoregressive(noise(), 0.95),
    **{
        f"period {period}": noise() + 5 * noise(period, seed=2)[STEPS % period]
        for period in (7, 24, 169, 336)
    },
}


@pytest.mark.parametrize("name", PREDICTABLE)
def test_the_centre_takes_out_what_can_be_predicted(name):
    y = PREDICTABLE[name]
    lower, upper = (bound[3000:] for bound in bounds(y))
    assert (upper - lower).mean() < 1.2 * IDEAL_WIDTH
    assert covered(y[3000:], lower, upper).mean() == pytest.approx(0.9, abs=0.01)


def test_a_season_is_found_with_late_and_missing_labels():
    y = PREDICTABLE["period 24"].copy()
    y[np.random.default_rng(3).random(len(y)) < 0.1] = np.nan
    lower, upper = bounds(y, delay=30)
    assert (upper - lower)[3000:].mean() < 1.25 * IDEAL_WIDTH


def test_the_scale_follows_the_size_of_the_prediction():
    y_pred = np.random.default_rng(4).uniform(1, 100, 6000)
    y = y_pred * (1 + 0.1 * noise())
    hits = covered(y, *bounds(y, y_pred))[2000:]
    assert hits[y_pred[2000:] > 75].mean() == pytest.approx(0.9, abs=0.03)
    assert hits[y_pred[2000:] < 50].mean() == pytest.approx(0.9, abs=0.03)


def test_the_absolute_score_is_symmetric_about_the_prediction():
    y_pred = np.exp(noise(seed=5))
    y = np.abs(y_pred + 3 * noise())
    lower, upper = (bound[20:] for bound in bounds(y, y_pred, score="absolute"))
    assert (lower + upper) / 2 == pytest.approx(y_pred[20:])
    assert covered(y[20:], lower, upper).mean() == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("side", ["upper", "lower"])
def test_one_sided_bounds_leave_the_other_side_open(side):
    y = np.exp(noise())
    lower, upper = bounds(y, side=side)
    assert np.isinf(lower if side == "upper" else upper).all()
    assert covered(y, lower, upper).mean() == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("given", ["scale", "band"])
def test_a_callers_scale_or_band_shapes_the_interval(given):
    sizes = np.exp(noise(seed=6))
    y, zeros = sizes * noise(), np.zeros(6000)
    if given == "scale":
        lower, upper = Calibrator().run(zeros, y, scale=sizes)
    else:
        lower, upper = Calibrator(score="cqr").run(zeros, y, band=(-1.64 * sizes, 1.64 * sizes))
    assert np.median((upper - lower) / sizes) == pytest.approx(IDEAL_WIDTH, rel=0.06)
    assert covered(y, lower, upper)[sizes > 2].mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("factor", [1e-100, 1e-12, 1e12, 1e100])
@pytest.mark.parametrize("delay", [0, 24])
def test_rescaling_the_data_rescales_the_result(factor, delay):
    y = np.maximum(PREDICTABLE["period 24"] + PREDICTABLE["memory"], 0)
    y_pred = np.roll(y, 1)
    expected = np.array(bounds(y, y_pred, delay=delay))
    rescaled = np.array(bounds(y * factor, y_pred * factor, delay=delay)) / factor
    np.testing.assert_allclose(rescaled, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("before", [0, 1000])
@pytest.mark.parametrize("y_pred", [5.0, 4.0])
@pytest.mark.parametrize("spread", [1e-3, 1.0, 1e5])
def test_it_recovers_from_a_stuck_sensor(before, y_pred, spread):
    y = 5 + np.concatenate([noise(before), np.zeros(30_000), spread * noise(600, seed=7)])
    lower, upper = bounds(y, y_pred)
    assert np.isfinite(upper - lower)[20:].all()
    assert covered(y, lower, upper)[-600:].mean() >= 0.8
    assert np.median((upper - lower)[-300:]) < 2 * IDEAL_WIDTH * spread


@pytest.mark.parametrize("at", [0, 3, 2000])
@pytest.mark.parametrize("spike", [1e12, -1e6, 100])
@pytest.mark.parametrize("echoed", [False, True], ids=["ignored", "echoed by the model"])
def test_one_huge_label_is_soon_forgotten(at, spike, echoed):
    y = noise(at + 600)
    y[at] = spike
    lower, upper = bounds(y, np.append(0, y[:-1]) if echoed else 0.0)
    assert (upper - lower)[at + 100 :].max() < 3 * IDEAL_WIDTH
    assert covered(y, lower, upper)[at + 100 :].mean() > 0.85


@pytest.mark.parametrize("mean", [0.05, 0.5, 3, 20])
def test_counts_hold_the_level_and_stay_above_zero(mean):
    y = np.random.default_rng(8).poisson(mean, 6000).astype(float)
    lower, upper = (bound[500:] for bound in bounds(y, round(mean)))
    assert covered(y[500:], lower, upper).mean() == pytest.approx(0.9, abs=0.01)
    assert lower.min() >= 0
    assert (upper - lower).mean() < 1 + 1.2 * IDEAL_WIDTH * mean**0.5


def test_a_trend_passes_old_records_and_zero():
    y = np.append(noise(1000) - 300, np.arange(5000) / 5 - 300 + noise(5000))
    hits = covered(y, *bounds(y, y - noise(seed=9)))
    assert np.convolve(hits, np.ones(200) / 200, "valid").min() > 0.82


def test_late_labels_do_not_make_a_level_shift_blow_up():
    y = noise(2000) + 30 * (STEPS[:2000] >= 1000)
    lower, upper = bounds(y, delay=24)
    assert (upper - lower)[100:].max() < 10 * 30
    assert (upper - lower)[1700:].mean() < 1.5 * IDEAL_WIDTH


@pytest.mark.statistical
def test_keys_that_share_shocks_and_get_shuffled_daily_batches():
    rng, calibrator, hits = np.random.default_rng(10), Calibrator(), []
    keys = np.tile(np.arange(1000), 3)
    sizes = np.exp(rng.normal(size=1000))[keys]
    for _ in range(120):
        y = sizes * (0.7 * rng.normal() + rng.normal(size=len(keys)))
        issued = [calibrator.predict(0.0, key=key) for key in keys.tolist()]
        for row in rng.permutation(len(keys)).tolist():
            calibrator.update(issued[row], y[row])
        hits.append(np.mean([label in one for label, one in zip(y, issued, strict=True)]))
    assert np.mean(hits[10:]) == pytest.approx(0.9, abs=0.015)


def test_a_saved_calibrator_keeps_its_season():
    y, zeros = PREDICTABLE["period 24"], np.zeros(3000)
    calibrator = Calibrator()
    calibrator.run(zeros, y[:3000], delay=5)
    copy = Calibrator.from_bytes(calibrator.to_bytes())
    np.testing.assert_array_equal(copy.run(zeros, y[3000:], 5), calibrator.run(zeros, y[3000:], 5))


@pytest.mark.parametrize(("labels", "most_bytes"), [(50, 4500), (6000, 24_000)])
def test_the_memory_of_a_key(labels, most_bytes):
    calibrator = Calibrator()
    y = PREDICTABLE["period 24"] * np.where(STEPS < 5800, 1, 10)  # an alarm adds weights
    calibrator.run(np.zeros(labels), y[:labels])
    store = calibrator.core.store
    paths = [path for path, _, kind in fields_of(store.keys.dtype, (BLOCK,)) if kind == BLOCK]
    blocks = sum(store.column(*path, "size")[1] for path in paths)
    assert store.keys.itemsize + 8 * blocks <= most_bytes


def test_late_labels_of_an_untrained_model_do_not_pull_intervals_off_the_trained_one():
    y, y_pred = 43 + noise(500), np.where(STEPS[:500] < 100, 0.0, 43.0)
    assert covered(y, *bounds(y, y_pred, delay=100))[120:].mean() > 0.9


@pytest.mark.parametrize("delay", [24, 60])
def test_young_keys_with_late_labels_hold_the_level_from_the_start(delay):
    """Their first predictions come from a model that knows next to nothing, and are judged late."""
    random, keys = np.random.default_rng(0), 300
    hours = np.arange(6 * delay)[:, None]
    y_pred = random.lognormal(2, 1, keys) * (1 + 0.6 * np.sin(2 * np.pi * hours / 24))
    y = (y_pred + random.normal(size=y_pred.shape)).ravel()
    lower, upper = Calibrator().run(y_pred.ravel(), y, delay * keys, key=np.arange(len(y)) % keys)
    by_delay = ((lower <= y) & (y <= upper)).reshape(6, -1).mean(axis=1)
    assert 0.88 < by_delay[2:].min() <= by_delay[2:].max() < 0.95
