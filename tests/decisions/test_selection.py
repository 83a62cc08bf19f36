import collections
import itertools
import math

import numpy as np
import pytest

from streamconf import Calibrator, SettingError
from streamconf.decisions import SelectiveCalibrator, Selector
from tests.decisions.simulation import assert_at_most, assert_near, false_share_and_power

RISING = {20 * step: 0.5 + 0.25 * step for step in range(15)}


def noisy_events(rng, size):
    """A priority, and a label whose error grows with it; the prediction is 0."""
    x = rng.normal(size=size)
    return x, x * rng.normal(size=size)


def test_a_p_value_counts_all_events_but_only_those_that_fell_short_outrank():
    selector = Selector(threshold=0)
    for y_pred, y in [(1, 0), (2, 5), (3, -1), (4, 5)]:
        selector.update(selector.predict(y_pred), y)
    assert [selector.predict(y_pred).p_value for y_pred in (0, 3, 3.5)] == [0.6, 0.4, 0.2]


@pytest.mark.statistical
def test_selection_error_and_power():
    rng, results, naive = np.random.default_rng(0), [], []
    for _ in range(1000):
        x = rng.normal(size=600)
        y, selector = x + rng.normal(size=600), Selector(threshold=0)
        selector.learn_many(x[:500], y[:500])
        results.append(false_share_and_power(selector.select_many(x[500:]), y[500:] > 0))
        naive.append(false_share_and_power(x[500:] > 0, y[500:] > 0)[0])
    assert_near(np.array(results)[:, 0], 0.099, rounding=0.001)
    assert np.mean(results, axis=0)[1] > 0.35
    assert np.mean(naive) > 0.2


@pytest.mark.statistical
def test_a_fixed_cutoff_covers_the_selected_where_plain_split_does_not():
    rng, misses, naive, widths = np.random.default_rng(1), [], [], []
    for _ in range(500):
        (x, y), (new_x, new_y) = noisy_events(rng, 500), noisy_events(rng, 100)
        calibrator = SelectiveCalibrator(cutoff=1)
        calibrator.learn_many(np.zeros(500), y, priority=x)
        issued, errors = calibrator.predict(0, priority=2), np.abs(new_y[new_x > 1])
        misses.append(np.mean(errors > issued.upper))
        naive.append(np.mean(errors > np.sort(np.abs(y))[450]))
        widths.append(issued.upper - issued.lower)
    assert_near(misses, 0.094, rounding=0.001)
    assert_near(naive, 0.28)
    assert np.mean(widths) < 6


@pytest.mark.statistical
@pytest.mark.parametrize(("history", "rate", "least_bounded"), [(0, 0.07, 0.6), (200, 0.09, 0.9)])
def test_a_rising_cutoff(history, rate, least_bounded):
    rng, misses, bounded = np.random.default_rng(2), [], []
    for _ in range(100):
        calibrator, (x, y) = SelectiveCalibrator(RISING, window=200), noisy_events(rng, history)
        calibrator.learn_many(np.zeros(history), y, priority=x)
        missed = []
        for priority, label in np.transpose(noisy_events(rng, 300)).tolist():
            issued = calibrator.predict(0.0, priority)
            if issued.selected:
                missed.append(label not in issued)
                bounded.append(issued.upper < math.inf)
            calibrator.update(issued, label)
        misses.append(np.mean(missed))
    assert_near(misses, rate)
    assert_at_most(misses, 0.1)
    assert np.mean(bounded) > least_bounded


def test_the_filter_is_the_one_defined_rule_by_rule_even_with_late_labels():
    rng = np.random.default_rng(3)
    schedule = {5 * step: rng.integers(-8, 8) / 10 for step in range(100)}
    calibrator = SelectiveCalibrator(schedule, 0.5, window=150)
    cutoffs, window, waiting, selections = [], collections.deque(maxlen=150), [], 0
    for turn in range(600):
        x, cutoff = round(rng.normal(), 1), schedule[selections // 5 * 5]
        cutoffs.append(cutoff)
        issued = calibrator.predict(0, x)
        assert issued.selected == (x > cutoff)
        if issued.selected:
            selections += 1
            rules = set(cutoffs[min((old for old, *_ in window), default=turn) :])
            kept = [s for _, old, s in window if all((old > c) == (x > c) for c in rules)]
            assert issued.upper == [*sorted(kept), math.inf][math.ceil((len(kept) + 1) / 2) - 1]
        waiting.append((issued, turn, x, rng.integers(1000)))
        if len(waiting) > 5:
            late, *event = waiting.pop(rng.integers(6))
            calibrator.update(late, event[2])
            window.append(event)


def test_coverage_holds_exactly_given_any_history_of_selections():
    """Over every order of six events. A filter by the present cutoff alone fails this."""
    events = [(1, 1), (1, 2), (3, 10), (3, 20), (3, 30), (-1, 0)]
    schedule = {0: 2, 2: 0}
    ours, loose = collections.defaultdict(list), collections.defaultdict(list)
    for order in itertools.permutations(events):
        calibrator, history = SelectiveCalibrator(schedule, 0.5), ()
        for x, y in order:
            issued = calibrator.predict(0, x)
            history += (issued.selected,)
            calibrator.update(issued, y)
        if issued.selected:
            cutoff = 0 if sum(history[:-1]) >= 2 else 2
            kept = sorted(old_y for old_x, old_y in order[:-1] if old_x > cutoff)
            ours[history].append(y not in issued)
            loose[history].append(y > [*kept, math.inf][math.ceil((len(kept) + 1) / 2) - 1])
    assert 0 < max(map(np.mean, ours.values())) <= 0.5
    assert max(map(np.mean, loose.values())) > 0.6


@pytest.mark.parametrize("cutoff", [lambda x: x > 1, {5: 1.0}, {0: math.nan}, {0: 1, -1: 2}])
def test_no_other_rule_can_be_given(cutoff):
    with pytest.raises(SettingError, match="cutoff"):
        SelectiveCalibrator(cutoff)


@pytest.mark.statistical
def test_aci_on_the_selected_serves_a_rule_that_looks_at_labels():
    calibrator, cutoff, issues = Calibrator(method="aci"), 0.0, []
    for x, y in np.transpose(noisy_events(np.random.default_rng(4), 20_000)).tolist():
        if x > cutoff:
            issued = calibrator.predict(0.0)
            issues.append((y not in issued, issued.upper))
            calibrator.update(issued, y)
        cutoff = 0.9 * cutoff + 0.1 * abs(y)
    missed, widths = np.transpose(issues)
    assert missed.mean() == pytest.approx(0.1, abs=0.01)
    assert np.median(widths) < 3
