import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from sklearn.isotonic import IsotonicRegression

from streamconf import InputError
from streamconf.classification import Venn, VennAbers
from streamconf.kernels.isotonic import most_blocks


def refitted(scores, labels, score):
    fits = (IsotonicRegression().fit([*scores, score], [*labels, y]) for y in (0, 1))
    return [fit.predict([score])[0] for fit in fits]


@pytest.mark.parametrize("decimals", [1, 6])
def test_venn_abers_matches_isotonic_refits_on_a_sliding_window(decimals):
    random = np.random.default_rng(decimals)
    scores = random.normal(size=200).round(decimals)
    labels = (random.random(200) < 1 / (1 + np.exp(-2 * scores))).astype(int)
    predictor = VennAbers(window=40)
    for event, (score, y) in enumerate(zip(scores, labels, strict=True)):
        window = slice(max(event - 40, 0), event)
        expected = refitted(scores[window], labels[window], score)
        assert list(predictor.predict(score)) == pytest.approx(expected)
        predictor.update(score, y)
        predictor = pickle.loads(pickle.dumps(predictor)) if event == 100 else predictor


def test_venn_abers_has_room_for_the_most_blocks_that_labels_can_make():
    shares = sorted({Fraction(ones, count) for count in range(1, 25) for ones in range(count + 1)})
    events = [(float(s), n < s.numerator) for s in shares for n in range(s.denominator)]
    predictor = VennAbers(len(events))
    for score, y in events:
        predictor.update(score, y)
    assert len(shares) < most_blocks(len(events))
    assert list(predictor.predict(0.99)) == pytest.approx(
        refitted(*zip(*events, strict=True), 0.99)
    )


def test_the_probability_of_the_true_label_is_calibrated_over_a_bag():
    random = np.random.default_rng(0)
    scores, answers = random.random(60), {}
    labels = (random.random(60) < scores**2).astype(int)
    for held in range(60):
        predictor = VennAbers()
        for other in np.delete(np.arange(60), held):
            predictor.update(scores[other], labels[other])
        answers.setdefault(predictor.predict(scores[held])[labels[held]], []).append(labels[held])
    assert list(answers) == pytest.approx([np.mean(seen) for seen in answers.values()])


def test_venn_counts_within_a_cell_and_a_window():
    predictor = Venn(window=4)
    for cell, y in [("old", True), ("a", True), ("a", False), (("b", 1), True), ("a", True)]:
        predictor.update(cell, y)
    predictor = Venn.from_bytes(predictor.to_bytes())
    assert predictor.predict("a") == (0.5, 0.75)
    assert predictor.predict("a").merged == 0.6
    assert predictor.predict(("b", 1), False) == (0, 0.5)
    assert predictor.predict("old") == (0, 1)


@pytest.mark.parametrize(("score", "y"), [(math.nan, 1), ("1", 1), (0.5, 2), (0.5, None)])
def test_bad_input_changes_nothing(score, y):
    predictor = VennAbers(window=1)
    predictor.update(0.1, 1)
    with pytest.raises(InputError):
        predictor.update(score, y)
    assert predictor.predict(0.1) == (0.5, 1)
