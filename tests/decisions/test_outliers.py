import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from river import anomaly, datasets, preprocessing
from scipy import stats

from streamconf import InputError, SettingError
from streamconf.decisions import EValueDetector, FrozenScorer, OutlierDetector, RatioScorer, e_bh
from tests.decisions.simulation import assert_at_most, assert_near, false_share_and_power

FDR = Fraction(1, 10)


def exact_p_values(reference, scores):
    return [Fraction(1 + int((reference >= s).sum()), len(reference) + 1) for s in scores]


def exact_bh(p_values):
    ranked = enumerate(sorted(p_values), 1)
    last = max((p for k, p in ranked if p <= FDR * k / len(p_values)), default=-1)
    return [p <= last for p in p_values]


def exact_lond(evidence, horizon, earned):
    flags = []
    for turn, p in enumerate(evidence):
        flags.append(p <= FDR / horizon * earned(sum(flags[turn - turn % horizon :])))
    return flags


def tied_case(seed):
    rng = np.random.default_rng(seed)
    size = rng.choice([0, 8, 9, 19, 99, 299])
    return rng.integers(0, 100, size), rng.integers(80, 105, rng.choice([1, 5, 10, 30]))


def shifted_batch(rng):
    truth = rng.permutation(np.arange(100) < 20)
    return rng.normal(size=999), rng.normal(size=100) + 3 * truth, truth


def test_batch_and_online_flags_are_exact_with_ties_and_on_the_boundary():
    outcomes = set()
    for seed in range(200):
        reference, scores = tied_case(seed)
        p_values, detector = (
            exact_p_values(reference, scores),
            OutlierDetector(reference, horizon=7),
        )
        flags, online = detector.flag_many(scores), detector.run(scores)
        assert flags.dtype == bool
        assert flags.tolist() == exact_bh(p_values)
        assert online.flag.tolist() == exact_lond(p_values, 7, lambda flags: max(flags, 1))
        assert online.p_value.tolist() == detector.p_values(scores).tolist()
        assert online.p_value.tolist() == list(map(float, p_values))
        outcomes |= set(flags)
    assert outcomes == {False, True}


def test_e_value_flags_are_exact():
    for seed in range(200):
        reference, scores = tied_case(seed)
        (strongest,) = exact_p_values(reference, [97])
        evidence = [strongest if score >= 97 else math.inf for score in scores]
        detector = EValueDetector(reference, cutoff=97, horizon=3)
        assert detector.flag_many(scores).tolist() == exact_bh(evidence)
        assert detector.run(scores).flag.tolist() == exact_lond(evidence, 3, lambda r: r + 1)


def test_batch_flags_agree_with_scipy():
    reference, scores, _ = shifted_batch(np.random.default_rng(0))
    detector = OutlierDetector(reference, fdr=0.1234)
    adjusted = stats.false_discovery_control(detector.p_values(scores))
    assert detector.flag_many(scores).tolist() == (adjusted <= 0.1234).tolist()


def test_weighted_values_follow_their_formulas():
    detector = EValueDetector([1, 2, 3, 4], cutoff=3, weights=[4, 3, 2, 1])
    assert detector.p_values([2, 5], weights=2) == pytest.approx([8 / 12, 2 / 12])
    assert detector.e_values([2, 3, 9], weights=[2, 2, 5]) == pytest.approx([0, 12 / 5, 15 / 8])


def test_one_at_a_time_equals_a_column():
    reference, scores, _ = shifted_batch(np.random.default_rng(1))
    single, column = OutlierDetector(reference), OutlierDetector(reference)
    verdicts, together = list(map(single.predict, scores)), column.run(scores)
    assert [verdict.flag for verdict in verdicts] == together.flag.tolist()
    assert single.counts == column.counts == (100, together.flag.sum(), 0)


def test_one_rule_for_the_whole_stream_goes_blind_and_says_so():
    detector = OutlierDetector(range(999), horizon=math.inf)
    assert [detector.predict(0).status for _ in range(11)] == ["ok"] * 9 + ["blind"] * 2
    assert not detector.predict(math.inf).flag
    assert detector.counts.blind == 3


