"""The monitor inside a calibrator gives the same results through every interface."""

import numpy as np
import pytest

from streamconf import Calibrator
from streamconf.storage.envelope import seal, unseal


def restless(seed, size=4000):
    """Errors that change in size and centre, with a twentieth of the labels missing."""
    rng = np.random.default_rng(seed)
    scale, centre = np.repeat([[1, 6, 6, 1], [0, 0, 30, 30]], size // 4, axis=1)
    return np.where(rng.random(size) < 0.05, np.nan, rng.normal(centre, scale))


@pytest.mark.parametrize("on_drift", ["reweight", "reset", "report"])
@pytest.mark.parametrize("delay", [0, 7])
def test_run_equals_single_calls(on_drift, delay):
    y = restless(delay)
    batch, single = (Calibrator([0.8, 0.9], "aci", on_drift=on_drift) for _ in range(2))
    lower, upper = batch.run(np.zeros(len(y)), y, delay, time=np.arange(len(y)) * 60.0)
    issued, alarms = [], []
    for t in range(len(y)):
        issued.append(single.predict(0.0, time=t * 60.0))
        if t >= delay and not np.isnan(y[t - delay]):
            alarms.append(single.update(issued[t - delay], y[t - delay]))
    np.testing.assert_array_equal(lower[:, 1], [one.at(0.9).lower for one in issued])
    np.testing.assert_array_equal(upper[:, 0], [one.upper for one in issued])
    assert list(filter(None, alarms)) == list(single.alarms) == list(batch.alarms)
    assert len(batch.alarms) == 3


@pytest.mark.parametrize("on_drift", ["reweight", "reset"])
def test_resumed_run_equals_unbroken_one(on_drift):
    y = restless(1)
    whole, resumed = (Calibrator(0.9, "aci", on_drift=on_drift) for _ in range(2))
    expected = whole.run(np.zeros(len(y)), y, delay=5)
    bounds, alarms = [], []
    for part in np.array_split(y, 97):
        bounds.append(resumed.run(np.zeros(len(part)), part, delay=5))
        alarms += resumed.alarms
        resumed = Calibrator.from_bytes(resumed.to_bytes())
    np.testing.assert_array_equal(np.concatenate(bounds, axis=1), expected)
    assert alarms == list(whole.alarms) != []
    assert resumed.to_bytes() == whole.to_bytes()


def test_a_stored_monitor_is_never_trusted():
    y, rng = restless(2), np.random.default_rng(0)
    calibrator = Calibrator(0.9, "aci", on_drift="reweight")
    calibrator.run(np.zeros(500), y[:500])
    content = unseal(Calibrator.KIND, calibrator.to_bytes())
    state = content["core"]["state"]
    fields = [name for name in state if name.startswith("drift.")]
    assert len(fields) > 20
    for name in fields * 4:
        wild = rng.integers(-(2**63), 2**63 - 1, 300) >> rng.choice([0, 54])
        if name.endswith(".block"):
            size = int(rng.integers(300))
            damage = {"size": np.array([size]), "words": wild[:size].view(float)}
        else:
            damage = wild[:1].view(state[name].dtype)
        content["core"]["state"] = state | {name: damage}
        restored = Calibrator.from_bytes(seal(Calibrator.KIND, content))
        lower, upper = restored.run(np.zeros(700), y[500:1200])
        assert not (lower > upper).any()
