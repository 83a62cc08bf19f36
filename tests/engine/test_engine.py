import math
import random

import numpy as np
import pytest
from kafka.partitioner.default import murmur2

from streamconf import Calibrator, SettingError, StateError
from streamconf.calibration import core
from streamconf.engine import signing
from streamconf.engine.config import parse_config
from streamconf.engine.events import identify, partitions_of, partitions_of_keys
from streamconf.engine.learner import LearnerError
from streamconf.engine.snapshots import restore, snapshot
from streamconf.engine.tally import Tally
from tests.engine.driving import answers_of, batch, engine_for, label, predict

SPLIT = '[calibration]\nmethod = "split"\nconfidence_level = 0.8\n'
LEARNER = SPLIT + '[learner]\nmodel = "linear"\n'


@pytest.fixture(autouse=True)
def state_key(monkeypatch):
    monkeypatch.setenv(signing.KEY_VARIABLE, "a secret for the tests")


def stream(count, keys="abcde", features=False):
    """Labels come up to 30 events late, and one in twenty never does."""
    draw, timed = random.Random(0), []
    for i in range(count):
        key, x = draw.choice(keys), draw.gauss(0, 1)
        given = {"y_pred": math.nan, "features": {"x": x, "k": key}} if features else {"y_pred": x}
        timed.append((i, predict(i, key=key, time=i, **given)))
        if draw.random() < 0.95:
            due = i + draw.uniform(-2, 30)
            timed.append((due, label(i, 3 * x + draw.gauss(0, 1), key, time=due)))
    return [event for _, event in sorted(timed, key=lambda pair: pair[0])]


def test_the_engine_issues_what_a_calibrator_would():
    events, calibrator, issued, uppers = stream(1500), Calibrator(), {}, []
    events = [e for e in events if not e["is_label"] or e["time"] > int(e["id"])]
    for event in events:
        if event["is_label"]:
            calibrator.update(issued[event["id"]], event["value"])
        else:
            issued[event["id"]] = calibrator.predict(event["value"], event["key"], event["time"])
            uppers.append(issued[event["id"]].upper)
    assert engine_for().process(batch(events)).answers.columns["upper_90"].tolist() == uppers


@pytest.mark.parametrize(
    "toml",
    [
        "[calibration]\npool = true\n[join]\nlabel_timeout = 15\nmax_finished = 50",
        LEARNER,
        SPLIT + '[learner]\nmodel = "forest"\nper_key = true\noptions = { n_models = 2 }',
    ],
)
def test_batches_and_snapshots_change_nothing(toml):
    events = stream(600, features="learner" in toml)
    whole, resumed, rows = engine_for(toml), engine_for(toml), []
    for start in range(0, len(events), 170):
        rows += answers_of(resumed, events[start : start + 170], batch_size=7)
        [resumed], _ = restore(snapshot([resumed]), parse_config(toml))
    assert rows == answers_of(whole, events)
    assert resumed.counters == whole.counters
    if "learner" not in toml:
        assert snapshot([resumed]) == snapshot([whole])


@pytest.mark.parametrize("toml", ["", LEARNER + "per_key = true"])
def test_keys_keep_their_state_when_the_partitions_change(toml):
    events = stream(900, keys="abcdefghi", features=bool(toml))

    def run(engines, events):
        homes = partitions_of_keys([event["key"] for event in events], len(engines))
        rows = {}
        for partition, engine in enumerate(engines):
            own = [event for event, home in zip(events, homes, strict=True) if home == partition]
            ids = [event["id"] for event in own if not event["is_label"]]
            rows |= zip(ids, answers_of(engine, own), strict=True)
        return rows

    two = [engine_for(toml), engine_for(toml)]
    rows = run(two, events[:1000])
    three, extra = restore(snapshot(two, extra="note"), parse_config(toml), partitions=3)
    assert extra == "note"
    assert rows | run(three, events[1000:]) == run([engine_for(toml)], events)


def test_taking_a_batch_key_by_key_changes_nothing(monkeypatch):
    events, results = stream(3000), []
    for cached_bytes in (0, math.inf):
        monkeypatch.setattr(core, "CACHED_BYTES", cached_bytes)
        engine = engine_for("[join]\nmax_pending = 12")
        results.append((answers_of(engine, events + events[-50:], 900), snapshot([engine])))
    assert results[0] == results[1]


def test_keys_are_routed_as_kafka_routes_them():
    keys = ["", "a", "ab", "abc", "store-7", "größe", "店舗 12", "x" * 100]
    expected = [(murmur2(key.encode()) & 0x7FFFFFFF) % 7 for key in keys]
    identity = identify(keys, np.arange(len(keys)), ["id"] * len(keys))
    assert partitions_of(identity, 7).tolist() == partitions_of_keys(keys, 7).tolist() == expected


