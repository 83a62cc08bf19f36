import math
import pickle

import numpy as np
import pandas as pd
import pytest

from streamconf import InputError, SetCalibrator, SettingError, StateError
from streamconf.classification import APS, RAPS, PredictionSet
from streamconf.methods import ACI
from tests.calibration.sets.streams import calibrated, coverage, one_by_one

KINDS = {
    "default": {},
    "aps": {"score": "aps", "method": "split"},
    "raps": {"score": RAPS(0.1, 1), "method": "aci"},
    "by class": {"class_conditional": True, "score": "aps"},
    "label shift": {"label_shift": "estimate"},
}
each_kind = pytest.mark.parametrize("settings", KINDS.values(), ids=KINDS)


def scores_of(score, probabilities):
    issued = SetCalibrator(method="split", score=score).predict(probabilities)
    return [issued.score(place) for place in range(len(probabilities))]


def test_the_scores_are_as_published():
    probabilities = [0.3, 0.5, 0.2]
    assert scores_of("lac", probabilities) == pytest.approx([0.7, 0.5, 0.8])
    assert scores_of(APS(randomized=False), probabilities) == pytest.approx([0.8, 0.5, 1])
    assert scores_of(RAPS(0.1, 1, False), probabilities) == pytest.approx([0.9, 0.5, 1.2])


def test_aps_ranks_many_classes_and_breaks_ties_by_their_order():
    counts = np.random.default_rng(0).integers(1, 30, 500)
    probabilities = counts / counts.sum()
    order = np.argsort(-probabilities, kind="stable")
    scores = np.array(scores_of(APS(randomized=False), probabilities))
    assert scores[order] == pytest.approx(probabilities[order].cumsum())


def test_aps_draws_one_uniform_share_for_each_event():
    calibrator = SetCalibrator(method="split", score="aps")
    sets = [calibrator.predict([0.75, 0.25]) for _ in range(2000)]
    shares = np.array([issued.score(0) / 0.75 for issued in sets])
    assert [(issued.score(1) - 0.75) / 0.25 for issued in sets] == pytest.approx(shares)
    assert np.abs(np.sort(shares) - np.linspace(0, 1, 2000)).max() < 0.04


@pytest.mark.parametrize("by_class", [False, True])
def test_sets_match_brute_force_p_values_at_ties(by_class):
    probabilities, labels = calibrated(400, classes=3)
    probabilities = probabilities.round(1)
    calibrator = SetCalibrator(0.8, "split", window=29, class_conditional=by_class)
    truth = 1 - probabilities[np.arange(400), labels]
    for event, issued in enumerate(one_by_one(calibrator, probabilities, labels)):
        expected = set()
        for candidate, score in enumerate(1 - probabilities[event]):
            window = truth[:event][labels[:event] == candidate if by_class else ...][-29:]
            if 5 * (1 + np.sum(window >= score)) > len(window) + 1:
                expected.add(candidate)
        assert issued == expected


@each_kind
@pytest.mark.parametrize("delay", [0, 7])
def test_run_gives_the_sets_of_the_loop_across_batches_and_saves(settings, delay):
    probabilities, labels = calibrated(600)
    labels = [None if event % 11 == 0 else label for event, label in enumerate(labels.tolist())]
    keys = ["a", ("b", 2), "a"] * 200
    levels = (0.9, 0.6)
    sets = one_by_one(SetCalibrator(levels, **settings), probabilities, labels, delay, keys)
    expected = [[[c in issued.at(level) for level in levels] for c in range(4)] for issued in sets]

    calibrator, parts = SetCalibrator(levels, **settings), []
    for rows in slice(0, 3), slice(3, 250), slice(250, 250), slice(250, None):
        parts.append(calibrator.run(probabilities[rows], labels[rows], delay, key=keys[rows]))
        calibrator = SetCalibrator.from_bytes(calibrator.to_bytes())
    members = np.concatenate(parts)
    assert members.tolist() == expected
    assert (members[:, :, 1] <= members[:, :, 0]).all()
    assert 0.2 < members[:, :, 1].mean() < members[:, :, 0].mean() < 0.9


@each_kind
def test_flush_reveals_the_held_labels(settings):
    probabilities, labels = calibrated(100)
    calibrator = SetCalibrator(0.8, **settings)
    assert calibrator.run(probabilities, labels, delay=500).all()
    calibrator.flush()
    assert not calibrator.run(probabilities[:20], [None] * 20).all()


