import math
from fractions import Fraction

import numpy as np
import pytest

from streamconf import InputError
from streamconf.decisions import EffectCalibrator
from tests.decisions.simulation import assert_at_most, assert_near


def units(rng, size):
    """Propensity, treatment and both outcomes. Predictions are 0."""
    x = rng.normal(size=size)
    propensity = 1 / (1 + np.exp(x))
    outcomes = np.exp(np.outer([-0.5, 0.5], x)) * rng.normal(size=(2, size))
    return propensity, rng.random(size) < propensity, outcomes


def fitted(propensity, treated, y, **settings):
    calibrator, zeros = EffectCalibrator(**settings), np.zeros(len(y))
    calibrator.learn_many(zeros, zeros, propensity, y, treated)
    return calibrator


@pytest.mark.parametrize(("sensitivity", "threshold"), [(1, 7), (2, 9), (5, math.inf)])
def test_the_worked_sensitivity_example(sensitivity, threshold):
    calibrator = fitted(0.5, True, range(1, 10), confidence_level=0.7, sensitivity=sensitivity)
    issued = calibrator.predict(0, 0, 0.5)
    assert issued.treated.upper == threshold
    assert issued.untreated == issued.effect == (-math.inf, math.inf, "warming_up")


@pytest.mark.parametrize("seed", range(30))
def test_thresholds_match_the_definition_in_exact_arithmetic(seed):
    rng = np.random.default_rng(seed)
    size, gamma = rng.choice([10, 40, 300]), Fraction(rng.choice(["1", "1.5", "2"]))
    tenths, treated, y = (
        rng.integers(1, 10, size),
        rng.random(size) < 0.5,
        rng.integers(0, 50, size),
    )
    calibrator = EffectCalibrator(0.6, sensitivity=float(gamma), window=100)
    for row in range(size):
        calibrator.update(calibrator.predict(0, 0, tenths[row] / 10), y[row], treated[row])

    def threshold(arm, base, level):
        def odds(tenth):
            return Fraction(10 - int(tenth), int(tenth)) ** (1 if arm else -1)

        kept = sorted(list(zip(y[treated == arm], tenths[treated == arm], strict=True))[-100:])
        below, above = 0, sum(base + odds(t) * gamma for t in [3, *(t for _, t in kept)])
        for score, tenth in kept:
            below, above = below + base + odds(tenth) / gamma, above - base - odds(tenth) * gamma
            if below / (below + above) >= Fraction(level):
                return score
        return math.inf

    issued = calibrator.predict(0, 0, 0.3)
    assert issued.untreated.upper == threshold(0, 1, "0.6")
    assert issued.treated.upper == threshold(1, 1, "0.6")
    assert issued.effect.upper == threshold(0, 1, "0.8") + threshold(1, 1, "0.8")
    for arm, sign in ((False, -1), (True, 1)):
        reach = threshold(not arm, 0, "0.6")
        outcome, effect = calibrator.counterfactual(issued, 5, arm)
        assert outcome[:2] == (-reach, reach)
        assert effect[:2] == (5 * sign - reach, 5 * sign + reach)


@pytest.mark.statistical
def test_weights_cover_everyone_where_plain_split_does_not():
    rng, results, widths = np.random.default_rng(0), [], []
    for _ in range(200):
        propensity, treated, (y0, y1) = units(rng, 400)
        calibrator = fitted(propensity, treated, np.where(treated, y1, y0))
        plain = fitted(0.5, True, y1[treated]).predict(0, 0, 0.5).treated
        propensity, treated, (y0, y1) = units(rng, 30)
        hits = []
        for e, arm, without, under in zip(propensity, treated, y0, y1, strict=True):
            issued = calibrator.predict(0, 0, e)
            own = calibrator.counterfactual(issued, under if arm else without, arm).effect
            effect = under - without
            hits.append([under in issued.treated, without in issued.untreated, under in plain])
            hits[-1] += [effect in own, effect in issued.effect]
            widths.append(issued.treated.upper)
        results.append(np.mean(hits, axis=0))
    with_treatment, without_it, unweighted, own_effect, new_effect = np.transpose(results)
    assert_near(with_treatment, 0.9)
    assert_near(without_it, 0.9)
    assert_near(unweighted, 0.84)
    assert_near(own_effect, 0.905)
    assert new_effect.mean() > 0.9
    assert np.median(widths) < 2.3


@pytest.mark.statistical
def test_sensitivity_restores_coverage_under_hidden_confounding():
    rng, misses, widths = np.random.default_rng(1), {1: [], 3: []}, []
    for _ in range(60):
        y = rng.normal(size=1500)
        treated = rng.random(1500) < np.where(np.abs(y) > 1.15, 0.25, 7 / 12)  # a half on average
        new = np.abs(rng.normal(size=500))
        for sensitivity, missed in misses.items():
            upper = fitted(0.5, treated, y, sensitivity=sensitivity).predict(0, 0, 0.5).treated[1]
            missed.append(np.mean(new > upper))
        widths.append(upper)
    assert np.mean(misses[1]) > 0.17
    assert_at_most(misses[3], 0.1)
    assert np.mean(widths) < 2


@pytest.mark.parametrize("propensity", [0, 1, math.nan, "0.5"])
def test_a_unit_that_could_only_have_had_one_arm_is_refused(propensity):
    with pytest.raises(InputError, match="propensity"):
        EffectCalibrator().predict(0, 0, propensity)


def test_a_treatment_must_be_true_or_false():
    with pytest.raises(InputError, match="treated"):
        fitted(0.5, [1, 0.5], [1, 2])
