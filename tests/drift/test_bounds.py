"""The DKW bound and its tests, against exact counts of lattice paths and simulation."""

import itertools
import math

import numpy as np
import pytest

from streamconf import SettingError, drift

# n, m, delta, the bound, and the exact chance of passing it
TABLE = [
    (5, 5, 0.01, 1.0, 0.0),
    (10, 10, 0.05, 0.6753752285, 0.001028),
    (100, 100, 0.05, 0.2135724005, 0.006688),
    (100, 100, 0.025, 0.2305527689, 0.003067),
    (500, 100, 0.01, 0.1905587181, 0.001891),
    (1000, 200, 0.05, 0.1137899661, 0.011514),
    (1000, 1000, 0.05, 0.0675375233, 0.008969),
    (10000, 500, 0.001, 0.0919528737, 0.000292),
]


def exact_tail(n, m, bound, two_sided=False):
    """Histograms are equally likely, so count those whose running sums stay within the bound."""
    ways = [1] + [0] * m
    for k in range(1, n + 2):
        gaps = np.arange(m + 1) / m - k / (n + 1)
        inside = (np.abs(gaps) if two_sided else gaps) <= bound
        ways = [w if ok else 0 for w, ok in zip(itertools.accumulate(ways), inside, strict=True)]
    return 1 - ways[m] / math.comb(n + m, m)


def near(share, chance, runs):
    return abs(share - chance) <= 4 * math.sqrt(chance * (1 - chance) / runs)


@pytest.mark.parametrize(("n", "m", "delta", "bound", "tail"), TABLE)
def test_reference_table(n, m, delta, bound, tail):
    assert drift.dkw_bound(n, m, delta) == pytest.approx(bound, abs=1e-9)
    assert exact_tail(n, m, drift.dkw_bound(n, m, delta)) == pytest.approx(tail, abs=1e-6)


@pytest.mark.statistical
def test_level_and_power_of_the_exchangeability_test():
    rng, runs = np.random.default_rng(0), 3000
    old, new = rng.normal(size=(2, runs, 100))
    calm = [drift.exchangeability_test(a, b) for a, b in zip(old, new, strict=True)]
    assert exact_tail(100, 100, calm[0].bound, True) == pytest.approx(0.006133, abs=1e-6)
    assert near(np.mean([verdict.rejected for verdict in calm]), 0.006133, runs)
    one_sample_bound = math.sqrt(math.log(2 / 0.05) / 200)
    assert near(np.mean([verdict.gap > one_sample_bound for verdict in calm]), 0.23, runs)
    shifted = [drift.exchangeability_test(old[i], new[i] + 0.7).rejected for i in range(1000)]
    assert near(np.mean(shifted), 0.93, 1000)
    binary = [drift.exchangeability_test(old[i] > 0, new[i] > 0, seed=i) for i in range(1000)]
    assert near(np.mean([verdict.rejected for verdict in binary]), 0.006133, 1000)


def test_one_sided_test_sees_only_lost_coverage():
    scores = np.arange(100)
    assert drift.exchangeability_test(scores, scores + 50, one_sided=True)
    assert not drift.exchangeability_test(scores, scores - 50, one_sided=True)
    assert drift.exchangeability_test(scores, scores - 50)


@pytest.mark.statistical
def test_post_hoc_bound_holds_for_the_worst_level():
    levels, ranks = np.arange(1, 100) / 100, drift.urn_ranks(99, 200, 2000, seed=0)
    floors = [drift.post_hoc_coverage(99, 200, level) for level in levels]
    covered = (ranks[:, :, None] > 100 - np.arange(1, 100)).mean(axis=1)
    assert 0 < (covered < floors).any(axis=1).mean() <= 0.05


@pytest.mark.statistical
@pytest.mark.parametrize(("spend", "chance"), [(True, 0.003), (False, 0.23)])
def test_repeated_looks(spend, chance):
    rng, runs, alarmed = np.random.default_rng(0), 150, 0
    for _ in range(runs):
        test = drift.RepeatedDKW(rng.random(100), spend=spend)
        alarmed += any(test.look(batch) for batch in rng.random((100, 100)))
    assert near(alarmed / runs, chance, runs)


@pytest.mark.parametrize("arguments", [(0, 5, 0.1), (5, -1, 0.1), (5, 5, 0), (5, 5, math.nan)])
def test_bad_arguments(arguments):
    with pytest.raises(SettingError):
        drift.dkw_bound(*arguments)
