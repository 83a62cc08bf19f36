"""The window against brute force in exact arithmetic."""

import collections
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamconf import InputError
from streamconf.storage.score_window import ScoreWindow

SHAPES = {
    "noise": lambda random, n: random.normal(size=n),
    "rising": lambda random, n: np.arange(n, dtype=float),
    "falling": lambda random, n: -np.arange(n, dtype=float),
    "ties": lambda random, n: random.poisson(0.3, n).astype(float),
    "constant": lambda random, n: np.ones(n),
    "jumps": lambda random, n: random.normal(size=n) + 50 * (np.arange(n) // 400 % 3),
}
WEIGHTS = {
    "unit": lambda random, n: np.ones(n),
    "small whole": lambda random, n: random.integers(0, 4, n).astype(float),
    "late": lambda random, n: np.where(np.arange(n) < n // 2, 1.0, 2.0),
    "wild": lambda random, n: random.random(n) * np.where(random.random(n) < 0.002, 1e30, 1),
}


def upper(entries, level, own_weight):
    needed = Fraction(str(level)) * (sum(Fraction(w) for _, w in entries) + Fraction(own_weight))
    total = Fraction(0)
    for score, weight in sorted(entries):
        total += Fraction(weight)
        if total >= needed > 0:
            return score
    return math.inf


def check(window, entries, level, own_weight):
    assert list(zip(window.scores(), window.weights(), strict=True)) == list(entries)
    assert window.upper(level, own_weight) == upper(entries, level, own_weight)
    assert window.lower(level, own_weight) == -upper(
        [(-s, w) for s, w in entries], level, own_weight
    )
    scores, weights = np.array(entries).T
    probe, total = scores[len(scores) // 2], weights.sum() + own_weight
    for low, beyond in ((False, scores > probe), (True, scores < probe)):
        expected = weights[beyond].sum() + 0.25 * (weights[scores == probe].sum() + own_weight)
        assert window.p_value(probe, own_weight, 0.25, low=low) == pytest.approx(expected / total)


@pytest.mark.parametrize("weighing", WEIGHTS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("size", [65, 700])
def test_long_streams_split_and_repack_leaves(shape, weighing, size):
    random = np.random.default_rng(size)
    scores, weights = SHAPES[shape](random, 4000), WEIGHTS[weighing](random, 4000)
    window, entries = ScoreWindow(size), collections.deque(maxlen=size)
    for part in np.array_split(np.arange(4000), 14):
        window.extend(scores[part], weights[part])
        entries.extend(zip(scores[part].tolist(), weights[part].tolist(), strict=True))
        check(window, entries, round(random.uniform(0.02, 0.99), 2), 1.0)
    check(ScoreWindow.from_bytes(window.to_bytes()), entries, 0.9, 2.0)
    window.set_weights(weights[: len(entries)])
    check(window, list(zip(scores[-size:], weights[:size], strict=True)), 0.8, 1.0)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 3)), min_size=1, max_size=30),
    st.integers(1, 20),
    st.integers(1, 99),
    st.integers(1, 3),
)
def test_every_step_of_short_streams(stream, size, percent, own_weight):
    window, entries = ScoreWindow(size), collections.deque(maxlen=size)
    for entry in stream:
        window.add(*entry)
        entries.append(entry)
        if any(weight for _, weight in entries):
            check(window, entries, percent / 100, own_weight)
        else:
            assert window.upper(percent / 100, own_weight) == math.inf


@pytest.mark.parametrize("weight", [0.1, 1 / 3, 7e-9, 3e40])
def test_equal_weights_give_the_unweighted_ranks(weight):
    window = ScoreWindow(99)
    window.extend(np.tile(np.arange(1, 100), 30), weight)
    assert [window.upper(p / 100, weight) for p in range(1, 100)] == list(range(1, 100))


def test_the_worked_example_with_weights():
    window = ScoreWindow(10)
    window.extend([1, 2, 3, 4], [4, 3, 2, 1])
    assert [window.upper(level, 2) for level in (0.75, 0.8, 0.9)] == [3, 4, math.inf]
    assert window.effective_size() == pytest.approx(10 / 3)


@pytest.mark.parametrize(
    ("score", "weight"), [(math.nan, 1), (1, -1), (1, math.nan), (1, math.inf)]
)
def test_a_bad_entry_is_refused_with_all_its_batch(score, weight):
    window = ScoreWindow(5)
    with pytest.raises(InputError):
        window.extend([1, score], [1, weight])
    assert len(window) == 0
