import collections
import math

import numpy as np
import pytest
from scipy import stats

from streamconf import InputError, SettingError
from streamconf.decisions import (
    CustomLoss,
    MissedLabels,
    MissedPixels,
    RiskController,
    RollingRiskController,
    UncoveredPixels,
)
from streamconf.decisions.risk_bounds import risk_p_value
from tests.decisions.simulation import assert_at_most

GRID = np.linspace(0, 1, 101)


def labelled(rng, *shape):
    probabilities = rng.beta(0.5, 1, shape)
    return probabilities, rng.random(shape) < probabilities


def missed_share(kept, truth):
    return (truth & ~kept).sum(axis=-1) / np.maximum(truth.sum(axis=-1), 1)


def band(rng, *shape):
    centre, below, above = rng.normal(size=shape), *rng.random((2, *shape))
    return (centre - below, centre, centre + above), centre + rng.normal(size=shape)


def test_the_worked_p_value():
    assert risk_p_value(200 * 0.05, 200, 0.1) == pytest.approx(0.0219399321, abs=1e-10)


@pytest.mark.parametrize("size", [0, 8, 9, 19, 99, 250])
def test_a_zero_one_loss_reproduces_split_rounded_up_to_the_grid(size):
    scores = np.random.default_rng(size).random(size)
    controller = RiskController(CustomLoss(GRID), risk=0.1)
    for score in scores:
        controller.update(controller.predict(), lambda margin, score=score: score > margin)
    rank = size + 1 - (size + 1) // 10
    split = np.sort(scores)[rank - 1] if rank <= size else 1
    assert controller.margin == GRID[split <= GRID][0]
    assert controller.predict().status == ("ok" if rank <= size else "warming_up")


@pytest.mark.parametrize(("method", "chance"), [("rcps", 0.1), ("ltt", 0.1 / 101)])
def test_tested_margins_match_the_definition(method, chance):
    probabilities, truth = labelled(np.random.default_rng(0), 400, 6)
    controller = RiskController(MissedLabels(GRID), 0.2, method, window=300)
    controller.learn_many(probabilities, truth)

    def p_value(margin):
        risk = missed_share(probabilities[100:] >= 1 - margin, truth[100:]).mean()
        low = min(risk, 0.2)
        hoeffding = math.exp(-300 * stats.entropy([low, 1 - low], [0.2, 0.8]))
        return min(hoeffding, math.e * stats.binom.cdf(math.ceil(300 * risk - 1e-9), 300, 0.2))

    assert 0 < controller.margin == min(m for m in GRID if p_value(m) <= chance) < 1


def test_batches_and_single_updates_slide_alike():
    probabilities, truth = labelled(np.random.default_rng(1), 1500, 4)
    single, batched = (RiskController(MissedLabels(), window=400) for _ in range(2))
    for start, stop in [(0, 50), (50, 50), (50, 420), (420, 1400), (1400, 1500)]:
        batched.learn_many(probabilities[start:stop], truth[start:stop])
        for row in range(start, stop):
            single.update(single.predict(probabilities[row]), truth[row])
        losses = [
            missed_share(probabilities >= 1 - m, truth)[:stop][-400:] for m in MissedLabels().grid
        ]
        safe = [(loss.sum() + 1) / (len(loss) + 1) <= 0.1 for loss in losses]
        assert single.margin == batched.margin == MissedLabels().grid[safe.index(True)]


@pytest.mark.statistical
def test_expected_and_likely_risk_of_label_sets():
    rng, risks, sizes = np.random.default_rng(2), collections.defaultdict(list), []
    new, new_truth = labelled(rng, 10_000, 5)
    true_risk = {m: missed_share(new >= 1 - m, new_truth).mean() for m in MissedLabels().grid}
    for _ in range(200):
        events = labelled(rng, 300, 5)
        for method in ("crc", "rcps", "ltt"):
            controller = RiskController(MissedLabels(), 0.1, method)
            controller.learn_many(*events)
            risks[method].append(true_risk[controller.margin])
        sizes.append(controller.predict(new).output.mean())
    assert_at_most(risks["crc"], 0.1)
    assert np.mean(risks["crc"]) > 0.09
    assert np.mean(np.greater(risks["crc"], 0.1)) > 0.2
    assert np.mean(np.greater(risks["rcps"], 0.1)) <= 0.1
    assert np.mean(risks["rcps"]) > np.mean(risks["ltt"]) > 0.02
    assert np.mean(sizes) < 0.8


