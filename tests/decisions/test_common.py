"""What holds for every object that takes updates."""

import copy
import math
import pickle

import numpy as np
import pytest

from streamconf import InputError, SettingError, StateError, decisions
from streamconf.storage import tickets
from streamconf.storage.envelope import seal, unseal

# How to make it, and the arguments of predict and of update from a turn and two uniform draws.
CASES = {
    "e-values": (
        lambda **s: decisions.EValueDetector([], cutoff=0.97, horizon=3, **{"window": 40} | s),
        lambda turn, x: (x, 1 + turn % 2),
        lambda y: ("inlier" if y < 0.9 else "outlier",),
    ),
    "selector": (
        lambda **s: decisions.Selector(0.5, **{"window": 40} | s),
        lambda turn, x: (x,),
        lambda y: (y,),
    ),
    "selective": (
        lambda **s: decisions.SelectiveCalibrator({0: 0.2, 60: 0.4}, 0.7, **{"window": 40} | s),
        lambda turn, x: (x,),
        lambda y: (y,),
    ),
    "effects": (
        lambda **s: decisions.EffectCalibrator(0.7, sensitivity=1.2, **{"window": 40} | s),
        lambda turn, x: (x, 2 * x, 0.3 + x / 3),
        lambda y: (y, int(y * 1000) % 2),
    ),
    "survival": (
        lambda **s: decisions.SurvivalCalibrator(9, 0.7, **{"window": 40} | s),
        lambda turn, x: (x, turn, 0.5 + x / 2),
        lambda y: (10 * y, 50),
    ),
    "labels": (
        lambda **s: decisions.RiskController(decisions.MissedLabels(), **{"window": 40} | s),
        lambda turn, x: ([x, 1 - x],),
        lambda y: ([y < 0.5, y > 0.2],),
    ),
    "pixels": (
        lambda **s: decisions.RollingRiskController(decisions.UncoveredPixels(), step=0.02),
        lambda turn, x: ([[0, 0], [x, x], [1, 2]],),
        lambda y: ([y, 2 * y],),
    ),
    "custom": (
        lambda **s: decisions.RiskController(
            decisions.CustomLoss(range(5), bound=4), 2, "rcps", **{"window": 40} | s
        ),
        lambda turn, x: (),
        lambda y: (lambda margin: max(4 * y - margin, 0),),
    ),
}
every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def drive(case, turns, reload=False):
    """Labels come five turns late."""
    make, event, outcome = case
    subject, rng, waiting, shown = make(), np.random.default_rng(0), [], []
    for turn in range(turns):
        waiting.append(subject.predict(*event(turn, rng.random())))
        shown.append(repr(waiting[-1]))
        if len(waiting) > 5:
            subject.update(waiting.pop(rng.integers(6)), *outcome(rng.random()))
        if reload and turn % 37 == 0:
            subject = type(subject).from_bytes(subject.to_bytes())
            waiting = [subject.Issued.from_bytes(issued.to_bytes()) for issued in waiting]
    return subject, waiting, shown


@every_case
def test_saving_and_loading_changes_no_result(case):
    (straight, _, shown), (reloaded, _, again) = drive(case, 200), drive(case, 200, reload=True)
    assert shown == again
    assert straight.to_bytes() == reloaded.to_bytes() == copy.deepcopy(straight).to_bytes()
    assert repr(straight) == repr(reloaded)


@every_case
def test_a_ticket_takes_one_update_and_only_where_it_came_from(case):
    subject, (issued, *_), _ = drive(case, 20)
    twin, outcome = pickle.loads(pickle.dumps(issued)), case[2](0.3)
    subject.update(issued, *outcome)
    for holder in (subject, copy.copy(subject)):
        with pytest.raises(InputError, match="already"):
            holder.update(twin, *outcome)
    for stranger in (None, decisions.Selector(123).predict(1)):
        with pytest.raises(InputError, match="must come from"):
            subject.update(stranger, *outcome)


@every_case
@pytest.mark.parametrize("bad", [math.nan, "high", [[1], [1, 2]], {}, 10**400])
def test_bad_input_changes_nothing(case, bad):
    subject, (issued, *_), _ = drive(case, 60)
    before, event, outcome = subject.to_bytes(), case[1](99, 0.5), case[2](0.3)
    for call, first, good in ((subject.predict, (), event), (subject.update, (issued,), outcome)):
        for place in range(len(good)):
            with pytest.raises(InputError):
                call(*first, *good[:place], bad, *good[place + 1 :])
    assert subject.to_bytes() == before
    subject.update(issued, *outcome)


@every_case
def test_state_stops_growing_and_old_tickets_still_count_once(case, monkeypatch):
    monkeypatch.setattr(tickets, "JUDGED_BITS", 8)
    (small, _, _), (large, waiting, _) = drive(case, 200), drive(case, 800)
    assert len(large.to_bytes()) < len(small.to_bytes()) + 200
    oldest = min(waiting, key=lambda issued: issued.number)
    large.update(oldest, *case[2](0.3))
    with pytest.raises(InputError, match="already"):
        large.update(oldest, *case[2](0.3))


@every_case
@pytest.mark.parametrize("part", ["settings", "issued", "open", "state"])
def test_state_of_the_wrong_shape_is_refused(case, part):
    subject = drive(case, 20)[0]
    content = unseal(subject.KIND, subject.to_bytes()) | {part: [math.nan]}
    with pytest.raises(StateError):
        type(subject).from_bytes(seal(subject.KIND, content))


@pytest.mark.parametrize("name", sorted(CASES.keys() - {"pixels"}))
def test_a_bad_window_is_refused(name):
    with pytest.raises(SettingError, match="window"):
        CASES[name][0](window=0)


def test_an_outlier_detector_is_saved_in_the_middle_of_a_horizon(tmp_path):
    rng = np.random.default_rng(0)
    detector, scores = decisions.OutlierDetector(rng.normal(size=999)), rng.normal(2, 1, 200)
    detector.run(scores[:70])
    detector.save(tmp_path / "state")
    loaded = decisions.OutlierDetector.load(tmp_path / "state")
    assert loaded.run(scores[70:]).flag.tolist() == detector.run(scores[70:]).flag.tolist()
    assert loaded.counts == detector.counts
