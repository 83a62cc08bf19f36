"""The law of conformal p-values, against enumeration and simulation from raw scores."""

import collections
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from streamconf import InputError, SettingError, drift


def enumerated(n, m):
    """The chance of each sequence of ranks, over all orders of n + m scores."""
    counts = collections.Counter(
        tuple(1 + sum(old > new for old in order[:n]) for new in order[n:])
        for order in itertools.permutations(range(n + m))
    )
    return {ranks: Fraction(count, math.factorial(n + m)) for ranks, count in counts.items()}


@pytest.mark.parametrize(("n", "m"), [(1, 1), (3, 3), (2, 4), (4, 2)])
def test_exact_laws_match_enumeration(n, m):
    law = enumerated(n, m)
    histograms = collections.Counter()
    for ranks, chance in law.items():
        assert drift.joint_probability(n, ranks) == chance
        histograms[tuple(sorted(ranks))] += chance
    assert set(histograms.values()) == {drift.histogram_probability(n, m)}
    for ranks, chance in law.items():
        assert drift.ordering_probability(ranks) == chance / histograms[tuple(sorted(ranks))]


def test_miss_count_and_covariance_match_enumeration():
    n, m, law = 4, 3, enumerated(4, 3)

    def mean(f):
        return float(sum(chance * f(ranks) for ranks, chance in law.items()))

    def share(ranks, top):
        return Fraction(sum(rank <= top for rank in ranks), m)

    for count in range(m + 1):
        exact = mean(lambda ranks, count=count: share(ranks, 2) * m == count)
        assert drift.miss_count_law(n, m, 0.6).pmf(count) == pytest.approx(exact)
    low, high = drift.expected_share(n, 0.2), drift.expected_share(n, 0.7)
    assert (low, high) == (mean(lambda r: share(r, 1)), mean(lambda r: share(r, 3)))
    covariance = mean(lambda r: share(r, 1) * share(r, 3)) - low * high
    assert drift.share_covariance(n, m, 0.7, 0.2) == pytest.approx(covariance)


def test_miss_count_and_coverage_at_99_scores():
    law = drift.miss_count_law(99, 1000, 0.9)
    assert law.stats() == pytest.approx((100, 980.198), abs=1e-3)
    coverages = np.sort(np.random.default_rng(0).random((4000, 99)))[:, 89]
    assert stats.kstest(coverages, drift.coverage_law(99, 0.9).cdf).pvalue > 0.01


def test_too_few_scores_never_miss():
    assert drift.miss_count_law(8, 1000, 0.9).pmf(0) == 1
    assert drift.coverage_law(8, 0.9).mean() == 1


def tied_ranks(n, m, runs, seed):
    rng = np.random.default_rng(seed)
    return [drift.conformal_ranks(s[:n], s[n:], rng) for s in rng.integers(2, size=(runs, n + m))]


@pytest.mark.statistical
@pytest.mark.parametrize("sampler", [drift.urn_ranks, drift.dirichlet_ranks, tied_ranks])
def test_samplers_follow_the_joint_law(sampler):
    runs, law = 8000, enumerated(3, 3)
    counts = collections.Counter(map(tuple, np.asarray(sampler(3, 3, runs, 0)).tolist()))
    expected = [runs * float(chance) for chance in law.values()]
    assert stats.chisquare([counts[ranks] for ranks in law], expected).pvalue > 0.001


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: drift.urn_ranks(0, 3), SettingError, "n must be"),
        (lambda: drift.joint_probability(3, [5]), SettingError, "a rank must be"),
        (lambda: drift.miss_count_law(99, 2.5, 0.9), SettingError, "m must be"),
        (lambda: drift.coverage_law(99, 90), SettingError, "did you mean 0.9"),
        (lambda: drift.expected_share(9, 1.5), SettingError, "between 0 and 1"),
        (lambda: drift.conformal_ranks([1, math.nan], [1]), InputError, "row 1 is NaN"),
        (lambda: drift.conformal_ranks([1], []), InputError, "scores must be"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (drift.coverage_range, (10**15, 1000, 0.9)),
        (drift.dirichlet_ranks, (10**10, 10)),
        (drift.urn_ranks, (10, 10**6, 10**6)),
        (drift.histogram_probability, (10**9, 10**9)),
    ],
)
def test_sizes_that_would_take_too_long_or_lose_digits_are_refused(function, arguments):
    with pytest.raises(SettingError, match="whole number"):
        function(*arguments)
