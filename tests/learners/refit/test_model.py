"""What holds for every model."""

import copy
import math
import pickle

import numpy as np
import pandas as pd
import pytest

from streamconf.errors import InputError, SettingError, StateError
from streamconf.learners.refit import ConformalRidge, IssuedInterval, LocalizedCalibrator
from streamconf.learners.refit.rules import METHODS
from streamconf.storage import tickets
from streamconf.storage.envelope import seal, unseal
from tests.learners.refit.oracles import linear_stream, taught

LEVELS = (0.8, 0.5, 0.9)
X, Y = linear_stream(0, 150)


@pytest.fixture(params=[*METHODS, "localized", "randomly_localized"])
def model(request):
    if "localized" in request.param:
        return LocalizedCalibrator(LEVELS, request.param, bandwidth=3, window=41, seed=5)
    return ConformalRidge(LEVELS, request.param, window=41, seed=5)


def predict(model, x):
    return model.predict(x, 2.0) if isinstance(model, LocalizedCalibrator) else model.predict(x)


def test_warms_up_then_nests(model):
    for t, (x, y) in enumerate(zip(X, Y, strict=True)):
        issued = predict(model, x)
        low, middle, high = map(issued.at, sorted(LEVELS))
        assert high.lower <= middle.lower <= low.lower <= low.upper <= middle.upper <= high.upper
        assert (issued.lower, issued.upper) == middle[:2]
        if t < 9:
            assert high == (-math.inf, math.inf, "warming_up")
            assert issued.status == "warming_up"
        model.update(issued, y)
    assert (issued.status, len(model)) == ("ok", 41)


def test_saving_between_late_labels_changes_no_bit(model, tmp_path):
    def run(model, reload):
        pending, bounds = [], []
        for t, x in enumerate(X):
            if reload and t % 13 < 2:
                model.save(tmp_path / "model")
                model = type(model).load(tmp_path / "model")
                pending = [(IssuedInterval.from_bytes(i.to_bytes()), y) for i, y in pending]
            pending.append((predict(model, x), Y[t]))
            bounds.append(pending[-1][0].bounds)
            while t % 5 == 4 and len(pending) > 2:
                model.update(*pending.pop())
        return bounds, model.to_bytes()

    assert run(copy.deepcopy(model), reload=True) == run(model, reload=False)


@pytest.mark.parametrize(
    "x",
    [
        [1, 2, math.nan],
        [1, 2, 1e200],
        [1, 2, np.float32("inf")],
        [1, 2, 10**400],
        [1, 2, "3"],
        [1, 2, None],
        [1, 2, 3j],
        [1, 2],
        [],
        {"a": 1, "b": 2},
        {"a": 1, "b": 2, "c": 3, "d": 4},
        {"a": 1, "b": 2, "d": 4},
        np.ones((3, 1)),
        [np.ones(1)] * 3,
        "abc",
        None,
        7,
    ],
)
def test_bad_features_change_nothing(x):
    model = taught(ConformalRidge(), [dict(zip("abc", row, strict=True)) for row in X], Y)
    before = model.to_bytes()
    for call in (lambda: model.predict(x), lambda: model.learn(x, 1.0)):
        with pytest.raises(InputError, match=r"^x"):
            call()
    assert model.to_bytes() == before


def test_a_refused_first_event_fixes_no_features():
    model = ConformalRidge()
    for x, y in [({"a": math.inf}, 1), ({"a": 1}, math.nan), ([0] * 257, 1), ({None: 1}, 1)]:
        with pytest.raises(InputError):
            model.learn(x, y)
    assert model.to_bytes() == ConformalRidge().to_bytes()


def test_features_in_any_form_agree():
    model = taught(ConformalRidge(), [dict(zip("abc", row, strict=True)) for row in X], Y)
    named = {"c": 3, "a": True, "b": np.float32(2)}
    forms = [named, pd.Series(named), (1, 2, 3), np.array([1, 2, 3], np.int8)]
    assert len({model.predict(x).bounds[0] for x in forms}) == 1


def test_changing_x_after_the_prediction_does_no_harm():
    model, plain = taught(ConformalRidge(), X, Y), taught(ConformalRidge(), X, Y)
    issued = model.predict(x := np.ones(3))
    x[:] = 50
    model.update(issued, 1.0)
    plain.learn(np.ones(3), 1.0)
    assert model.predict(x).bounds == plain.predict(x).bounds


def test_a_label_counts_once_and_a_bad_one_not_at_all(model):
    issued = predict(model, X[0])
    twin, before = pickle.loads(pickle.dumps(issued)), model.to_bytes()
    for y in (math.nan, math.inf, "1", None):
        with pytest.raises(InputError, match="y must be a finite number"):
            model.update(issued, y)
    assert model.to_bytes() == before
    model.update(issued, 1)
    for again in (issued, twin):
        with pytest.raises(InputError, match="has had its label"):
            model.update(again, 1)


def test_a_label_can_outlast_the_record_of_recent_ones(monkeypatch):
    monkeypatch.setattr(tickets, "JUDGED_BITS", 16)
    model = ConformalRidge()
    old, *rest = [model.predict(x) for x in X[:17]]
    for issued in [old, *rest]:
        model.update(issued, 0.0)
    with pytest.raises(InputError, match="has had its label"):
        model.update(old, 0.0)
    model.update(model.predict(X[0]), 0.0)
    assert len(model) == 18


def test_a_label_that_came_after_a_save_can_be_given_to_the_loaded_model():
    model = ConformalRidge()
    issued, saved = model.predict(X[0]), model.to_bytes()
    model.update(issued, 1.0)
    loaded = ConformalRidge.from_bytes(saved)
    loaded.update(issued, 1.0)
    assert loaded.to_bytes() == model.to_bytes()


def test_foreign_predictions_are_refused():
    model = ConformalRidge()
    model.predict(X[0])
    later = copy.deepcopy(model).predict(X[0])
    for issued in (None, later, ConformalRidge(0.8).predict(X[0]), ConformalRidge().predict([1])):
        with pytest.raises(InputError, match="must come from this model"):
            model.update(issued, 1.0)


def test_misshapen_state_is_refused(model):
    for x, y in zip(X[:20], Y, strict=False):
        model.update(predict(model, x), y)
    content = unseal(model.KIND, model.to_bytes())
    for part in ("points", "fits"):
        for name, array in content[part].items():
            if isinstance(array, np.ndarray) and array.size:
                damaged = content | {part: content[part] | {name: array[1:]}}
                with pytest.raises(StateError, match="damaged"):
                    model.from_bytes(seal(model.KIND, damaged))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ConformalRidge(method="jacknife+"), "did you mean 'jackknife\\+'"),
        (lambda: ConformalRidge(90), "did you mean 0.9"),
        (lambda: ConformalRidge(window=8), "at least 9"),
        (lambda: ConformalRidge(method="multi_split_vote", window=37), "at least 38"),
        (lambda: ConformalRidge(window=100_001), "window must"),
        (lambda: ConformalRidge(penalty=0), "penalty must"),
        (lambda: ConformalRidge(folds=1), "folds must"),
        (lambda: ConformalRidge(intercept="false"), "intercept must"),
        (lambda: LocalizedCalibrator(bandwidth=0), "bandwidth must"),
        (lambda: LocalizedCalibrator(bandwidth={"a": "wide"}), "bandwidth must"),
        (lambda: LocalizedCalibrator(bandwidth=1, smoothed=True), "smoothed is only"),
    ],
)
def test_bad_settings(make, message):
    with pytest.raises(SettingError, match=message):
        make()
