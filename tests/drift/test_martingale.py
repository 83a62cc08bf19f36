"""The two facts behind the false-alarm rate: ranks are iid uniform, and every bet is fair."""

import collections
import itertools

import numba
import numpy as np
import pytest
from scipy import stats

from streamconf.drift import DriftMonitor
from streamconf.kernels import chance
from streamconf.kernels.drift import martingale


@numba.njit
def ranks_of(scores, limit, ties, evictions):
    bag, ranks = np.zeros(limit), np.empty(len(scores))
    for i in range(len(scores)):
        draws = ties[i], evictions[i]
        ranks[i] = martingale.smoothed_rank(bag, 0, min(i, limit), limit, scores[i], draws)
    return ranks


def p_values(scores, limit, rng):
    return 1 - ranks_of(np.asarray(scores, float), limit, *rng.random((2, len(scores))))


def test_every_bet_is_fair():
    assert (martingale.PAYOUTS > 0).all()
    assert (martingale.PAYOUTS.mean(axis=0) <= 1).all()
    assert martingale.PAYOUTS.mean(axis=0) == pytest.approx(1, abs=1e-5)


def test_all_rank_sequences_are_equally_likely():
    counts, halves = collections.Counter(), np.full(6, 0.5)
    evictions = [(np.array([0, 0, *e, 0]) + 0.5) / 3 for e in itertools.product(range(3), repeat=3)]
    for order in np.array(list(itertools.permutations(range(6))), float):
        counts.update(ranks_of(order, 2, halves, draws)[2:].tobytes() for draws in evictions)
    assert len(counts) == 81
    assert len(set(counts.values())) == 1


@pytest.mark.statistical
@pytest.mark.parametrize("limit", [99, 1099], ids=["random eviction", "growing"])
def test_miss_counts_are_binomial_even_with_ties(limit):
    rng = np.random.default_rng(0)
    runs = np.array([p_values(rng.poisson(2, 1099), limit, rng)[99:] for _ in range(1000)])
    assert (runs <= 0.1).sum(axis=1).var() == pytest.approx(90, abs=16)
    assert stats.kstest(runs[:100].ravel(), "uniform").pvalue > 0.001


def first_alarm(p, threshold, restart):
    """The power bet 0.5 / sqrt(p), with where the statistic last stood at or below 1."""
    value, change = 0.0, 0
    for t, payout in enumerate((0.5 / np.sqrt(p)).tolist()):
        change = t if value <= 1 else change
        if (value := restart(value) * payout) >= threshold:
            return t, change
    return len(p), change


def cusum(value):
    return max(value, 1)


@pytest.mark.statistical
def test_power_bets_on_the_bag_give_the_known_figures():
    rng = np.random.default_rng(0)
    calm = [p_values(rng.normal(size=12_000), 500, rng) for _ in range(300)]
    for restart, mean in ((cusum, 1260), (lambda value: value + 1, 203)):
        lengths = [first_alarm(p, 100, restart)[0] + 1 for p in calm]
        assert np.mean(lengths) == pytest.approx(mean, rel=4 / 300**0.5)
    step = np.repeat([0, 2], [600, 100])
    shifted = [p_values(rng.normal(step), 500, rng) for _ in range(300)]
    alarms, changes = np.array([first_alarm(p, 10_000, cusum) for p in shifted]).T
    assert np.median(alarms - 599) == pytest.approx(8, abs=1)
    assert np.median(np.abs(changes - 600)) <= 1


@pytest.mark.statistical
def test_a_plain_martingale_is_valid_on_the_bag_but_not_on_a_frozen_reference():
    rng, alarmed = np.random.default_rng(0), np.zeros(2)
    for _ in range(1000):
        scores, old = rng.random(3000), np.sort(rng.random(20))
        frozen = (20 - np.searchsorted(old, scores) + rng.random(3000)) / 21
        for kind, p in enumerate((p_values(scores, 20, rng), frozen)):
            alarmed[kind] += np.cumsum(np.log(0.5 / np.sqrt(p))).max() >= np.log(100)
    assert alarmed[0] / 1000 == pytest.approx(0.007, abs=0.011)
    assert alarmed[1] / 1000 == pytest.approx(0.09, abs=0.036)


@pytest.mark.parametrize("detector", ["cusum", "shiryaev_roberts"])
def test_evidence_matches_a_plain_implementation(detector):
    rng = np.random.default_rng(0)
    monitor, bag, wealth = DriftMonitor(10**15, seed=3, detector=detector), [], np.zeros(8)
    for t, score in enumerate(rng.normal(size=700).round(1)):
        with np.errstate(over="ignore"):
            tie, eviction = chance.uniform(3, 2 * t), chance.uniform(3, 2 * t + 1)
        rank = (sum(s < score for s in bag) + tie * (1 + bag.count(score))) / (len(bag) + 1)
        bag = [*sorted(bag), score]
        if len(bag) == 256:
            del bag[int(eviction * 256)]
        stake = np.maximum(wealth, 1) if detector == "cusum" else wealth + 1
        wealth = stake * martingale.PAYOUTS[int(rank * 256)]
        monitor.update(score)
        assert monitor.evidence == pytest.approx(wealth.mean())