@each_kind
def test_a_stored_set_takes_one_label_after_a_reload(settings):
    calibrator = SetCalibrator([0.8, 0.5], **settings)
    one_by_one(calibrator, *calibrated(100))
    issued = calibrator.predict([0.7, 0.2, 0.1, 0.0])
    copy, reloaded = pickle.loads(pickle.dumps((issued, calibrator)))
    assert (list(copy), list(copy.at(0.5))) == (list(issued), list(issued.at(0.5)))
    reloaded.update(copy, 1)
    calibrator.update(issued, 1)
    assert reloaded.to_bytes() == calibrator.to_bytes()
    with pytest.raises(InputError, match="had its label"):
        reloaded.update(PredictionSet.from_bytes(copy.to_bytes()), 2)
    with pytest.raises(StateError):
        PredictionSet.from_bytes(calibrator.to_bytes())


@pytest.mark.parametrize("by_class", [False, True])
def test_aci_answers_for_the_sets_as_issued(by_class):
    """The model swings between right and wrong, with labels 30 events late."""
    probabilities, labels = calibrated(4000, classes=2)
    wrong = np.arange(4000) // 400 % 2 == 1
    probabilities[wrong] = probabilities[wrong, ::-1]
    calibrator = SetCalibrator(0.8, ACI(step=0.05), class_conditional=by_class)
    members = calibrator.run(probabilities, labels, delay=30)
    for rows in (labels == 0, labels == 1) if by_class else (labels >= 0,):
        misses = ~members[rows, labels[rows]]
        assert abs(misses.sum() - 0.2 * len(misses)) <= 0.8 / 0.05 + 31


def test_a_warming_set_holds_every_class_and_says_so():
    issued = SetCalibrator().predict({"a": 0.2, "b": 0.8})
    assert (list(issued), len(issued), issued.likeliest) == (["b", "a"], 2, "b")
    assert "never seen" in issued
    assert repr(issued) == "PredictionSet({'b', 'a', ...}, status='warming_up')"


def test_a_set_can_be_empty():
    calibrator = SetCalibrator(0.8, "split")
    one_by_one(calibrator, [[0.9, 0.1]] * 20, [0] * 20)
    issued = calibrator.predict([0.5, 0.5])
    assert (len(issued), issued.status, issued.is_open) == (0, "empty", False)


@pytest.mark.parametrize("score", ["lac", "aps", "raps"])
def test_coverage_survives_classes_that_the_model_has_never_seen(score):
    probabilities, labels = calibrated(4000)
    labels = [f"new {t}" if t > 1500 and t % 4 == 0 else y for t, y in enumerate(labels.tolist())]
    sets = one_by_one(SetCalibrator(score=score), probabilities, labels, delay=5)
    assert coverage(sets, labels) > 0.89
    assert coverage(sets[2000:], labels[2000:]) > 0.89


def test_a_new_class_is_covered_from_its_first_event_by_class_conditional_sets():
    probabilities, labels = calibrated(3000, classes=3)
    rows = [
        dict(zip("abc" if t >= 1000 else "ab", p, strict=False))
        for t, p in enumerate(probabilities)
    ]
    labels = ["abc"[y if t >= 990 else y % 2] for t, y in enumerate(labels)]
    sets = one_by_one(SetCalibrator(class_conditional=True), rows, labels, delay=20)
    covered = ["c" in issued for issued, y in zip(sets, labels, strict=True) if y == "c"]
    assert all(covered[:9])
    assert np.mean(covered) == pytest.approx(0.9, abs=0.03)


def test_a_change_in_the_model_raises_an_alarm():
    probabilities, labels = calibrated(2500)
    labels[2000:] = probabilities[2000:].argmin(axis=1)
    calibrator = SetCalibrator()
    calibrator.run(probabilities, labels)
    assert 2000 <= calibrator.alarms[0].serial < 2050
    assert calibrator.alarms[0].direction == "growing"


def test_columns_take_their_classes_from_a_frame_or_the_settings():
    probabilities, labels = calibrated(200, classes=3)
    names = np.array(["x", "y", "z"])
    expected = SetCalibrator().run(probabilities, labels)
    assert (SetCalibrator(classes=names).run(probabilities, names[labels]) == expected).all()
    frame = pd.DataFrame(probabilities, columns=names)[["z", "x", "y"]]
    members = SetCalibrator().run(frame, pd.Series(names[labels], dtype="category"))
    assert (members == expected[:, [2, 0, 1]]).all()


