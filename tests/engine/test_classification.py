import csv
import json
import math

import numpy as np
import pytest

from streamconf import SetCalibrator, SettingError
from streamconf.calibration import core
from streamconf.calibration.sets import batches
from streamconf.cli.app import main
from streamconf.engine.config import parse_config
from streamconf.engine.events import partitions_of_keys
from streamconf.engine.snapshots import restore, snapshot
from tests.calibration.sets.streams import calibrated, one_by_one
from tests.engine import driving
from tests.engine.driving import answers_of, batch, engine_for

TASK = 'task = "classification"\n'
LEVELS = "[calibration]\nconfidence_level = [0.9, 0.6]\n[classification]\n"
KINDS = {
    "": {},
    'class_conditional = true\nscore = "aps"': {"class_conditional": True, "score": "aps"},
    'label_shift = "estimate"': {"label_shift": "estimate"},
}


def predict(id, probabilities, key="", **more):
    return driving.predict(id, math.nan, key, payload=probabilities, **more)


def label(id, name, key=""):
    return driving.label(id, math.nan, key, payload=name)


def stream(size=400, delay=5):
    """Class c has labels from event 90, and probabilities from event 100."""
    table, truths = calibrated(size, classes=3)
    rows = [
        dict(zip("abc"[: 2 + (t >= 100)], p, strict=False)) for t, p in enumerate(table.tolist())
    ]
    names = ["abc"[y if t >= 90 else y % 2] for t, y in enumerate(truths)]
    keys, events = [f"k{t % 3}" for t in range(size)], []
    for t in range(size):
        events.append(predict(t, rows[t], keys[t]))
        if t >= delay:
            events.append(label(t - delay, names[t - delay], keys[t - delay]))
    return events, (rows, names, delay, keys)


