"""The task "outliers", in the engine and through `streamconf replay`."""

import csv
import json
import math
import subprocess
import sys

import numpy as np
import pytest
from river import datasets

from streamconf import SettingError, StateError
from streamconf.decisions import OutlierDetector
from streamconf.engine.config import parse_config
from streamconf.engine.events import partitions_of_keys
from streamconf.engine.signing import KEY_VARIABLE
from streamconf.engine.snapshots import restore, snapshot
from tests.decisions.simulation import false_share_and_power
from tests.engine.driving import answers_of, batch, engine_for, label, predict

SCORES = 'task = "outliers"\n[outliers]\nreference_size = 200\ntrain_size = 300\n'
FEATURES = SCORES + '[learner]\nmodel = "distance"\n'


@pytest.fixture(autouse=True)
def state_key(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "a key for the tests alone")


def stream(size, with_features=False, seed=0):
    rng = np.random.default_rng(seed)
    keys, values = rng.choice(list("abd"), size), rng.normal(size=size)
    values[1000:] += 6 * (rng.random(size) < 0.1)[1000:]
    if with_features:
        rows = enumerate(zip(values.tolist(), keys.tolist(), strict=True))
        return [predict(i, math.nan, key, features={"x": x}) for i, (x, key) in rows]
    return list(map(predict, range(size), values, keys.tolist()))


def test_each_key_gets_the_verdicts_of_the_library():
    events, engine = stream(2000), engine_for(SCORES)
    results, flagged = engine.process(batch(events)), 0
    columns, statuses = (
        results.answers.columns,
        np.take(engine.task.statuses, results.answers.status),
    )
    for key in "abd":
        rows = np.flatnonzero([event["key"] == key for event in events])
        scores = columns["score"][rows]
        expected = OutlierDetector(scores[:200]).run(scores[200:])
        assert statuses[rows].tolist() == ["warming_up"] * 200 + ["ok"] * (len(rows) - 200)
        assert columns["flag"][rows].tolist() == [False] * 200 + expected.flag.tolist()
        assert columns["p_value"][rows[200:]].tolist() == expected.p_value.tolist()
        flagged += expected.flag.sum()
    assert results.counts["flagged"] == flagged > 80


def test_a_ready_reference_serves_every_key_at_once_and_blindness_is_counted():
    engine = engine_for(SCORES + f"reference_scores = {list(range(19))}\nhorizon = inf")
    results = engine.process(batch([predict(0, 99, "a"), predict(1, 99, "b"), predict(2, 99, "a")]))
    assert results.answers.columns["flag"].tolist() == [True, True, False]
    assert engine.task.statuses[results.answers.status[2]] == "blind"
    assert (engine.counters["flagged"], engine.counters["blind"]) == (2, 1)


@pytest.mark.parametrize("toml", [SCORES, FEATURES], ids=["scores", "features"])
def test_batches_and_snapshots_change_nothing(toml):
    events = stream(1400, toml == FEATURES)
    engine, rows = engine_for(toml), []
    for start in range(0, 1400, 175):
        rows += answers_of(engine, events[start : start + 175], batch_size=13)
        (engine,), _ = restore(snapshot([engine]), engine.config)
    assert rows == answers_of(engine_for(toml), events)
    assert engine.counters["flagged"] > 20


def test_a_seeded_detector_survives_a_snapshot_in_training():
    toml, events = FEATURES.replace("distance", "loda"), stream(400, True)
    engine = engine_for(toml)
    answers_of(engine, events[:100])
    (restored,), _ = restore(snapshot([engine]), engine.config)
    assert answers_of(restored, events[100:]) == answers_of(engine, events[100:])


def test_keys_keep_their_references_when_partitions_change():
    events, engine = stream(2000), engine_for(SCORES)
    engine.process(batch(events[:1200]))
    parts, _ = restore(snapshot([engine]), engine.config, partitions=3)
    for key, home in zip("abd", partitions_of_keys("abd", 3), strict=True):
        later = [event for event in events[1200:] if event["key"] == key]
        assert answers_of(parts[home], later) == answers_of(engine, later)


def test_a_new_model_is_never_judged_against_the_old_one_s_reference():
    engine = engine_for(FEATURES)
    engine.process(batch(stream(1000, True)))
    (fresh,), _ = restore(snapshot([engine]), engine.config, fresh_learner=True)
    later = stream(1000, True, seed=1)
    assert answers_of(fresh, later) == answers_of(engine_for(FEATURES), later)


def test_bad_events_are_refused_and_change_nothing():
    scored, featured = engine_for(SCORES), engine_for(FEATURES)
    bad = [predict(0, math.inf), predict(1, math.nan), label(2, 1.0)]
    assert len(scored.process(batch(bad)).refusals) == 3
    assert "features alone" in featured.process(batch([predict(0, 1.0)])).refusals[0]
    assert snapshot([scored]) == snapshot([engine_for(SCORES)])


@pytest.mark.parametrize(
    "line", ["fdr = 10", "horizon = 0", "horizon = 2.5", "reference_scores = [nan]"]
)
def test_bad_settings_are_refused(line):
    with pytest.raises(SettingError, match=line.split()[0]):
        parse_config(SCORES + line)


def test_state_does_not_fit_another_rule():
    with pytest.raises(StateError, match="fdr"):
        restore(snapshot([engine_for(SCORES)]), parse_config(SCORES + "fdr = 0.2"))


def test_replay_learns_what_is_normal_from_one_file_and_flags_another(tmp_path):
    events = [x | {"truth": y} for x, y in datasets.Shuttle().take(6500)]
    files = {"normal.csv": [x for x in events[:3500] if not x["truth"]], "live.csv": events[3500:]}
    for name, rows in files.items():
        with (tmp_path / name).open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
    (tmp_path / "config.toml").write_text(
        f'task = "outliers"\n[learner]\nmodel = "loda"\nfeatures = {list(events[0])[:-1]}'
    )

    def replay(arguments):
        command = [sys.executable, "-m", "streamconf", "replay", *arguments.split()]
        options = ["--config", "config.toml", "--json"]
        return json.loads(subprocess.check_output(command + options, cwd=tmp_path))

    assert replay("normal.csv --save-state state")["statuses"]["warming_up"] == 3000
    summary = replay("live.csv --resume state --out out.csv")
    with (tmp_path / "out.csv").open() as file:
        flags = np.array([row["flag"] == "true" for row in csv.DictReader(file)])
    truth = np.array([event["truth"] for event in files["live.csv"]], bool)
    false_share, power = false_share_and_power(flags, truth)
    assert false_share < 0.1
    assert power > 0.7
    assert summary["counters"]["flagged"] == flags.sum()
