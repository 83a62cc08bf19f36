import collections
import math
import random

import pytest

from streamconf.engine.results import Disposition
from tests.engine.driving import batch, engine_for, label, predict

SPLIT = '[calibration]\nmethod = "split"\nconfidence_level = 0.8\n'


def process(events, join=""):
    engine = engine_for(f"{SPLIT}[join]\n{join}")
    return engine, engine.process(batch(events))


def names(results):
    return [Disposition(code).name.lower() for code in results.dispositions]


def test_a_label_finds_its_prediction_by_key_and_id():
    events = [predict(1, 10, "a"), predict(1, 20, "b"), label(1, 21, "b"), label(1, 11, "a")]
    _, results = process(events)
    assert results.outcomes.issued.columns["y_pred"].tolist() == [20, 10]
    assert results.outcomes.label.tolist() == [21, 11]


def test_an_early_label_is_judged_after_its_prediction_is_answered():
    engine, results = process([label(1, 5, time=1), predict(1, time=3)])
    assert names(results) == ["early", "issued"]
    assert results.answers.columns["upper_80"].tolist() == [math.inf]
    assert (results.outcomes.events.tolist(), engine.early, engine.pending) == ([1], 0, 0)


def test_the_first_label_wins():
    engine, results = process([predict(1), label(1, 5), label(1, 6), label(2, 1), label(2, 2)])
    assert names(results) == ["issued", "matched", "duplicate", "early", "duplicate"]
    assert (results.outcomes.label.tolist(), engine.counters["duplicate"]) == ([5], 2)


def test_a_repeated_prediction_is_answered_but_judged_once():
    _, results = process([predict(1, 10), predict(1, 99), label(1, 5), predict(1, 77)])
    assert names(results) == ["issued", "repeated", "matched", "repeated"]
    assert results.answers.columns["y_pred"].tolist() == [10, 10, 77]
    assert len(results.outcomes) == 1


def test_labels_out_of_order_are_counted_within_their_key():
    events = [
        predict(1),
        predict(2),
        predict(3, key="b"),
        label(3, 0, "b"),
        label(2, 0),
        label(1, 0),
    ]
    assert process(events)[0].counters["out_of_order"] == 1


def test_one_label_resolves_every_horizon_and_each_calibrates_alone():
    events = []
    for step in range(20):
        events += [predict(step, 1, horizon=1), predict(step, 7, horizon=2), label(step, 0)]
    engine, results = process([*events, predict("x", 0, horizon=1), predict("x", 0, horizon=2)])
    assert results.answers.columns["upper_80"][-2:].tolist() == [1, 7]
    assert engine.counters["judged"] == 40


def test_a_prediction_expires_and_its_label_is_then_late():
    later = [predict(f"n{i}", time=7200 + i) for i in range(40)]
    engine, results = process([predict(1, time=0), *later, label(1, 0)], 'label_timeout = "1h"')
    assert names(results)[-1] == "late"
    assert (engine.counters["expired"], engine.pending) == (1, 40)


@pytest.mark.parametrize("wild", [4e12, -4e12])
@pytest.mark.parametrize("place", [0, 50])
def test_a_wild_time_expires_nobody_and_holds_up_nobody(wild, place):
    events = [predict(i, time=i) for i in range(100)]
    events.insert(place, predict("wild", time=wild))
    engine, _ = process(events, 'label_timeout = "1h"')
    assert engine.process(batch([label(i, 0) for i in range(0, 100, 2)])).counts["judged"] == 50
    for time in (9000, 18_000):  # a time from the future delays expiry by one timeout at most
        engine.process(batch([predict(f"{time}-{i}", time=time) for i in range(40)]))
    assert engine.pending == 40


def test_labels_without_a_prediction_are_given_up_on():
    engine, _ = process([label(i, 0) for i in range(10)], "max_early = 3")
    assert (engine.early, engine.counters["unmatched"]) == (3, 7)


def reference_join(events, max_pending, max_early, max_finished):
    """The documented rules, on dicts."""
    pending, early, finished, judged, dispositions = {}, {}, {}, [], []

    def judge(name, y):
        judged.append((pending.pop(name), y))
        finished[name] = y

    for event in events:
        who = event["key"], event["id"]
        earlier = [name for name in finished if name[:2] == who]
        labels = [finished[name] for name in earlier if finished[name] is not None]
        name = (*who, event.get("horizon"))
        if event["is_label"]:
            waiting = sorted(name for name in pending if name[:2] == who)
            finished.update({name: event["value"] for name in earlier if finished[name] is None})
            for name in waiting:
                judge(name, event["value"])
            if waiting or earlier or who in early:
                repeat = labels or who in early
                dispositions.append("matched" if waiting else "duplicate" if repeat else "late")
            else:
                early[who] = event["value"]
                dispositions.append("early")
        elif name in pending or name in finished:
            dispositions.append("repeated")
        else:
            pending[name] = event["value"]
            dispositions.append("issued")
            if who in early or labels:
                judge(name, early.pop(who) if who in early else labels[0])
        while len(pending) > max_pending:
            finished[oldest := next(iter(pending))] = None
            del pending[oldest]
        for table, most in ((early, max_early), (finished, max_finished)):
            while len(table) > most:
                del table[next(iter(table))]
    return dispositions, judged


@pytest.mark.parametrize("seed", range(12))
def test_random_events_follow_the_rules(seed):
    draw = random.Random(seed)
    limits = {
        name: draw.choice([2, 9, 500]) for name in ("max_pending", "max_early", "max_finished")
    }
    events = []
    for step in range(1500):
        id, key = step // 8 + draw.randrange(6), draw.choice("ab")
        horizon = draw.randrange(3)
        events.append(
            predict(id, step, key, horizon=horizon)
            if draw.random() < 0.65
            else label(id, step, key)
        )
    engine = engine_for(
        "[join]\n" + "\n".join(f"{n} = {v}" for n, v in limits.items()) + "\n" + SPLIT
    )
    dispositions, judged, start = [], [], 0
    while start < len(events):
        results = engine.process(batch(events[start : (start := start + draw.randrange(1, 90))]))
        dispositions += names(results)
        judged += zip(
            results.outcomes.issued.columns["y_pred"], results.outcomes.label, strict=True
        )
    assert (dispositions, judged) == reference_join(events, **limits)
    for name, count in collections.Counter(dispositions).items():
        assert engine.counters.get(name, count) == count
