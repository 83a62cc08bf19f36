"""The feedback methods against their worked examples, their bounds and their peers."""

import collections
import math

import numpy as np
import pytest

from benchmarks import peers
from streamconf import Calibrator, Status
from streamconf.methods import ACI, PID, SAOCP, SFOGD, QuantileTracker
from tests.calibration.feeding import thresholds

ALPHA = 0.1
NOTHING = np.zeros(0)

# The next score in [0, 1], knowing the threshold that it will meet.
ADVERSARIES = {
    "rising": lambda step, threshold: step / 1500,
    "alternating": lambda step, threshold: float(step // 60 % 2),
    "constant": lambda step, threshold: 0.5,
    "just above": lambda step, threshold: min(max(threshold, 0) + 1e-6, 1.0),
    "just below": lambda step, threshold: min(max(threshold - 1e-6, 0.0), 1.0),
}

# The most that |misses - alpha * labels| can be, given the gradients so far and the delay.
BOUNDS = {
    ACI(step=0.05): lambda labels, squares, delay: (1 - ALPHA) / 0.05 + delay + 1,
    QuantileTracker(score_bound=1): lambda labels, squares, delay: 1 / 0.1 + delay + 1,
    SFOGD(score_bound=1): lambda labels, squares, delay: (3**0.5 + 2 * delay + 2) * squares**0.5,
    **dict.fromkeys(
        [PID(), PID(score_bound=1, step=1e-6, gain=1e-6, forecast_rate=0.2, saturation=1.0)],
        lambda labels, squares, delay: (
            math.pi / 2 * (labels + 3) / math.log(labels + 3) + delay + 1
        ),
    ),
}


def alternating_ranges(seed):
    return np.random.default_rng(seed).random(6000) * np.repeat([1, 3] * 3, 1000)


@pytest.mark.parametrize("delay", [0, 5, 50])
@pytest.mark.parametrize("adversary", ADVERSARIES)
@pytest.mark.parametrize("method", BOUNDS, ids=lambda method: method.name)
def test_excess_misses_stay_within_the_bound(method, adversary, delay):
    calibrator, waiting = Calibrator(1 - ALPHA, method), collections.deque()
    labels = excess = squares = 0
    for step in range(1500):
        issued = calibrator.predict(0.0)
        threshold = 0.0 if issued.status == Status.EMPTY else issued.upper
        waiting.append((issued, ADVERSARIES[adversary](step, threshold)))
        if len(waiting) > delay:
            issued, score = waiting.popleft()
            calibrator.update(issued, score)
            if issued.status != Status.WARMING_UP:
                gradient = (score not in issued) - ALPHA
                labels, excess, squares = labels + 1, excess + gradient, squares + gradient**2
                assert abs(excess) <= BOUNDS[method](labels, squares, delay)
    assert labels >= 1500 - 2 * delay - 9


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        (SFOGD(score_bound=1), [0, 0.577350, 0.513593, 0.920587]),
        (SAOCP(score_bound=1), [0, 0.577350, 0.456527, 0.920587, 0.838578]),
    ],
)
def test_worked_examples(method, expected):
    result = thresholds(Calibrator(0.9, method), [0.5, 0.2, 0.9, 0.4, 0])
    assert result[: len(expected)] == pytest.approx(expected, abs=1e-6)


@pytest.mark.statistical
@pytest.mark.parametrize(("method", "misses"), [("dtaci", 0.10), (SAOCP(score_bound=3), 0.12)])
def test_miss_rates_when_the_range_alternates(method, misses):
    streams = map(alternating_ranges, range(8))
    rates = [np.mean(~(s <= thresholds(Calibrator(0.9, method, window=500), s))) for s in streams]
    assert np.mean(rates) == pytest.approx(misses, abs=0.007)


def split_threshold(window, rate):
    rank = len(window) + 1 - math.floor((len(window) + 1) * rate + 1e-9)
    return math.inf if rank > len(window) else sorted(window)[rank - 1] if rank > 0 else math.nan


def test_aci_follows_its_formula():
    scores, window, rate = alternating_ranges(0)[700:1700], collections.deque(maxlen=100), ALPHA
    for score, ours in zip(
        scores, thresholds(Calibrator(0.9, "aci", window=100), scores), strict=True
    ):
        assert ours == split_threshold(window, rate)
        rate -= 0.005 * ((score > ours) - ALPHA) * (len(window) >= 9)
        window.append(score)


