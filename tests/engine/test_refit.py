import numpy as np
import pytest

from streamconf.calibration.keys import key_seed
from streamconf.engine.learner import LearnerError
from streamconf.engine.snapshots import restore, snapshot
from streamconf.errors import SettingError, StateError
from streamconf.learners.refit import ConformalRidge, LocalizedCalibrator
from tests.engine.driving import answers_of, batch, engine_for, label, predict
from tests.learners.refit.oracles import linear_stream


def config(task="refit", own="", calibration=""):
    return f"""
        task = "{task}"
        [calibration]
        confidence_level = [0.8, 0.6]
        window = 20
        {calibration}
        [{task}]
        features = ["u", "v"]
        {own}
    """


RANDOM = 'method = "randomly_localized"\nbandwidth = [2, 3]'
CONFIGS = [
    config(),
    config(own='method = "jackknife+"'),
    config(own='method = "multi_split_cauchy"'),
    config(own='model = "tests.learners.refit.test_learners:PlainRidge"'),
    config("localized", "bandwidth = 2"),
    config("localized", RANDOM),
]


def stream(size=150):
    """Three keys, whose labels come five predictions late."""
    (x, y), events = linear_stream(0, size, 2), []
    for t in range(size):
        features = {"v": float(x[t, 1]), "u": float(x[t, 0]), "other": "text"}
        events.append(predict(t, 2.0, f"key{t % 3}", features=features))
        if t >= 5:
            events.append(label(t - 5, y[t - 5], f"key{(t - 5) % 3}"))
    return events


@pytest.mark.parametrize("task", ["refit", "localized"])
def test_each_key_is_the_library_model(task):
    engine, events = engine_for(config(task, RANDOM if task == "localized" else "")), stream()
    results = engine.process(batch(events))
    models, issued, covered = {}, {}, []
    for event in events:
        key = event["key"]
        if key not in models and task == "refit":
            models[key] = ConformalRidge((0.8, 0.6), window=20)
        elif key not in models:
            settings = {"bandwidth": [2, 3], "window": 20, "seed": key_seed(key, 0)}
            models[key] = LocalizedCalibrator((0.8, 0.6), "randomly_localized", **settings)
        if event["is_label"]:
            models[key].update(issued[event["id"]], event["value"])
            covered.append(event["value"] in issued[event["id"]])
        else:
            x = [event["features"][name] for name in "uv"]
            issued[event["id"]] = models[key].predict(x, *([2.0] if task == "localized" else []))

    status, columns = results.answers
    assert list(columns) == ["y_pred", "lower_80", "upper_80", "lower_60", "upper_60"]
    expected = [[one.prediction, *np.ravel(one.bounds)] for one in issued.values()]
    np.testing.assert_array_equal(np.column_stack(list(columns.values())), expected)
    assert [engine.task.statuses[code] for code in status] == [i.status for i in issued.values()]
    assert results.outcomes.verdicts.covered[:, 0].tolist() == covered
    assert engine.task.gauges(np.arange(3))["effective_size"].tolist() == [20] * 3


@pytest.mark.parametrize("toml", CONFIGS)
def test_a_resumed_run_equals_an_unbroken_one(toml):
    events, unbroken, engine, answers = stream(), engine_for(toml), engine_for(toml), []
    for start in range(0, len(events), 37):
        (engine,), _ = restore(snapshot([engine]), engine.config)
        answers += answers_of(engine, events[start : start + 37], 5)
    assert answers == answers_of(unbroken, events)
    assert snapshot([engine]) == snapshot([unbroken])


def test_keys_move_to_other_partitions_with_their_pending_predictions():
    events, engine = stream(), engine_for(CONFIGS[-1])
    engine.process(batch(events[:150]))
    moved, _ = restore(snapshot([engine]), engine.config, 3)
    assert sum(bool(part.series) for part in moved) > 1
    for part in moved:
        keys = {series.key for series in part.series}
        if rest := [event for event in events[150:] if event["key"] in keys]:
            assert answers_of(part, rest) == answers_of(engine, rest)


def test_a_repeat_gets_the_first_answer_and_an_early_label_is_learnt():
    engine = engine_for(config())
    engine.process(batch(stream()))
    first, again = (predict("x", key="key0", features={"u": u, "v": 0}) for u in (1, 9))
    assert len(set(answers_of(engine, [first, again]))) == 1
    early = [label("y", 1.0, "new"), predict("y", key="new", features={"u": 1, "v": 0})]
    assert len(engine.process(batch(early)).outcomes) == 1
    assert engine.task.gauges(np.array([3]))["effective_size"] == [1]


@pytest.mark.parametrize("toml", [CONFIGS[0], CONFIGS[-1]])
def test_refused_events_leave_no_trace(toml):
    engine = engine_for(toml)
    engine.process(batch(stream(30)))
    before = snapshot([engine])
    bad = [{"u": 1.0}, {"u": 1.0, "v": "2"}, {"u": 1.0, "v": None}, {"u": 1.0, "v": np.inf}, None]
    events = [predict("x", key="new", features=features) for features in bad]
    refusals = engine.process(batch([*events, label(29, 1e200, "key2")])).refusals
    assert all("feature" in refusals[row] for row in range(5))
    assert refusals[5].startswith("y must be")
    assert snapshot([engine]) == before


def test_localized_intervals_around_a_river_learner():
    engine = engine_for(config("localized", 'bandwidth = 2\n[learner]\nmodel = "linear"'))
    events = [event if event["is_label"] else event | {"value": np.nan} for event in stream(600)]
    results = engine.process(batch(events))
    assert not results.refusals
    assert results.answers.columns["y_pred"].std() > 0.1
    assert 0.74 < results.outcomes.verdicts.covered[:, 0].mean() < 0.88


def test_a_model_that_fails_names_its_event():
    own = 'model = "sklearn.neighbors:KNeighborsRegressor"\noptions = {n_neighbors = 50}'
    events = stream()
    with pytest.raises(LearnerError, match="n_neighbors") as caught:
        engine_for(config(own=own)).process(batch(events))
    assert not events[caught.value.event]["is_label"]


def test_state_needs_the_same_settings():
    with pytest.raises(StateError, match="method was 'full' and is now 'jackknife\\+'"):
        restore(snapshot([engine_for(CONFIGS[0])]), engine_for(CONFIGS[1]).config)


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('task = "refit"', r"needs features under \[refit\]"),
        ('[refit]\nfeatures = ["u"]', 'needs task = "refit"'),
        ('task = "refit"\n[refit]\nfeatures = []', "each feature once"),
        (config(own='method = "cv"'), r"did you mean 'cv\+'"),
        (config(own="grid = [1, 2, 3]"), "grid needs a model"),
        (config(own='model = "no_such:thing"'), "cannot be made"),
        (config(calibration='method = "aci"'), "calibration.method does not apply"),
        (config("localized"), "bandwidth"),
        (config("localized", "bandwidth = [1, 2, 3]"), "one for each feature"),
    ],
)
def test_bad_configs(toml, message):
    with pytest.raises(SettingError, match=message):
        engine_for(toml)