def test_the_default_keeps_its_power_on_a_long_stream():
    rng = np.random.default_rng(2)
    truth = rng.random(200_000) < 0.02
    detector = OutlierDetector(rng.normal(size=1999))
    flags = detector.run(rng.normal(size=len(truth)) + 5 * truth).flag
    assert flags[-20_000:][truth[-20_000:]].mean() > 0.85
    assert detector.counts.blind == 0


def test_the_default_survives_a_stray_in_the_reference():
    assert OutlierDetector([*range(998), 1e9]).predict(5000).flag


def test_a_small_reference_is_blind_in_batches_too():
    detector = OutlierDetector(range(8))
    assert not detector.flag_many([100] * 5).any()
    assert detector.counts == (5, 0, 5)
    detector = OutlierDetector(range(99))
    assert detector.fewest_flags(100) == 10
    assert detector.flag_many([500] * 9 + [0] * 91).sum() == 0
    assert detector.flag_many([500] * 10 + [0] * 90).sum() == 10
    assert detector.flag_many([]).shape == (0,)


def test_uses_that_void_the_guarantee_are_refused():
    frozen, sliding = OutlierDetector(range(99)), EValueDetector(range(99), cutoff=95)
    with pytest.raises(InputError, match="frozen"):
        frozen.update(frozen.predict(1), "inlier")
    for option in ("window", "weights"):
        with pytest.raises(TypeError):
            OutlierDetector(range(99), **{option: 5})
    issued = sliding.predict(1)
    with pytest.raises(InputError, match="own flags"):
        sliding.update(issued, issued.flag)


def test_only_inliers_join_a_sliding_reference():
    detector = EValueDetector([1, 2, 3], cutoff=10, window=3)
    detector.update(detector.predict(50), "outlier")
    assert detector.p_values([40, 1]).tolist() == [0.25, 1]
    detector.update(detector.predict(50), "inlier")
    assert detector.p_values([40, 1.5]).tolist() == [0.5, 1]


@pytest.mark.parametrize("scores", [[1, math.nan], [[1, 2]], ["a"], None, 3.0])
def test_bad_scores_are_refused(scores):
    detector = OutlierDetector(range(99))
    for call in (OutlierDetector, detector.flag_many, detector.run):
        with pytest.raises(InputError, match="scores"):
            call(scores)
    assert detector.counts.seen == 0


@pytest.mark.statistical
def test_error_and_power_of_each_rule():
    rng, results = np.random.default_rng(3), []
    for _ in range(600):
        reference, scores, truth = shifted_batch(rng)
        by_p = OutlierDetector(reference, horizon=100)
        by_e = EValueDetector(reference, cutoff=2.5, horizon=100)
        flags = [by_p.flag_many(scores), by_e.flag_many(scores)]
        flags += [by_p.run(scores).flag, by_e.run(scores).flag]
        results.append([false_share_and_power(each, truth) for each in flags])
    bh, e_batch, lond, e_lond = np.transpose(results, (1, 2, 0))
    assert_near(bh[0], 0.08)
    assert bh[1].mean() > 0.8
    assert_near(e_batch[0], 0.03)
    assert_near(e_batch[1], 0.69)
    assert_at_most(lond[0], 0.1)
    assert_near(lond[1], 0.58)
    assert_at_most(e_lond[0], 0.1)
    assert_near(e_lond[1], 0.002, rounding=0.001)


@pytest.mark.statistical
def test_weights_keep_the_error_under_covariate_shift():
    rng, weighted, plain = np.random.default_rng(4), [], []
    for _ in range(200):
        old, new, truth = rng.normal(size=3000), rng.normal(1, 1, 100), np.arange(100) < 15
        reference, scores = old + rng.normal(size=3000), new + rng.normal(size=100) + 6 * truth
        detector = EValueDetector(reference, cutoff=5, weights=np.exp(old))
        weighted.append(false_share_and_power(detector.flag_many(scores, np.exp(new)), truth))
        plain.append(false_share_and_power(OutlierDetector(reference).flag_many(scores), truth))
    assert_at_most(np.array(weighted)[:, 0], 0.1)
    assert np.mean(weighted, axis=0)[1] > 0.7
    assert np.mean(plain, axis=0)[0] > 0.2