def test_dtaci_follows_its_formula():
    scores, window = alternating_ranges(0)[700:1700], collections.deque(maxlen=100)
    steps, rates, shares = 0.001 * 2.0 ** np.arange(8), np.full(8, ALPHA), np.full(8, 1 / 8)
    learning_rate = math.sqrt(3 * (math.log(8000) + 1) / 500) / (ALPHA * (1 - ALPHA))
    ours = thresholds(Calibrator(0.9, "dtaci", window=100), scores)
    for step, score in enumerate(scores):
        assert ours[step] == split_threshold(window, shares @ rates)
        if step >= 9:
            p_value = (1 + sum(old >= score for old in window)) / (len(window) + 1)
            shares *= np.exp(
                -learning_rate * (ALPHA * (p_value - rates) - np.minimum(0, p_value - rates))
            )
            shares = 0.999 * shares / shares.sum() + 0.001 / 8
            rates = rates - steps * ((p_value <= rates) - ALPHA)
        window.append(score)


def test_pid_follows_its_formula():
    scores, tracker, excess = alternating_ranges(0)[700:1700], 0.0, 0.0
    for step, ours in enumerate(thresholds(Calibrator(0.9, PID(score_bound=3, gain=0.5)), scores)):
        assert ours == pytest.approx(
            tracker + 1.5 * math.tan(excess * math.log(step + 3) / (step + 3))
        )
        gradient = (scores[step] > ours) - ALPHA
        tracker, excess = tracker + 0.3 * gradient, excess + gradient


def test_sf_ogd_agrees_with_its_peer():
    scores = 1 + alternating_ranges(1)[700:1400]  # away from zero, where the peer clips
    step = peers.online_conformal("ogd.ScaleFreeOGD", NOTHING, NOTHING, max_scale=4)
    ours = thresholds(Calibrator(0.9, SFOGD(score_bound=4)), scores)
    np.testing.assert_allclose(ours, peers.follow(step, 0 * scores, scores)[1], rtol=1e-9)


def test_quantile_tracking_agrees_with_its_peer():
    scores = alternating_ranges(1)[700:1400]
    step = peers.conformalopt(NOTHING, NOTHING, {"lr": 0.2}, quantile_tracker="scalar")
    theirs = peers.follow(step, 0 * scores, scores + 1)[1] - 1  # the peer starts from 1
    ours = thresholds(Calibrator(0.9, QuantileTracker(score_bound=4, step=0.05)), scores)
    np.testing.assert_allclose(ours, theirs, atol=1e-9)


def test_saocp_agrees_with_its_peer_but_for_rounding_noise(monkeypatch):
    scores = 1 + alternating_ranges(1)[700:1400]
    step = peers.online_conformal("saocp.SAOCP", NOTHING, NOTHING, max_scale=4)
    clip = np.clip  # the peer lets a gain of 1e-17 pick the expert
    monkeypatch.setattr(np, "clip", lambda gain, *ends: clip(gain * (abs(gain) >= 1e-12), *ends))
    theirs = peers.follow(step, 0 * scores, scores)[1]
    np.testing.assert_allclose(
        thresholds(Calibrator(0.9, SAOCP(score_bound=4)), scores), theirs, rtol=1e-7
    )


def test_split_agrees_with_crepes():
    from crepes import ConformalRegressor

    errors = np.random.default_rng(0).normal(size=400)
    theirs = (
        ConformalRegressor()
        .fit(errors[:50])
        .predict_int_online(0 * errors[50:], errors[50:], confidence=0.875)
    )
    np.testing.assert_array_equal(thresholds(Calibrator(0.875, "split"), errors)[50:], theirs[:, 1])


@pytest.mark.parametrize("method", ["aci", "dtaci", "pid", "quantile_tracker", "sf_ogd", "saocp"])
@pytest.mark.parametrize("score", ["absolute", "signed"])
def test_every_method_holds_two_levels_on_keys_with_late_labels(method, score):
    y = np.random.default_rng(0).normal(3, 1, 12_000) * np.tile([1e-3, 1, 1e3], 4000)
    lower, upper = Calibrator([0.8, 0.95], method, score=score).run(
        0 * y, y, 9, key=[0, 1, 2] * 4000
    )
    covered = (lower <= y[:, None]) & (y[:, None] <= upper)
    assert covered.mean(axis=0) == pytest.approx(
        [0.8, 0.95], abs=0.06 if method == "saocp" else 0.02
    )