def test_identities_tell_similar_ids_apart():
    ids = [*map(str, range(50_000)), "007", "", "\0", "\0\0", "é", "e\u0301"]
    codes = np.repeat([0, 1], len(ids))
    identity = identify(["7", "07"], codes, ids * 2)
    assert all(len(set(identity[:, half].tolist())) > 0.9999 * len(codes) for half in (0, 1))
    assert len(np.unique(identity, axis=0)) == len(codes)
    assert (identify(["7"], codes[:50_000], np.arange(50_000)) == identity[:50_000]).all()


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        (predict("x", math.inf, "new"), "y_pred must be a finite"),
        (predict("x", math.nan, "new"), "needs y_pred"),
        (predict("x", 1, "new", weight=-1), "weight must"),
        (predict("x", 1, "new", horizon=-1), "horizon must"),
        (predict("x", 1, "new", time=math.inf), "time must"),
        (predict("x", 1, "k" * 2000), "limit is 1,024"),
        (predict("x", math.nan, "new", features={"x": [1]}), "feature 'x'"),
        (predict("x", math.nan, "new", features={"x": math.nan}), "feature 'x'"),
        (label("0", math.nan), "y must be a finite"),
    ],
)
def test_a_refused_event_changes_nothing(event, reason):
    engine = engine_for(LEARNER)
    engine.process(batch([predict(0)]))
    before = snapshot([engine])
    assert reason in engine.process(batch([event])).refusals[0]
    assert snapshot([engine]) == before


def test_keys_past_the_limit_are_refused_in_order_of_arrival():
    results = engine_for(SPLIT + "max_keys = 2").process(
        batch([predict(1, key=k) for k in "cbacb"])
    )
    assert list(results.refusals) == [2]
    assert "max_keys" in results.refusals[2]


def test_the_learner_learns_and_is_judged_on_what_it_first_said():
    engine, tally = engine_for(LEARNER), Tally(1)
    results = engine.process(batch(stream(3000, features=True)))
    tally.add(results.outcomes)
    issued = set(results.answers.columns["y_pred"].tolist())
    assert issued.issuperset(results.outcomes.issued.columns["y_pred"].tolist())
    assert np.median(results.outcomes.verdicts.size) < 3.5  # 8.1 if it learnt nothing
    total = tally.overall[0]
    assert total["covered"] + total["above"] + total["below"] == total["judged"]
    assert total["judged"] == tally.by_series["judged"].sum() == len(results.outcomes)
    assert total["covered"] / total["judged"] == pytest.approx(0.8, abs=0.08)


class Fragile:
    def predict_one(self, x):
        return 1 / x["x"]

    def learn_one(self, x, y):
        assert y >= 0


@pytest.mark.parametrize(("x", "y", "culprit"), [(0, 1, 1), (1, -1, 2)])
def test_a_failing_learner_names_the_event(x, y, culprit):
    engine = engine_for(f'{SPLIT}[learner]\nmodel = "{__name__}:Fragile"')
    with pytest.raises(LearnerError) as caught:
        engine.process(batch([predict(0), predict(1, math.nan, features={"x": x}), label(1, y)]))
    assert caught.value.event == culprit


@pytest.mark.parametrize("trouble", ["other key", "no key", "other river"])
def test_a_learner_that_cannot_be_trusted_is_not_loaded(trouble, monkeypatch):
    engine = engine_for(LEARNER)
    engine.process(batch(stream(300, features=True)))
    data = snapshot([engine])
    monkeypatch.setattr(signing.pickle, "loads", lambda _: pytest.fail("it was unpickled"))
    if trouble == "other river":
        monkeypatch.setattr(signing.metadata, "version", lambda _: "9.9.9")
    else:
        monkeypatch.setenv(signing.KEY_VARIABLE, "" if trouble == "no key" else "x" * 20)
    with pytest.raises(StateError, match="--fresh-learner"):
        restore(data, parse_config(LEARNER))
    [kept], _ = restore(data, parse_config(LEARNER), fresh_learner=True)
    probe = [predict("probe", 0, "a")]
    assert kept.pending == engine.pending
    assert answers_of(kept, probe) == answers_of(engine, probe)


def test_a_config_that_does_not_fit_the_state_is_named():
    with pytest.raises(StateError, match="window was 1000 and is now 50"):
        restore(snapshot([engine_for(SPLIT)]), parse_config(SPLIT + "window = 50"))


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("[calibraton]", "did you mean 'calibration'"),
        ("window = 5", r"belongs at \[calibration\]"),
        ('[calibration]\nmethod = "acl"', "did you mean 'aci'"),
        ('[calibration]\nmethod = { name = "splt" }', "did you mean 'split'"),
        ('[calibration]\nmethod = { name = "aci", stp = 0.1 }', "did you mean 'step'"),
        ("[calibration]\nconfidence_level = 95", "did you mean 0.95"),
        ('[join]\nlabel_timeout = "soon"', "label_timeout must be"),
        ('[kafka]\nclient = "confluent"', "did you mean 'confluent-kafka'"),
        ('[learner]\nmodel = "liner"', "did you mean 'linear'"),
        ('[learner]\nmodel = "nowhere:model"', "cannot be made"),
        ('task = "regresion"', "did you mean 'regression'"),
        ("[join", "not valid TOML"),
    ],
)
def test_a_wrong_setting_gets_a_suggestion(toml, message):
    with pytest.raises(SettingError, match=message):
        engine_for(toml)