@pytest.mark.parametrize("kind", KINDS)
def test_the_engine_issues_and_judges_the_sets_of_the_library(kind):
    events, columns = stream()
    sets = one_by_one(SetCalibrator((0.9, 0.6), **KINDS[kind]), *columns)
    results = engine_for(TASK + LEVELS + kind, with_p_values=True).process(batch(events))
    assert results.answers.columns["set_90"].tolist() == [list(issued) for issued in sets]
    assert results.answers.columns["set_60"].tolist() == [list(s.at(0.6)) for s in sets]
    outcomes, judged = results.outcomes, list(zip(sets, columns[1][:-5], strict=False))
    assert outcomes.label.tolist() == columns[1][:-5]
    assert outcomes.verdicts.covered[:, 0].tolist() == [y in issued for issued, y in judged]
    assert outcomes.verdicts.size[:, 0].tolist() == [len(issued) for issued, _ in judged]
    scores = np.array([issued.score(y) for issued, y in judged])
    earlier, score = scores[:-1][::-1][2::3], scores[-1]  # those of the last event's key
    least, most = np.sum(earlier > score), np.sum(earlier >= score) + 1
    assert least < outcomes.p_value[-1] * (len(earlier) + 1) < most


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("part_words", [2000, 1 << 20])
def test_an_untidy_stream_gets_the_sets_and_alarms_of_the_library(kind, part_words, monkeypatch):
    """Classes come and go, labels are late, lost or new, predictions repeat, and errors change."""
    monkeypatch.setattr(batches, "_PART_WORDS", part_words)
    monkeypatch.setattr(core, "CACHED_BYTES", 0)
    library = SetCalibrator((0.9, 0.6), on_drift="report", **KINDS[kind])
    random, events, waiting, expected, covered = np.random.default_rng(0), [], {}, [], []
    for t in range(900):
        names = random.permutation(list("bcdef"[: t // 200]))[:3].tolist()
        given = {name: random.integers(3) / 10 for name in names} | ({"a": 0.8} if t > 3 else {})
        waiting[t] = issued = library.predict(given, f"k{t % 2}", t)
        for _ in range(1 + (t % 50 == 0)):
            events.append(predict(t, given, issued.key, time=t))
            low = issued.at(0.6)
            expected.append((issued.status, issued.likeliest, list(issued), list(low), low.is_open))
        if (due := t - int(random.choice([0, 1, 9]))) in waiting:
            y = "a" if t < 600 else f"new {t // 20}" if t % 9 == 0 else "b"
            covered.append(y in waiting[due])
            events.append(label(due, y, waiting[due].key))
            library.update(waiting.pop(due), y)

    engine = engine_for(TASK + LEVELS.replace("]\n", ']\non_drift = "report"\n', 1) + kind)
    answers, verdicts, alarms = [], [], []
    for start in range(0, len(events), 400):
        results = engine.process(batch(events[start:][:400]))
        columns = (results.answers.columns[n] for n in ("y_pred", "set_90", "set_60", "open_60"))
        statuses = [engine.task.statuses[code] for code in results.answers.status]
        answers += zip(statuses, *columns, strict=True)
        verdicts += results.outcomes.verdicts.covered[:, 0].tolist()
        alarms += [raised.alarm for raised in results.alarms]
    assert (answers, verdicts) == (expected, covered)
    assert alarms == list(library.alarms) != []


@pytest.mark.parametrize("kind", KINDS)
def test_batches_and_snapshots_change_nothing(kind):
    events, config = stream()[0], parse_config(TASK + LEVELS + kind)
    whole, cut, answers = engine_for(TASK + LEVELS + kind), engine_for(TASK + LEVELS + kind), []
    for start in range(0, len(events), 93):
        answers += answers_of(cut, events[start:][:93], 7)
        (cut,), _ = restore(snapshot([cut]), config)
    assert answers == answers_of(whole, events)
    assert snapshot([cut]) == snapshot([whole])


@pytest.mark.parametrize("kind", KINDS)
def test_keys_move_between_partitions_with_their_waiting_sets_and_early_labels(kind):
    toml, events = TASK + LEVELS + kind, stream()[0]
    before, after = [*events[:500], label("early", "b", "k1")], events[500:]
    after.append(predict("early", {"a": 0.5, "b": 0.5}, "k1"))
    single = engine_for(toml)
    single.process(batch(before))
    split, _ = restore(snapshot([single]), parse_config(toml), 3)
    assert len(set(partitions_of_keys(["k0", "k1", "k2"], 3))) > 1
    (merged,), _ = restore(snapshot(split), parse_config(toml), 1)
    ours, expected = (engine.process(batch(after)) for engine in (merged, single))
    assert ours.answers.columns["set_90"].tolist() == expected.answers.columns["set_90"].tolist()
    assert ours.outcomes.label.tolist() == expected.outcomes.label.tolist()
    assert ours.outcomes.label[-1] == "b"


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        (predict(9, {"new": 1.5}), "from 0 to 1"),
        (predict(9, {"new": 0.5}, weight=-1.0), "weight"),
        (predict(9, {"": 0.5}), "not empty"),
        (predict(9, dict.fromkeys("cd", 0.5)), "limit of 3 classes"),
        (predict(9, None), "needs probabilities"),
        (label(1, ""), "not empty"),
        (label(1, None), "name of a class"),
    ],
)
def test_a_refused_event_changes_nothing(event, reason):
    engine = engine_for(TASK + "[classification]\nmax_classes = 3")
    engine.process(batch([predict(1, {"a": 0.5, "b": 0.5})]))
    before = snapshot([engine])
    assert reason in engine.process(batch([event])).refusals[0]
    assert snapshot([engine]) == before


def test_interval_settings_are_refused():
    with pytest.raises(SettingError, match=r"\[classification\]"):
        engine_for(TASK + '[calibration]\nscore = "signed"')


@pytest.mark.parametrize(
    "model",
    [
        'model = "linear"',
        'model = "tree"',
        'model = "river.linear_model:LogisticRegression"\n'
        '[classification]\nclasses = ["no", "yes"]',
    ],
)
def test_a_learner_makes_the_sets_small(model):
    events, random = [], np.random.default_rng(0)
    for t, x in enumerate(random.normal(size=600).tolist()):
        events += [predict(t, None, features={"x": x}), label(t, "yes" if x > 0 else "no")]
    verdicts = engine_for(f"{TASK}[learner]\n{model}").process(batch(events)).outcomes.verdicts
    assert verdicts.covered.mean() > 0.88
    assert verdicts.size[300:].mean() < 1.1


def test_replay_from_file_to_file(tmp_path, capsys):
    table, truths = calibrated(1000, classes=3)
    names = np.array(["=cat", "dog, big", "007"])
    with (tmp_path / "in.csv").open("w", newline="") as file:
        rows = ([name, *row] for name, row in zip(names[truths], table.tolist(), strict=True))
        csv.writer(file).writerows([["y", *(f"p_{name}" for name in names)], *rows])
    (tmp_path / "sets.toml").write_text(TASK)
    files = [tmp_path / "in.csv", "--config", tmp_path / "sets.toml", "--out", tmp_path / "out.csv"]
    with pytest.raises(SystemExit, match="0"):
        main(["replay", *map(str, files), "--delay", "10", "--json"])

    expected = SetCalibrator(classes=names).run(table, names[truths], delay=10)
    with (tmp_path / "out.csv").open(newline="") as file:
        written = list(csv.DictReader(file))
    assert [set(json.loads(row["set_90"])) for row in written] == [set(names[m]) for m in expected]
    assert {row["y_pred"] for row in written} == {"'=cat", "dog, big", "007"}
    assert json.loads(capsys.readouterr().out)["predictions"] == 1000
