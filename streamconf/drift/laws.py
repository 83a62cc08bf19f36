"""The joint law of conformal p-values (Gazin, Blanchard and Roquain 2023).

All of it is about `m` scores ranked against one frozen reference of `n`, with all n + m
exchangeable and untied. It does not hold for a sliding window. A rank is (n + 1) times the
p-value: 1 for a score above the whole reference, and n + 1 for one below it.

scipy is imported where it is needed, because every calibrator imports this package.
"""

import collections
import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamconf.drift.checks import checked_scores
from streamconf.errors import SettingError
from streamconf.kernels.views import Ints
from streamconf.levels import checked_level, miss_rate
from streamconf.validation import is_number, whole_number

Seed = int | np.random.Generator | None

MAX_SCORES = 10**10  # past it, scipy's beta-binomial law loses its digits
_MOST_SAMPLED = 10**6  # each of n, m and runs
_MOST_DRAWS = 10**8
_MOST_EXACT = 10**5  # each of n and m, for a chance as a fraction


def conformal_ranks(reference: ArrayLike, scores: ArrayLike, seed: Seed = 0) -> Ints:
    """One more than the number of reference scores above each score. Ties are broken at random.

    >>> conformal_ranks([1, 2, 3], [9, 2.5, 0]).tolist()
    [1, 2, 4]
    """
    old, new = checked_scores("reference", reference), checked_scores("scores", scores)
    both = np.concatenate([old, new])
    falling = np.lexsort((np.random.default_rng(seed).random(len(both)), -both))
    ranks = np.empty(len(both), np.int64)
    ranks[falling] = 1 + np.cumsum(falling < len(old))
    return ranks[len(old) :]


def urn_ranks(n: int, m: int, runs: int = 1, seed: Seed = None) -> Ints:
    """Rows of ranks from a Pólya urn: draw one of 1..n+1, and put it back with a copy."""
    n, m, runs = _checked_sample(n, m, runs)
    ranks = 1 + np.random.default_rng(seed).integers(n + 1 + np.arange(m), size=(runs, m))
    for draw in range(m):
        copies = np.flatnonzero(ranks[:, draw] > n + 1)
        ranks[copies, draw] = ranks[copies, ranks[copies, draw] - (n + 2)]
    return ranks


def dirichlet_ranks(n: int, m: int, runs: int = 1, seed: Seed = None) -> Ints:
    """The urn's law, drawn independently from each row's own Dirichlet(1, ..., 1) chances."""
    n, m, runs = _checked_sample(n, m, runs)
    rng, flat = np.random.default_rng(seed), np.ones(n + 1)
    return 1 + np.array([rng.choice(n + 1, m, p=rng.dirichlet(flat)) for _ in range(runs)])


def histogram_probability(n: int, m: int) -> Fraction:
    """The chance of each histogram of m ranks: all are equally likely."""
    n, m = whole_number("n", n, 1, _MOST_EXACT), whole_number("m", m, 1, _MOST_EXACT)
    return Fraction(1, math.comb(n + m, m))


def ordering_probability(ranks: Iterable[int]) -> Fraction:
    """The chance of this order of ranks, given their histogram."""
    counts = collections.Counter(ranks)
    return Fraction(math.prod(map(math.factorial, counts.values())), math.factorial(counts.total()))


def joint_probability(n: int, ranks: Iterable[int]) -> Fraction:
    """The chance of this sequence of ranks.

    >>> joint_probability(3, [1, 1, 2])
    Fraction(1, 60)
    """
    ranks = [whole_number("a rank", rank, 1, whole_number("n", n) + 1) for rank in ranks]
    return histogram_probability(n, len(ranks)) * ordering_probability(ranks)


def missing_ranks(n: int, confidence_level: float) -> int:
    """How many of the n + 1 ranks lie outside the interval; with none, it is unbounded."""
    return math.floor((whole_number("n", n) + 1) * miss_rate(checked_level(confidence_level)))


def miss_count_law(n: int, m: int, confidence_level: float) -> Any:
    """The beta-binomial law of the misses among m labels (Marques 2023), from scipy.stats.

    >>> miss_count_law(99, 1000, 0.9).ppf([0.025, 0.975]).tolist()
    [47.0, 169.0]
    """
    from scipy import stats

    n, m = whole_number("n", n, 1, MAX_SCORES), whole_number("m", m)
    outside = missing_ranks(n, confidence_level)
    return stats.betabinom(m, outside, n + 1 - outside) if outside else stats.bernoulli(0)


def coverage_law(n: int, confidence_level: float) -> Any:
    """The beta law of the coverage that n iid scores give for ever after, from scipy.stats."""
    from scipy import stats

    outside = missing_ranks(n, confidence_level)
    return stats.beta(n + 1 - outside, outside) if outside else stats.bernoulli(1)


def expected_share(n: int, t: float) -> float:
    """The mean share of p-values that are at most `t`."""
    if not (is_number(t) and 0 <= t <= 1):
        raise SettingError(f"a p-value lies between 0 and 1; got {t!r}")
    return math.floor((whole_number("n", n) + 1) * (1 - miss_rate(t))) / (n + 1)


def share_covariance(n: int, m: int, s: float, t: float) -> float:
    """The covariance of the shares of m p-values that are at most `s` and at most `t`."""
    low, high = sorted((expected_share(n, s), expected_share(n, t)))
    return (n + whole_number("m", m) + 1) / (m * (n + 2)) * low * (1 - high)


def _checked_sample(n: int, m: int, runs: int) -> tuple[int, int, int]:
    n, m = whole_number("n", n, 1, _MOST_SAMPLED), whole_number("m", m, 1, _MOST_SAMPLED)
    return n, m, whole_number("runs", runs, 1, min(_MOST_SAMPLED, _MOST_DRAWS // (n + m)))
