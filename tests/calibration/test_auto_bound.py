"""Auto's bound on its misses (docs/auto.md), against streams that see each interval first."""

import collections
import math

import numpy as np
import pytest

from streamconf import Calibrator, Status

STEPS = 6000
LEAST, MOST = 1e-3, 1e3  # every residual that is not zero lies between these in size


def allowed(label):
    return 0.0 if label == 0 else math.copysign(min(max(abs(label), LEAST), MOST), label)


def outside(step, issued):
    """Just beyond whichever bound leaves room, which teaches the model as little as can be."""
    above = allowed(max(issued.upper * 1.000001, issued.upper + 1e-9))
    return above if above not in issued else issued.lower - abs(issued.lower) * 1e-6 - 1e-9


ADVERSARIES = {
    "just outside": outside,
    "just above": lambda step, issued: issued.upper + abs(issued.upper) * 1e-6 + 1e-9,
    "lull and strike": lambda step, issued: outside(step, issued) if step % 700 > 400 else 0.0,
    "far side": lambda step, issued: MOST if issued.upper < MOST else LEAST,
    "rising": lambda step, issued: LEAST * (MOST / LEAST) ** (step / STEPS),
    "sawtooth": lambda step, issued: LEAST * 1.1 ** (step % 150),
    "alternating": lambda step, issued: MOST if step // 60 % 2 else -LEAST,
    "constant": lambda step, issued: 1.0,
}


def excess_misses(calibrator, adversary, delay, steps=STEPS):
    """The excess after each label. Every interval after the warm-up must be finite."""
    waiting, misses = collections.deque(), []
    for step in range(steps):
        issued = calibrator.predict(0.0)
        warm = issued.status == Status.OK
        assert math.isfinite(issued.upper - issued.lower) == warm
        assert warm or step < 20 + delay
        waiting.append((issued, allowed(adversary(step, issued)) if warm else LEAST))
        if len(waiting) > delay:
            issued, label = waiting.popleft()
            calibrator.update(issued, label)
            misses.append(label not in issued)
    return np.cumsum(np.array(misses) - 0.1)


@pytest.mark.parametrize("delay", [0, 5, 50])
@pytest.mark.parametrize("adversary", ADVERSARIES)
@pytest.mark.parametrize(("score", "tails"), [("signed", 2), ("absolute", 1)])
def test_excess_misses_stay_within_the_bound(score, tails, adversary, delay):
    excess = excess_misses(Calibrator(score=score), ADVERSARIES[adversary], delay)
    assert excess.max() <= tails * (25 + (delay + 2) * (math.log2(MOST / LEAST) + 4))


@pytest.mark.parametrize("delay", [0, 5, 50])
def test_the_bound_holds_on_a_long_attack(delay):
    excess = excess_misses(Calibrator(), ADVERSARIES["lull and strike"], delay, 35_000)
    assert excess.max() <= 2 * (25 + (delay + 2) * (math.log2(MOST / LEAST) + 4))
    assert excess[-1] / len(excess) < 0.01


@pytest.mark.parametrize("sign", [1, -1])
def test_past_the_limit_each_miss_doubles_the_bound(sign):
    """The step on which the proof rests."""
    calibrator = Calibrator(side="upper" if sign > 0 else "lower")
    calibrator.run(np.zeros(500), np.random.default_rng(0).normal(size=500))
    label = 0.0
    for miss in range(80):
        issued = calibrator.predict(0.0)
        bound = issued.upper if sign > 0 else -issued.lower
        if 0.9 * miss > 25 + 12:  # the limit, and the most credit that the tail began with
            assert bound >= 2 * label
        label = bound + 1e-3 * abs(bound)
        calibrator.update(issued, sign * label)


@pytest.mark.parametrize("delay", [0, 24])
def test_labels_of_any_size_give_finite_ordered_bounds(delay):
    rng = np.random.default_rng(0)
    sizes = 10.0 ** np.repeat(rng.uniform(-300, 149, 400), rng.integers(1, 100, 400))
    y_pred, y = sizes * rng.normal(size=(2, len(sizes))) * (rng.random((2, len(sizes))) < 0.8)
    lower, upper = (bound[20 + delay :] for bound in Calibrator().run(y_pred, y, delay))
    assert np.isfinite(lower).all()
    assert np.isfinite(upper).all()
    assert (lower <= upper).all()
