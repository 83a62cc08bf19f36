"""What an alarm does to the intervals."""

import msgspec
import numpy as np
import pytest
from river import drift as river_drift
from scipy.signal import lfilter

from streamconf import Calibrator, SettingError, StateError
from streamconf.calibration.settings import Settings
from streamconf.drift import Drift


def changed(seed, factor=3, size=2400):
    y = np.random.default_rng(seed).normal(size=size)
    y[2000:] *= factor
    return y


def after_change(factor, on_drift):
    """Over seeds: the alarm's delay, the next 200 events' coverage, and the half width then."""
    rows = []
    for seed in range(100):
        calibrator = Calibrator(0.9, "split", window=1000, on_drift=on_drift, seed=seed)
        lower, upper = calibrator.run(np.zeros(2400), y := changed(seed, factor))
        assert np.isfinite(upper[9:]).all()
        covered = ((lower <= y) & (y <= upper))[2000:2200].mean()
        rows.append((calibrator.alarms[-1].serial - 1999, covered, upper[2200]))
    return np.array(rows).T


def until_alarm(calibrator, y, delay=0, **given):
    """The first alarm, and the predictions whose labels are still due then."""
    waiting = []
    for label in y:
        waiting.append((calibrator.predict(0.0, **given), label))
        if len(waiting) > delay and (alarm := calibrator.update(*waiting.pop(0))):
            return alarm, waiting
    raise AssertionError("no alarm")


@pytest.mark.statistical
def test_coverage_recovers_when_the_noise_triples():
    delays, covered, widths = after_change(3, "reweight")
    assert np.median(delays) <= 25
    assert covered.mean() >= 0.84
    assert widths.mean() == pytest.approx(3 * 1.645, rel=0.05)
    assert after_change(3, "report")[1].mean() < 0.55


@pytest.mark.statistical
def test_widths_follow_shrinking_noise():
    assert after_change(1 / 3, "reweight")[2].mean() == pytest.approx(1.645 / 3, rel=0.12)


def test_auto_reports_a_change_that_it_absorbs_and_halves_its_scores():
    calibrator = Calibrator()
    alarm, waiting = until_alarm(calibrator, changed(1), delay=5)
    assert 2000 <= alarm.serial < 2040
    for issued, label in [*waiting, (calibrator.predict(0.0), 1.0)]:
        calibrator.update(issued, label)
    assert calibrator.window().weights().tolist() == [0.5] * (len(calibrator.window()) - 1) + [1]


@pytest.mark.statistical
@pytest.mark.parametrize("delay", [0, 24])
def test_auto_on_dependent_errors_alarms_rarely_and_loses_nothing(delay):
    noise = np.random.default_rng(0).normal(size=(2, 30_000))
    volatility = np.exp(lfilter([0.15], [1, -0.98], noise[0]))
    y, scores = lfilter([1], [1, -0.8], volatility * noise[1]), []
    for on_drift in (None, "reweight"):
        lower, upper = (calibrator := Calibrator(on_drift=on_drift)).run(0 * y, y, delay)
        scores.append(
            (upper - lower + 20 * (np.maximum(lower - y, y - upper).clip(0)))[500:].mean()
        )
    assert 10 < len(calibrator.alarms) <= 2 * 30
    assert scores[1] <= 1.005 * scores[0]


def test_report_changes_no_interval():
    y, watched = changed(0), Calibrator(0.9, "aci", on_drift="report")
    np.testing.assert_array_equal(watched.run(0 * y, y), Calibrator(0.9, "aci").run(0 * y, y))
    assert len(watched.alarms) == 1


def test_bias_shows_under_a_symmetric_score():
    y = np.random.default_rng(0).normal(np.repeat([2, -2], 500))  # |y| keeps its law
    alarm, _ = until_alarm(Calibrator(0.9, "split", on_drift="report"), y)
    assert alarm.direction == "biased_low"


@pytest.mark.parametrize("kind", ["scale", "band"])
def test_a_change_that_the_caller_foresaw_is_no_drift(kind):
    y, scale = changed(0), np.repeat([1.0, 3.0], [2000, 400])
    calibrator = Calibrator(0.9, "split", score="cqr" if kind == "band" else None, drift=Drift())
    calibrator.run(0 * y, y, **{kind: scale if kind == "scale" else (-scale, scale)})
    assert not calibrator.alarms


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
@pytest.mark.parametrize(("method", "weight"), [("split", None), ("weighted", None), ("split", 70)])
def test_reweighting_keeps_intervals_finite(level, method, weight):
    calibrator = Calibrator(level, method, score="signed", on_drift="reweight", window=2000)
    until_alarm(calibrator, changed(0, 50), weight=weight)
    assert calibrator.predict(0.0, weight=weight).status == "ok"
    assert calibrator.window().weights()[:-20].max() <= calibrator.window().weights()[-1] / 2