@pytest.mark.statistical
def test_masks_and_pixel_intervals_of_changing_size():
    rng, missed, uncovered, kept = np.random.default_rng(3), [], [], []
    masks, intervals = RiskController(MissedPixels()), RiskController(UncoveredPixels())
    for _ in range(1500):
        shape = rng.integers(2, 9, 2)
        (probabilities, mask), (prediction, image) = labelled(rng, *shape), band(rng, *shape)
        segmented, bounded = masks.predict(probabilities), intervals.predict(prediction)
        lower, upper = bounded.output
        missed.append(missed_share(segmented.output.ravel(), mask.ravel()))
        uncovered.append(np.mean((image < lower) | (image > upper)))
        kept.append(segmented.output.mean())
        masks.update(segmented, mask)
        intervals.update(bounded, image)
    for losses in (missed, uncovered):
        assert_at_most(losses, 0.1)
        assert np.mean(losses) > 0.085
    assert np.mean(kept) < 0.6
    assert intervals.margin < 12


def test_pixels_without_width_are_covered_only_when_exact_or_unbounded():
    controller, flat = RiskController(UncoveredPixels()), np.zeros((3, 2))
    assert controller.predict(flat).output.tolist() == [[-math.inf] * 2, [math.inf] * 2]
    controller.learn_many([flat] * 20, [[0, 0]] * 20)
    assert controller.margin < 0.01
    controller.learn_many([flat] * 20, [[0, 1]] * 20)
    assert controller.margin == math.inf


@pytest.mark.statistical
def test_learn_then_test_takes_a_loss_that_is_not_monotone():
    rng, loss = np.random.default_rng(4), CustomLoss(GRID, bound=5, monotone=False)
    true_risk, chosen = np.minimum(np.abs(GRID - 0.5) + 0.02, 1), []
    for _ in range(60):
        controller = RiskController(loss, risk=1, method="ltt")
        assert math.isnan(controller.margin)
        controller.learn_many(None, 5.0 * (rng.random((500, 101)) < true_risk))
        chosen.append(controller.margin)
    assert np.mean(np.abs(np.array(chosen) - 0.5) + 0.02 > 0.2) <= 0.1
    assert max(chosen) < 0.45


def test_a_loss_that_breaks_an_assumption_is_refused():
    bumpy = CustomLoss([0, 1, 2], monotone=False)
    for make in (RiskController, RollingRiskController, lambda x: RiskController(x, 0.1, "rcps")):
        with pytest.raises(SettingError, match="ltt"):
            make(bumpy)
    controller = RiskController(CustomLoss([0, 1, 2]))
    issued = controller.predict()
    for losses in ([0, 1, 0], [1, 1, 0.5], [2, 1, 0], [1, 0], [math.nan, 0, 0], 0.5):
        with pytest.raises(InputError):
            controller.update(issued, losses)
    controller.update(issued, [1, 0.5, 0])
    for make in (lambda: MissedLabels((0, 0.5)), lambda: UncoveredPixels((1, 2))):
        with pytest.raises(SettingError, match="grid"):
            make()


def test_a_prediction_is_kept_as_it_was():
    controller, buffer = RollingRiskController(MissedLabels(), step=0.1), np.array([0.9])
    issued = controller.predict(buffer)
    buffer[0] = 0.0
    controller.update(issued, [True])
    assert controller.margin == 0.49


@pytest.mark.parametrize("delay", [0, 5, 50])
@pytest.mark.parametrize("stream", ["rising", "alternating", "constant", "adversarial"])
def test_rolling_risk_stays_within_its_bound_after_every_label(stream, delay):
    controller, waiting, excess = RollingRiskController(MissedLabels(), step=0.05), [], 0.0
    for turn in range(900):
        probability = {
            "rising": 1 - turn / 900,
            "alternating": turn // 100 % 2,
            "constant": 1.0,
            "adversarial": np.clip(0.999 - controller.margin, 0, 1),
        }[stream]
        waiting.append(controller.predict([probability]))
        if len(waiting) > delay:
            controller.update(issued := waiting.pop(0), [True])
            excess += (not issued.output[0]) - 0.1
            assert abs(excess) <= 1 / 0.05 + delay + 1
