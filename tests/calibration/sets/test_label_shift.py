import tracemalloc

import numpy as np
import pytest

from streamconf import InputError, SetCalibrator
from streamconf.classification import label_shift_weights
from tests.calibration.sets.streams import calibrated, coverage, one_by_one


def shifted(random, size, positives):
    """A classifier that was fitted when a tenth of the labels were positive."""
    labels = (random.random(size) < positives).astype(int)
    chance = 1 / (1 + 9 * np.exp(2 - 2 * random.normal(2 * labels)))
    return np.column_stack([1 - chance, chance]), labels


def test_sets_match_brute_force_weighted_p_values():
    probabilities, labels = calibrated(300, classes=3)
    weights = np.array([0.5, 1.0, 4.0])
    calibrator = SetCalibrator(0.75, label_shift={0: 0.5, 2: 4.0}, window=40)
    truth = 1 - probabilities[np.arange(300), labels]
    for event, issued in enumerate(one_by_one(calibrator, probabilities, labels)):
        scores, old = truth[:event][-40:], weights[labels[:event][-40:]]
        beyond = np.array([old[scores >= 1 - p].sum() for p in probabilities[event]])
        assert issued == set(np.flatnonzero((weights + beyond) / (weights + old.sum()) > 0.25))


@pytest.mark.statistical
def test_true_weights_restore_coverage():
    """The published setting: positives go from 0.1 to 0.5, and their scores are 2 higher."""
    random, covered = np.random.default_rng(0), {False: [], True: []}
    for _ in range(100):
        labels = (random.random(250) < np.repeat([0.1, 0.5], [200, 50])).astype(int)
        rows = np.repeat(0.5 - random.normal(2 * labels)[:, None] / 20, 2, axis=1)
        for weighted in covered:
            shift = {0: 0.5 / 0.9, 1: 0.5 / 0.1} if weighted else None
            calibrator = SetCalibrator(method="split", label_shift=shift)
            sets = one_by_one(calibrator, rows.tolist(), [*labels[:200], *[None] * 50])
            covered[weighted].append(coverage(sets[200:], labels[200:]))
    assert np.mean(covered[True]) == pytest.approx(0.91, abs=0.025)
    assert np.mean(covered[False]) == pytest.approx(0.68, abs=0.03)


@pytest.mark.statistical
def test_the_estimate_follows_a_shift_without_any_new_label():
    random = np.random.default_rng(1)
    before, (rows, labels) = shifted(random, 3000, 0.1), shifted(random, 3000, 0.5)
    covered = {}
    for shift in (None, "estimate"):
        calibrator = SetCalibrator(method="split", label_shift=shift, window=3000)
        calibrator.run(*before)
        covered[shift] = calibrator.run(rows, [None] * 3000)[np.arange(3000), labels][500:].mean()
    assert covered[None] < 0.7
    assert covered["estimate"] == pytest.approx(0.9, abs=0.03)
    assert calibrator.class_weights()[1] == pytest.approx(5, rel=0.3)


def test_the_estimate_solves_the_confusion_matrix_and_clips_at_zero():
    predicted, labels = "aaaaaabbab", "aaaaaaaabb"  # a is taken for b 25% of the time, and b 50%
    assert label_shift_weights(predicted, labels, "aaaaabbb") == pytest.approx(
        {"a": 0.625, "b": 2.5}
    )
    assert label_shift_weights(predicted, labels, "a")["b"] == 0


def test_a_singular_confusion_matrix_is_refused_and_leaves_the_weights_even():
    with pytest.raises(InputError, match="singular"):
        label_shift_weights("aaaa", "aabb", "aa")
    calibrator = SetCalibrator(label_shift="estimate")
    calibrator.run([[0.6, 0.4]] * 100, [0, 1] * 50)
    assert calibrator.class_weights() == {}


def test_many_keys_share_their_spare_room_and_keep_their_own_scores():
    (probabilities, labels), keys = calibrated(3000, classes=3), np.arange(3000) % 300
    settings = {"confidence_level": 0.5, "method": "split", "label_shift": {0: 0.5, 2: 4.0}}
    SetCalibrator(**settings).run(probabilities, labels)  # loads the kernels
    tracemalloc.start()
    together = SetCalibrator(**settings)
    members = together.run(probabilities[:1500], labels[:1500], key=keys[:1500])
    used, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert used < 300 * 10_000
    together = SetCalibrator.from_bytes(together.to_bytes())
    members = np.vstack(
        [members, together.run(probabilities[1500:], labels[1500:], key=keys[1500:])]
    )
    alone = SetCalibrator(**settings).run(probabilities[7::300], labels[7::300])
    np.testing.assert_array_equal(members[7::300], alone)