def test_a_late_label_from_before_the_change_is_stale():
    calibrator, y = Calibrator(0.9, "aci", on_drift="reweight"), changed(0)
    straggler = calibrator.predict(0.0)
    alarm, _ = until_alarm(calibrator, y)
    new = alarm.serial - alarm.change_serial + 1
    weights = calibrator.window().weights()
    assert weights.tolist() == [weights[0]] * (1000 - new) + [1] * new
    assert weights[0] < 0.05
    calibrator.update(straggler, 1e6)
    assert calibrator.window().weights()[-1] == weights[0]
    assert shift_of(calibrator) == 0
    calibrator.update(calibrator.predict(0.0), 1e6)
    assert shift_of(calibrator) < 0


def shift_of(calibrator):
    core = calibrator.core
    return core.store.record(core.store.column("tails", "start")[1], core.method.TAIL)["shift"]


def test_reset_keeps_only_predictions_issued_after_the_alarm():
    calibrator = Calibrator(0.9, "aci", on_drift="reset")
    _, waiting = until_alarm(calibrator, changed(0), delay=30)
    for issued, label in waiting:
        calibrator.update(issued, label)
    assert (len(calibrator.window()), shift_of(calibrator)) == (0, 0)
    issued = calibrator.predict(0.0)
    calibrator.update(issued, 2.5)
    assert issued.status == "warming_up"
    assert calibrator.window().scores().tolist() == [2.5]


def test_keys_are_watched_apart():
    y = np.column_stack([changed(0), changed(1, 1)]).ravel()
    calibrator = Calibrator(0.9, "split", on_drift="reweight")
    calibrator.run(0 * y, y, key=["moved", "calm"] * 2400)
    assert [alarm.key for alarm in calibrator.alarms] == ["moved"]
    assert calibrator.window("calm").effective_size() == 1000


def test_a_full_monitor_is_small():
    calibrator = Calibrator(0.9, "split", on_drift="report")
    sizes = []
    for count in (50, 1000):
        calibrator.run(np.zeros(count), changed(count)[:count])
        record = calibrator.core.store.column("drift")[1]
        sizes.append(record.nbytes + 8 * record["monitor"]["block"]["size"])
    assert sizes[0] <= 1000
    assert sizes[1] <= 2560


def test_settings_from_toml():
    text = 'method = "split"\n[drift]\nrun_length = 5000\ndetector = "dkw"'
    settings = msgspec.toml.decode(text, type=Settings).resolved()
    assert (settings.on_drift, settings.drift) == ("report", Drift(run_length=5000, detector="dkw"))
    assert Calibrator(method="split").settings.drift is None
    with pytest.raises(SettingError, match="drift must be"):
        Calibrator(drift=5000)


@pytest.mark.parametrize(
    "detector",
    [river_drift.ADWIN(), river_drift.PageHinkley(), river_drift.binary.DDM()],
    ids=lambda detector: type(detector).__name__,
)
def test_a_river_detector_sees_each_key_in_issue_order(detector):
    y, drift = changed(0, 5), Drift(detector=detector)
    calibrator = Calibrator(0.9, "aci", on_drift="reweight", drift=drift)
    lower, upper = calibrator.run(np.zeros(4800), np.repeat(y, 2), 6, key=[1, 2] * 2400)
    alone, expected = detector.clone(), []
    missed = ((y < lower[::2]) | (y > upper[::2])).tolist()
    for t, value in enumerate((missed if drift.takes_misses else np.abs(y))[:-3]):
        alone.update(value)
        expected += [t] if alone.drift_detected else []
    assert [alarm.serial for alarm in calibrator.alarms if alarm.key == 1] == expected != []
    assert calibrator.core.store.column("drift", "recalibrations")[2] == len(expected)


def test_a_river_detector_with_labels_in_reverse_and_no_saving():
    y, drift = changed(0, 5), Drift(detector=river_drift.PageHinkley())
    calibrator = Calibrator(0.9, "aci", drift=drift)
    issued = [calibrator.predict(0.0) for _ in y]
    alarms = [calibrator.update(issued[t], y[t]) for t in reversed(range(len(y)))]
    assert not any(alarms[:-1])
    assert (2000 < alarms[-1].serial < 2050, alarms[-1].direction) == (True, "unknown")
    with pytest.raises(StateError, match="PageHinkley"):
        calibrator.to_bytes()