@pytest.mark.statistical
def test_a_sliding_reference_keeps_the_error_and_averaged_e_values_do_too():
    rng, results = np.random.default_rng(5), []
    detectors = [EValueDetector(rng.normal(size=999), cutoff=c, window=999) for c in (2.2, 2.6)]
    for _ in range(60):
        _, scores, truth = shifted_batch(rng)
        e_values = np.mean([detector.e_values(scores) for detector in detectors], axis=0)
        flags = detectors[0].flag_many(scores), e_bh(e_values)
        results.append([false_share_and_power(each, truth) for each in flags])
        for detector, score in itertools.product(detectors, scores[~truth]):
            detector.update(detector.predict(score), "inlier")
    assert (np.mean(results, axis=0)[:, 0] < 0.1).all()
    assert (np.mean(results, axis=0)[:, 1] > 0.5).all()


@pytest.mark.statistical
def test_labelled_outliers_add_power():
    """Outliers lie on one side, which a model of inliers alone cannot know."""
    rng, plain, sharpened = np.random.default_rng(6), [], []
    for _ in range(100):
        reference, events, truth = shifted_batch(rng)
        scorer = RatioScorer(np.abs(rng.normal(size=2000)), np.abs(rng.normal(size=200)))
        one_class = OutlierDetector(np.abs(reference)).flag_many(np.abs(events))
        ratios = [scorer.score_many(np.abs(x), np.abs(x - 3)) for x in (reference, events)]
        plain.append(false_share_and_power(one_class, truth))
        flags = OutlierDetector(ratios[0]).flag_many(ratios[1])
        sharpened.append(false_share_and_power(flags, truth))
    assert_at_most(np.array(sharpened)[:, 0], 0.1)
    assert np.mean(sharpened, axis=0)[1] > np.mean(plain, axis=0)[1] + 0.04
    assert RatioScorer.from_bytes(scorer.to_bytes()).score_one(abs(events[0]), 1.0) == (
        scorer.score_many([abs(events[0])], [1.0])
    )


def test_a_frozen_scorer_ignores_what_its_model_learns_later():
    model = anomaly.LODA(seed=0)
    for value in range(300):
        model.learn_one({"load": value % 10})
    scorer = FrozenScorer(model)
    before = scorer.score_one({"load": 50})
    for _ in range(300):
        model.learn_one({"load": 50})
    assert scorer.score_one({"load": 50}) == before != model.score_one({"load": 50})
    with pytest.raises(SettingError, match="score_one"):
        FrozenScorer(object())


@pytest.mark.statistical
def test_shuttle():
    events, labels = zip(*datasets.Shuttle().take(5000), strict=True)
    truth, model = np.array(labels, bool), preprocessing.StandardScaler() | anomaly.LODA(seed=0)
    for row in np.flatnonzero(~truth[:1000]):
        model.learn_one(events[row])
    scores, truth = FrozenScorer(model).score_many(events[1000:]), truth[1000:]
    rng, batches, online = np.random.default_rng(7), [], []
    for _ in range(100):
        inliers = rng.permutation(np.flatnonzero(~truth))
        detector = OutlierDetector(scores[inliers[:2000]])
        live = rng.permutation([*inliers[2000:2930], *rng.choice(np.flatnonzero(truth), 70)])
        batches.append(false_share_and_power(detector.flag_many(scores[live]), truth[live]))
        online.append(false_share_and_power(detector.run(scores[live]).flag, truth[live]))
    for results, least_power in ((batches, 0.9), (online, 0.6)):
        assert_at_most(np.array(results)[:, 0], 0.1)
        assert np.mean(results, axis=0)[1] > least_power


def test_a_verdict_is_true_only_if_flagged():
    detector = OutlierDetector(range(999))
    assert [bool(detector.predict(score)) for score in (500, 2000)] == [False, True]
