"""The conformal DKW inequality (Gazin, Blanchard and Roquain 2023), and tests that rest on it.

Like `laws`, these need a frozen reference.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamconf.drift.checks import checked_scores, checked_share
from streamconf.drift.laws import Seed, conformal_ranks, missing_ranks
from streamconf.kernels.drift.dkw import bound_terms
from streamconf.validation import whole_number

_ITERATIONS = 8  # every iterate is a valid bound


class Verdict(NamedTuple):
    """`gap` is how far the p-values' distribution lies from its mean. True if rejected."""

    rejected: bool
    gap: float
    bound: float

    def __bool__(self) -> bool:
        return self.rejected


def dkw_bound(n: int, m: int, delta: float) -> float:
    """The gap that m p-values against n scores pass, in one direction, with chance <= `delta`.

    >>> round(dkw_bound(100, 100, 0.05), 6)
    0.213572
    """
    tau, c = bound_terms(whole_number("n", n), whole_number("m", m))
    surprise, bound = -math.log(checked_share("delta", delta)), 1.0
    for _ in range(_ITERATIONS):
        bound = min(1.0, math.sqrt((surprise + math.log1p(c * bound)) / (2 * tau)))
    return bound


def post_hoc_coverage(n: int, m: int, confidence_level: float, delta: float = 0.05) -> float:
    """A floor on the covered share of m labels. With chance 1 - `delta` it holds at all levels
    at once, so the level may be chosen after seeing the intervals.
    """
    return max(0.0, 1 - missing_ranks(n, confidence_level) / (n + 1) - dkw_bound(n, m, delta))


def exchangeability_test(
    reference: ArrayLike,
    scores: ArrayLike,
    delta: float = 0.05,
    *,
    one_sided: bool = False,
    seed: Seed = 0,
) -> Verdict:
    """Rejects exchangeable scores with chance at most `delta`.

    `one_sided` looks only for scores that have risen, and so for lost coverage.

    >>> exchangeability_test(range(100), range(40, 140)).rejected
    True
    """
    reference = checked_scores("reference", reference)
    ranks, n = conformal_ranks(reference, scores, seed), len(reference)
    shares = np.cumsum(np.bincount(ranks, minlength=n + 2)) / len(ranks)
    gaps = shares - np.arange(n + 2) / (n + 1)
    gap = float((gaps if one_sided else np.abs(gaps)).max())
    bound = dkw_bound(n, len(ranks), checked_share("delta", delta) / (1 if one_sided else 2))
    return Verdict(gap > bound, gap, bound)


class RepeatedDKW:
    """Tests batch after batch against one reference. After a rejection, take a fresh one.

    With `spend`, look j has the level delta / (j (j + 1)), so the chance of any false alarm, ever,
    is at most `delta`. Without it, each look has the level `delta`.
    """

    def __init__(
        self, reference: ArrayLike, delta: float = 0.05, *, spend: bool = True, seed: Seed = 0
    ) -> None:
        self.looks = 0
        self._reference = checked_scores("reference", reference)
        self._delta, self._spend = checked_share("delta", delta), spend
        self._rng = np.random.default_rng(seed)

    def look(self, scores: ArrayLike) -> Verdict:
        share = (self.looks + 1) * (self.looks + 2) if self._spend else 1
        verdict = exchangeability_test(self._reference, scores, self._delta / share, seed=self._rng)
        self.looks += 1
        return verdict
