import copy
import math
import os
import pickle
import random
import traceback

import numpy as np
import pytest
from scipy import special, stats

from streamconf import InputError
from streamconf.decisions import PrivateThreshold, private_quantile
from streamconf.decisions.private_quantile import draw_edge, penalties, raised_level
from tests.decisions.simulation import assert_near


@pytest.fixture
def seeded(monkeypatch):
    monkeypatch.setattr(private_quantile, "_random", random.Random(0))


def log_chances(counts, level, epsilon=1.0):
    return special.log_softmax(-penalties(counts, level, epsilon))


def test_the_worked_level():
    assert raised_level(2000, 100, 0.1, 1) == pytest.approx(0.9128642768, abs=1e-10)


def test_replacing_one_score_moves_no_log_chance_by_more_than_epsilon():
    rng, level, worst = np.random.default_rng(0), raised_level(300, 100, 0.1, 1), 0
    for concentration in np.repeat([0.01, 0.1, 1, 100], 500):
        counts = rng.multinomial(300, rng.dirichlet(np.full(100, concentration)))
        other = counts.copy()
        other[rng.choice(np.flatnonzero(counts))] -= 1
        other[rng.integers(100)] += 1
        worst = max(worst, np.abs(log_chances(counts, level) - log_chances(other, level)).max())
    assert 0.4 < worst <= 1


@pytest.mark.statistical
@pytest.mark.usefixtures("seeded")
def test_draws_follow_the_mechanism():
    scores = np.repeat(range(5), [2, 200, 25, 4, 3])
    level = raised_level(len(scores), 5, 0.2, 1)
    costs = [max((scores < b).sum() / level, (scores > b).sum() / (1 - level)) for b in range(5)]
    chances = special.softmax(-min(level, 1 - level) * np.array(costs) / 2)
    drawn = np.bincount([draw_edge(np.bincount(scores), 0.2, 1) for _ in range(3000)], minlength=5)
    assert np.count_nonzero(chances > 0.02) >= 3
    assert stats.chisquare(drawn, 3000 * chances).pvalue > 0.001


@pytest.mark.statistical
@pytest.mark.usefixtures("seeded")
def test_coverage_of_uniform_scores():
    rng, private, thresholds = np.random.default_rng(1), PrivateThreshold((0, 1)), []
    for _ in range(200):
        private.extend(rng.random(2000).tolist())
        thresholds.append(private.threshold)
    assert_near(thresholds, 0.923, rounding=0.0005)
    assert (private.releases, private.spent) == (200, 200)


def test_no_seed_makes_a_release_repeat():
    thresholds = set()
    for _ in range(20):
        random.seed(0)
        np.random.seed(0)
        private = PrivateThreshold((0, 1), edges=10_000)
        private.extend(np.linspace(0, 1, 2000).tolist())
        thresholds.add(private.threshold)
    assert len(thresholds) > 5


def test_a_window_too_small_for_the_noise_gives_the_top_edge():
    private = PrivateThreshold((0, 8), window=50)
    assert private.predict(0).status == "warming_up"
    private.extend([-5, 0.1] * 25)
    assert (private.predict(1).lower, private.predict(1).upper) == (-7, 9)


def test_nothing_shows_the_scores_of_an_unfinished_window():
    def visible(scores):
        private = PrivateThreshold((0, 1))
        private.extend(scores)
        shown = [getattr(private, name) for name in dir(private) if not name.startswith("_")]
        dumps = private.to_bytes(), pickle.dumps(private), repr(private), private.__getstate__()
        assert not hasattr(private, "__dict__")
        return [value for value in shown if not callable(value)], dumps, repr(private.predict(0))

    assert visible([0.1] * 1999) == visible([0.9] * 1000 + [77.0] * 999)


def test_a_released_window_is_forgotten():
    private = PrivateThreshold((0, 1))
    private.extend([0.995] * 2000 + np.linspace(0, 1, 2000).tolist())
    assert private.threshold < 1


@pytest.mark.parametrize("secret", ["salary 73519", [73519, 73519], math.nan])
def test_an_error_quotes_no_value_and_changes_nothing(secret):
    private = PrivateThreshold((0, 1))
    issued, beside = private.predict(0), 73519
    for call in (lambda: private.extend([beside, secret]), lambda: private.update(issued, secret)):
        with pytest.raises(InputError) as caught:
            call()
        assert "73519" not in "".join(traceback.format_exception(caught.value))
        assert caught.value.__context__ is None
    assert private.pending == 0
    private.update(issued, 0.5)
    with pytest.raises(InputError, match="already"):
        private.update(issued, 0.5)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda p: pickle.loads(pickle.dumps(p))]
)
def test_a_copy_cannot_release_the_same_scores_again(clone):
    private = PrivateThreshold((0, 1))
    private.extend([0.5] * 3999)
    issued, other = private.predict(0), clone(private)
    assert (other.threshold, other.spent, other.pending) == (private.threshold, 1, 0)
    other.predict(0)
    with pytest.raises(InputError, match="very object"):
        other.update(issued, 0.5)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_nor_can_a_forked_process():
    private = PrivateThreshold((0, 1))
    private.extend([0.5] * 1999)
    if (child := os.fork()) == 0:
        try:
            private.add(0.5)
        finally:
            os._exit(10 * private.releases + private.pending)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1


def test_the_budget_holds_across_save_and_load(tmp_path):
    private = PrivateThreshold((0, 1), epsilon=0.1, window=10, budget=0.3)
    for _ in range(5):
        private.extend([0.5] * 10)
        private.save(tmp_path / "state")
        private = PrivateThreshold.load(tmp_path / "state")
    private.add(0.5)
    assert (private.releases, private.spent, private.pending) == (3, 0.3, 0)