@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c, _: c.predict({"new": math.nan}), "from 0 to 1"),
        (lambda c, _: c.predict({"new": 1.5}), "from 0 to 1"),
        (lambda c, _: c.predict({"new": "high"}), "from 0 to 1"),
        (lambda c, _: c.predict({"a": "0.5", "b": 0.5}), "from 0 to 1"),
        (lambda c, _: c.predict({"a": 0.5, "b": -0.5}), "from 0 to 1"),
        (lambda c, _: c.predict({"a": 0.5, "b": None}), "from 0 to 1"),
        (lambda c, _: c.predict({"a": 0.5, "b": 0.5}, weight=-1), "weight"),
        (lambda c, _: c.predict({"a": 0.5, "b": 0.5}, key=["k"]), "key"),
        (lambda c, _: c.predict([[0.5, 0.5]]), "from 0 to 1"),
        (lambda c, _: c.run([["0.5"]], [0]), "not text"),
        (lambda c, _: c.run([[0.5]], np.array(0)), "a label for each"),
        (lambda c, _: c.predict(0.5), "dict by class"),
        (lambda c, _: c.predict({None: 0.5}), "a class must be"),
        (lambda c, _: c.predict({"new": 1.0}, weight=-1), "weight"),
        (lambda c, _: c.predict({"new": 1.0}, key=1.5), "key"),
        (lambda c, _: c.predict(dict.fromkeys("cde", 0.1)), "limit of 4 classes"),
        (lambda c, issued: c.update(issued, None), "a class must be"),
        (lambda c, issued: c.update(issued, 0.5), "a class must be"),
        (lambda c, issued: c.update(issued, ["a"]), "single value"),
        (lambda c, _: c.update({"a"}, "new"), "must come from"),
        (lambda c, _: c.update(SetCalibrator(0.5).predict({}), "new"), "must come from"),
        (lambda c, _: c.run([[0.5], [-1]], [0, 0]), "row 1"),
        (lambda c, _: c.run([[0.5]], [0, 0]), "a label for each"),
        (lambda c, _: c.run([[0.5]] * 2, [1, 2]), "limit of 4 classes"),
        (lambda c, _: c.run([[0.5]] * 2, [0, 0], weight=[1, -1]), "row 1: weight"),
    ],
)
def test_bad_input_changes_nothing(call, message, by_class):
    calibrator = SetCalibrator(max_classes=4, class_conditional=by_class)
    issued = calibrator.predict({"a": 0.5, "b": 0.5})
    before = calibrator.to_bytes()
    with pytest.raises(InputError, match=message):
        call(calibrator, issued)
    assert calibrator.to_bytes() == before


def test_the_key_limit_refuses_a_whole_class_conditional_prediction():
    calibrator = SetCalibrator(class_conditional=True, max_keys=5)
    calibrator.predict([0.5, 0.5], key="a")
    before = calibrator.to_bytes()
    with pytest.raises(InputError, match="max_keys"):
        calibrator.predict([0.5, 0.5], key="b")
    with pytest.raises(InputError, match="max_keys"):
        calibrator.run([[0.5, 0.5]], [0], key="b")
    assert calibrator.to_bytes() == before


def test_a_class_conditional_set_without_classes_is_open_at_every_level():
    calibrator = SetCalibrator((0.8, 0.5), "split", class_conditional=True)
    issued = PredictionSet.from_bytes(calibrator.predict({}).to_bytes())
    assert "new" in issued.at(0.5)
    calibrator.update(issued, "new")
    assert calibrator.classes == ("new",)


@each_kind
def test_many_keys_and_classes_get_room_as_they_need_it(settings):
    probabilities, labels = calibrated(600, classes=60)
    keys = [event % 30 for event in range(600)]
    sets = one_by_one(SetCalibrator(0.5, **settings), probabilities, labels, keys=keys)
    members = SetCalibrator(0.5, **settings).run(probabilities, labels, key=keys)
    assert [len(issued) for issued in sets] == members.sum(axis=1).tolist()


def test_run_gives_its_times_to_the_alarms_under_label_shift():
    probabilities, labels = calibrated(700)
    labels[500:] = probabilities[500:].argmin(axis=1)
    calibrator = SetCalibrator(label_shift={0: 2.0}, on_drift="report")
    calibrator.run(probabilities, labels, time=np.arange(700) * 60)
    assert calibrator.alarms[0].time == calibrator.alarms[0].serial * 60


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"score": "lacc"}, "did you mean 'lac'"),
        ({"classes": ["a", "a"]}, "once"),
        ({"class_conditional": "false"}, "true or false"),
        ({"label_shift": {"a": -1}}, "new share"),
        ({"label_shift": "estimate", "method": "aci"}, "split"),
        ({"label_shift": "estimate", "class_conditional": True}, "drop label_shift"),
        ({"class_conditional": True, "pool": True}, "pool"),
    ],
)
def test_bad_settings_are_explained(settings, message):
    with pytest.raises(SettingError, match=message):
        SetCalibrator(**settings)
