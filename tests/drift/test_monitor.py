import math
import pickle

import numpy as np
import pytest

from streamconf import InputError, SettingError, StateError
from streamconf.drift import DriftMonitor, dkw_bound
from streamconf.storage.envelope import seal, unseal

DETECTORS = ["cusum", "shiryaev_roberts", "dkw"]
LAWS = {
    "continuous": lambda rng, size: rng.normal(size=size),
    "tied": lambda rng, size: rng.poisson(0.3, size),
    "constant": lambda rng, size: np.zeros(size),
    "heavy": lambda rng, size: rng.standard_cauchy(size),
}
CHANGES = {
    "growing": (0, 3),
    "shrinking": (0, 1 / 3),
    "biased_high": (1.5, 1),
    "biased_low": (-1.5, 1),
}


def changed(seed, centre, scale):
    scores = np.random.default_rng(seed).normal(size=1300)
    scores[1000:] = centre + scale * scores[1000:]
    return scores


@pytest.mark.statistical
@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("detector", DETECTORS)
def test_false_alarms_stay_within_the_run_length(law, detector):
    scores = LAWS[law](np.random.default_rng(0), 3_000_000)
    assert DriftMonitor(100_000, detector=detector).update_many(scores).sum() <= 30


@pytest.mark.statistical
def test_shiryaev_roberts_nearly_spends_its_budget():
    scores = np.random.default_rng(0).normal(size=500_000)
    assert 300 <= DriftMonitor(500, detector="shiryaev_roberts").update_many(scores).sum() <= 1000


@pytest.mark.statistical
@pytest.mark.parametrize("direction", CHANGES)
@pytest.mark.parametrize(("detector", "longest"), [("cusum", 28), ("dkw", 100)])
def test_direction_delay_and_change_point(direction, detector, longest):
    alarms = []
    for seed in range(100):
        monitor = DriftMonitor(seed=seed, detector=detector)
        monitor.update_many(changed(seed, *CHANGES[direction]))
        alarms.append(monitor.alarm)
    assert sum(alarm.direction == direction for alarm in alarms) >= 85
    assert np.median([alarm.serial - 999 for alarm in alarms]) <= longest
    assert np.median([abs(alarm.change_serial - 1000) for alarm in alarms]) <= 2


def test_dkw_alarms_just_past_its_bound():
    least = math.ceil(100 * dkw_bound(200, 100, 100 / (8 * 100_000)))
    for far, alarms in ((least - 1, False), (least + 1, True)):
        batch = np.append(np.linspace(0.5, 198.5, 100 - far), np.full(far, 500))
        monitor = DriftMonitor(detector="dkw")
        assert monitor.update_many(np.append(np.arange(200), batch)).any() == alarms


def test_spacing_thins_the_alarms_of_dependent_scores():
    daily = np.random.default_rng(0).normal(3 * np.sin(np.arange(50_000) / 30))
    assert DriftMonitor().update_many(daily).sum() > 200
    assert 25 <= DriftMonitor(spacing=1000).update_many(daily).sum() <= 56


@pytest.mark.parametrize("detector", DETECTORS)
def test_single_calls_batches_copies_and_units_agree(detector):
    scores, monitor = changed(0, 0, 4), DriftMonitor(detector=detector)
    alarmed = []
    for t, score in enumerate(scores):
        alarmed.append(monitor.update(score))
        monitor = pickle.loads(pickle.dumps(monitor)) if t % 101 == 0 else monitor
    batch = DriftMonitor(detector=detector)
    assert batch.update_many(scores * 1e-200).tolist() == alarmed
    assert batch.alarm == monitor.alarm is not None
    assert batch.evidence == monitor.evidence


@pytest.mark.parametrize("score", [math.nan, None, "high", [1, 2]])
def test_a_bad_score_changes_nothing(score):
    monitor = DriftMonitor()
    before = monitor.to_bytes()
    with pytest.raises(InputError, match="score"):
        monitor.update(score)
    with pytest.raises(InputError, match="scores"):
        monitor.update_many([1.0, score])
    assert monitor.to_bytes() == before


@pytest.mark.parametrize("setting", [{"run_length": 1}, {"seed": -1}, {"detector": "cusom"}])
def test_bad_settings(setting):
    with pytest.raises(SettingError, match=next(iter(setting))):
        DriftMonitor(**setting)


@pytest.mark.parametrize("detector", ["cusum", "dkw"])
def test_stored_words_are_never_trusted(detector):
    content = unseal(DriftMonitor.KIND, DriftMonitor(detector=detector).to_bytes())
    rng, size = np.random.default_rng(0), len(content["words"])
    for _ in range(50):
        content["words"] = rng.integers(-(2**63), 2**63 - 1, size).view(float)
        monitor = DriftMonitor.from_bytes(seal(DriftMonitor.KIND, content))
        assert len(monitor.update_many(rng.normal(size=400))) == 400
    with pytest.raises(StateError, match="wrong size"):
        DriftMonitor.from_bytes(seal(DriftMonitor.KIND, content | {"words": np.zeros(3)}))
