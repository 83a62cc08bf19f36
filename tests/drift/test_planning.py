import numpy as np
import pytest
from scipy import stats

from streamconf import Calibrator, SettingError, drift


@pytest.mark.parametrize("per_mille", [500, 700, 900, 975])
@pytest.mark.parametrize(("tolerance", "certainty"), [(0.02, 0.95), (0.05, 0.9), (0.2, 0.99)])
def test_scores_needed_matches_a_scan(per_mille, tolerance, certainty):
    level, n = per_mille / 1000, np.arange(1, 6000)
    outside = (n + 1) * (1000 - per_mille) // 1000
    law = stats.beta(n + 1 - outside, outside)
    enough = law.cdf(level + tolerance) - law.cdf(level - tolerance) >= certainty
    assert drift.scores_needed(level, tolerance, certainty) == n[~enough].max(initial=0) + 1


@pytest.mark.statistical
@pytest.mark.parametrize("window", [99, 200])
def test_sliding_range_is_that_of_a_calibrator(window):
    y = np.random.default_rng(1).standard_cauchy(window + 1_000_000)
    lower, upper = Calibrator(0.9, "split", window=window).run(np.zeros(len(y)), y)
    covered = ((lower <= y) & (y <= upper))[window:].reshape(1000, 1000).sum(axis=1)
    expected = drift.coverage_range(window, 1000, 0.9, "sliding")
    assert np.quantile(covered, [0.025, 0.975]) / 1000 == pytest.approx(expected, abs=0.002)
    if window == 99:
        assert covered.var() == pytest.approx(18, abs=3.3)


def test_growing_range_is_binomial():
    expected = np.array(stats.binom.interval(0.95, 1000, 0.9)) / 1000
    assert drift.coverage_range(99, 1000, 0.9, "growing") == tuple(expected)


def test_limits_are_refused_quickly():
    with pytest.raises(SettingError, match="widen it"):
        drift.scores_needed(0.9, 1e-9)
    with pytest.raises(SettingError, match="simulated for up to"):
        drift.coverage_range(10**6, 1000, 0.9, "sliding")
