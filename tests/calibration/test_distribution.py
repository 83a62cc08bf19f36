import math

import numpy as np
import pytest
from scipy import stats

from streamconf import Calibrator, InputError, PredictiveDistribution, SettingError


def taught(errors, level=0.9, **settings):
    calibrator = Calibrator(level, "split", score="signed", **settings)
    for error in errors:
        calibrator.update(calibrator.predict(0.0), error)
    return calibrator


def distribution(calibrator, y_pred=0.0, **given):
    return PredictiveDistribution(calibrator, calibrator.predict(y_pred, **given))


def test_the_distribution_function_is_as_published():
    label = distribution(taught([1, 2, 3]))
    assert label.cdf(2.5, tie_share=0.5) == label.cdf(2.5) == 0.625
    assert (label.cdf(2, tie_share=0), label.cdf(2, tie_share=1)) == (0.25, 0.75)


def test_a_label_on_the_threshold_does_not_pass_it():
    assert distribution(taught([0] * 8 + [5])).probability_above(0) == pytest.approx(0.15)


def test_quantiles_are_order_statistics_on_the_given_scale():
    errors = np.random.default_rng(0).normal(size=99)
    label = distribution(taught(errors), 50.0, scale=3.0)
    quantiles = [label.quantile(rank / 100) for rank in range(1, 100)]
    assert quantiles == pytest.approx(50 + 3 * np.sort(errors))
    assert (label.quantile(0.009), label.quantile(0.991)) == (-math.inf, math.inf)


def test_quantiles_agree_with_the_interval():
    calibrator = taught(np.random.default_rng(1).normal(size=57), 0.8)
    issued = calibrator.predict(100.3)
    label = PredictiveDistribution(calibrator, issued)
    assert (label.quantile(0.1), label.quantile(0.9)) == (issued.lower, issued.upper)


def test_limits_hold_and_no_scores_give_no_number():
    label = distribution(taught([], limits=(0, 10)))
    assert (label.quantile(0.1), label.quantile(0.9)) == (0, 10)
    assert (label.probability_above(-1), label.probability_above(10)) == (1, 0)
    assert math.isnan(label.probability_above(5))


@pytest.mark.statistical
@pytest.mark.parametrize("method", ["split", "auto"])
def test_the_true_label_is_uniform_under_it(method):
    random = np.random.default_rng(2)
    calibrator, ranks = Calibrator(method=method, score="signed"), []
    for y, tie_share in zip(random.exponential(size=3000), random.random(3000), strict=True):
        issued = calibrator.predict(0.0)
        ranks.append(PredictiveDistribution(calibrator, issued).cdf(y, tie_share))
        calibrator.update(issued, y)
    assert stats.kstest(ranks, "uniform").statistic < 0.025


def test_it_refuses_what_would_mislead():
    calibrator = taught([1, 2, 3])
    label = PredictiveDistribution(calibrator, issued := calibrator.predict(0.0))
    with pytest.raises(InputError, match="y must be"):
        label.probability_above(math.nan)
    with pytest.raises(SettingError, match=r"did you mean 0\.95"):
        label.quantile(95)
    with pytest.raises(InputError, match="of its own"):
        PredictiveDistribution(calibrator, taught([], 0.5).predict(0.0)).cdf(1)
    calibrator.update(issued, 1.0)
    with pytest.raises(InputError, match="has not had its label"):
        label.cdf(1.0)
    with pytest.raises(SettingError, match="signed"):
        distribution(Calibrator(method="split"))
