"""Messages in and messages out of one partition, with no broker."""

import json
import random

import numpy as np
import pytest

from streamconf.engine.config import parse_config
from streamconf.engine.engine import Engine
from streamconf.engine.snapshots import snapshot
from streamconf.errors import StateError
from streamconf.kafka.decode import Decoder
from streamconf.kafka.journal import read_entry, write_entry
from streamconf.kafka.layout import Layout
from streamconf.kafka.partition import Partition
from streamconf.kafka.recovery import Recovery, State
from streamconf.kafka.rehearsal import rehearse
from streamconf.kafka.state_log import Owner, StateLog
from streamconf.storage.envelope import seal, unseal
from tests.kafka.messages import GET, as_messages
from tests.kafka.streams import stream

PLACE = "streamconf-events", 0


class Bench:
    def __init__(self, toml=""):
        config = parse_config(toml)
        owner = Owner("streamconf", (PLACE[0],), 1)
        layout = Layout(owner, *(dict.fromkeys(config.kafka.topics, n) for n in (1, 1000)))
        self.engine, self._offset = Engine(config), 0
        self.decoder = Decoder(config, self.engine.task.needs, GET)
        self._partition = Partition(0, config, layout, self.decoder, GET)
        self.state = State(self.engine, {PLACE[0]: 0}, StateLog(owner, 10**12, sequence=0))
        self._partition.resume(self.state, {PLACE[0]: range(0)})

    def feed(self, *events):
        """The values for each topic, by the end of its name, and the reasons for refusals."""
        self._partition.inbox.add(PLACE, as_messages(events, self._offset))
        self._offset += len(events)
        share, written = self._partition.prepare(len(events)), {}
        for item in share.outgoing:
            written.setdefault(item.place[0].split("-")[-1], []).extend(item.values)
        return written, share.dead_letters

    def intervals(self, *events):
        written, reasons = self.feed(*events)
        assert not reasons
        return list(map(json.loads, written["intervals"]))

    def decode(self, *events):
        return self.decoder.decode(as_messages(events), {}).events


def test_an_interval_keeps_the_spelling_and_types_of_its_prediction():
    bench = Bench(
        '[fields]\nkey = "store no"\ny_pred = "forecast"\n[kafka]\npass_through = ["trace"]'
    )
    trace = {"spans": [1, 2.5, None], "note": 'a "quote"\n'}
    first = {"store no": 7, "id": "007", "time": 17, "horizon": 2}
    unbounded = {"status": "warming_up", "y_pred": 1.5, "lower_90": None, "upper_90": None}
    assert bench.intervals(
        first | {"forecast": 1.5, "trace": trace, "other": 1}, {"id": 8, "forecast": 1.5}
    ) == [first | unbounded | {"trace": trace}, {"id": 8} | unbounded]


def test_an_outcome_tells_what_was_issued():
    calibration = '[calibration]\nmethod = "split"\nconfidence_level = 0.5'
    bench = Bench(f'{calibration}\n[kafka]\noutcome_topic = "outcomes"')
    written, _ = bench.feed(
        {"id": 1, "y_pred": 0},
        {"id": 1, "y": 2},
        {"id": 2, "y_pred": 10, "time": 100},
        {"id": "2", "y": 13, "label_time": 160},
    )
    assert json.loads(written["outcomes"][1]) == {
        "id": "2",
        "prediction_time": 100,
        "delay_seconds": 60,
        "y": 13,
        "status": "ok",
        "y_pred": 10,
        "lower_50": 8,
        "upper_50": 12,
        "covered_50": False,
    }


def test_a_number_is_the_same_key_as_its_text():
    events = Bench().decode(*({"key": key, "id": 1, "y": 1} for key in (7, "7", "007", None, "")))
    assert [events.keys[code] for code in events.key_codes] == ["7", "7", "007", "", ""]
    assert len(events.keys) == 3


def test_every_spelling_of_a_time_means_the_same():
    times = [1_700_000_000, 1.7e9, 1.7e12, 17 * 10**14, 17 * 10**17]
    times += ["2023-11-14T22:13:20", "2023-11-14 22:13:20Z", "2023-11-14T23:13:20+01:00"]
    assert set(Bench().decode(*({"id": 1, "y": 1, "time": time} for time in times)).time) == {1.7e9}


def test_one_field_can_be_both_id_and_time():
    bench, hour = Bench('[fields]\nid = "hour"\ntime = "hour"'), "1970-01-01T01:00:00+00:00"
    assert bench.decode({"hour": hour, "y": 1}).time.tolist() == [3600]
    assert bench.intervals({"hour": hour, "y_pred": 1})[0]["hour"] == hour


def test_the_type_or_the_topic_settles_what_a_message_is():
    both = {"id": 1, "y": 1, "y_pred": 2}
    events = Bench().decode(both | {"type": "label"}, both | {"type": "prediction"})
    assert events.value.tolist() == [1, 2]
    own_types = [{"id": 1, "y": 1, "type": kind} for kind in ("sale", 7, [{}], None)]
    assert Bench().decode(*own_types).is_label.all()
    decoder = Bench('[kafka]\nlabel_topic = "labels"').decoder
    messages = as_messages([both], topic="labels") + as_messages([both])
    assert decoder.decode(messages, {}).events.value.tolist() == [1, 2]


def nested(depth):
    return b'{"id": 1, "y_pred": 1, "more": %s}' % (b"[" * (depth - 1) + b"]" * (depth - 1))


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (b"", "empty"),
        (b"[]", "Expected `object`"),
        (b'{"id": 1, "y": NaN}', "malformed"),
        (b'{"id": 1, "y": 1e999}', "out of range"),
        (b'{"id": "\xff", "y": 1}', "UTF-8"),
        ({"id": 1, "y": 1e200}, "y "),
        ({"id": 1, "y_pred": "1"}, "$.y_pred"),
        ({"id": 1, "y_pred": 1, "scale": -1}, "scale"),
        ({"id": 1, "y_pred": 1, "horizon": -1}, "$.horizon"),
        ({"id": 1, "y_pred": 1, "time": "noon"}, "$.time"),
        ({"id": 1, "y_pred": 1, "key": "k" * 1025}, "1024"),
        ({"y_pred": 1}, "`id` is missing"),
        ({"id": 1, "y": None}, "a prediction needs"),
        ({"id": 1, "type": "label"}, "a label needs"),
        ({"id": 1, "y": 1, "y_pred": 1}, "has both"),
        ({"id": 1, "features": {"x": [1]}}, "$.features"),
        ({"id": 1, "features": dict.fromkeys(map(str, range(10_001)), 1)}, "10000"),
        ({"id": 1, "y": 1, "more": "x" * (256 << 10)}, "max_message_bytes"),
        (nested(101), "nests deeper"),
        (nested(100_000), "nests deeper"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_refused_alone(message, reason):
    good = {"id": 2, "y_pred": 1}
    written, [found] = Bench('[learner]\nmodel = "mean"').feed(good, message, good | {"id": 3})
    assert reason in found
    assert len(written["intervals"]) == 2
    assert len(written["letters"][0]) <= 1000


def test_messages_at_the_limits_are_taken():
    brackets_in_text = {"id": 2, "y_pred": 1, "key": "k" * 1024, "more": '\\"' + "[" * 200}
    assert len(Bench().intervals(nested(100), brackets_in_text)) == 2


def test_a_journal_that_is_slow_to_repeat_brings_a_snapshot():
    bench = Bench()
    bench.state.journal_seconds = 60
    bench.feed({"id": 1, "y_pred": 1})
    assert bench.state.log.snapshot_bytes > bench.state.log.journal_bytes == 0


def test_classification_takes_probabilities_and_gives_sets():
    toml = 'task = "classification"\n[kafka]\noutcome_topic = "outcomes"'
    rehearse(Recovery(parse_config(toml)))
    bench, events = Bench(toml), []
    for id in range(50):
        events += [{"id": id, "probabilities": {"1": 0.8, "cat": 0.2}}, {"id": id, "y": 1}]
    written, reasons = bench.feed(*events, {"id": 50, "probabilities": {"1": "high"}})
    assert len(reasons) == 1
    assert json.loads(written["intervals"][-1])["set_90"] == ["1"]
    assert json.loads(written["outcomes"][-1])["y"] == "1"
    assert read_entry(write_entry(bench.decode(*events[:2]), {}))[0].payload[1] == "1"


def test_outliers_take_a_score_and_need_no_id():
    rehearse(Recovery(parse_config('task = "outliers"')))
    written, reasons = Bench('task = "outliers"').feed({"score": 1}, {"score": 2}, {"y": 1})
    assert len(written["intervals"]) == 2
    assert reasons == ["a prediction needs `score`"]


def test_a_result_too_large_for_its_topic_is_reported_in_its_place():
    bench = Bench('[kafka]\npass_through = ["note"]')
    large, small = bench.intervals(*({"id": n, "y_pred": 1, "note": "x" * n} for n in (1000, 1)))
    assert (large, small["note"]) == ({"id": 1000, "status": "too_large"}, "x")


def mutated(rng, event):
    odd = [None, True, "", "x", -1, 0, 10**400, 2**63, 1e308, 5e-324, [], {}, {"a": None}, "\ud800"]
    odd += [{"a": -1}, {"": 1}, {"a": 1e308, "b": 1e308}]
    odd += ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59", "label", "prediction"]
    if rng.random() < 0.5:
        names = ["key", "id", "y", "y_pred", "time", "label_time", "horizon", "weight", "scale"]
        names += ["band_low", "features", "probabilities", "type", "trace"]
        return json.dumps(event | {rng.choice(names): rng.choice(odd) for _ in range(2)}).encode()
    data = bytearray(json.dumps(event | {"trace": "text"}).encode())
    at = rng.randrange(len(data))
    data[at : at + rng.randrange(3)] = rng.choice(
        [rng.randbytes(2), b"", b"[", b'"', b"\\", b"e99"]
    )
    return bytes(data)


def for_task(task, event):
    if task == "classification" and "y" in event:
        return event | {"y": event["y"] > 50}
    share = event.get("y_pred", 0) / 100
    return event | {"probabilities": {"true": share, "false": 1 - share}} if share else event


@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize("seed", range(2))
def test_fuzzed_messages_are_taken_or_leave_no_trace(task, seed):
    toml = f'task = "{task}"\n[kafka]\npass_through = ["trace"]\noutcome_topic = "outcomes"'
    rng, events = random.Random(seed), (for_task(task, event) for event in stream(1500))
    messages = [mutated(rng, event) if rng.random() < 0.5 else event for event in events]
    exposed, spared = Bench(toml), Bench(toml)
    written, _ = exposed.feed(*messages)
    letters = set(written.pop("letters"))
    assert 500 < len(letters) < 1500
    taken = [message for message in messages if isinstance(message, dict) or message not in letters]
    assert spared.feed(*taken) == (written, [])
    assert snapshot([exposed.engine]) == snapshot([spared.engine])
    for value in written["intervals"] + written["outcomes"]:
        json.loads(value.decode(), parse_constant=pytest.fail)


def test_a_journal_entry_repeats_its_batch():
    toml = '[learner]\nmodel = "mean"'
    first, second = Bench(toml), Bench(toml)
    extras = {"id": "x", "features": {"a": 1, "b": "c", "d": None}, "horizon": 3, "weight": 2}
    events = first.decode(*stream(200), extras)
    stored, offsets = read_entry(write_entry(events, {"events": 7}))
    assert offsets == {"events": 7}
    assert stored.features == list(events.features)
    original, repeated = first.engine.process(events), second.engine.process(stored)
    np.testing.assert_equal(repeated.answers.columns, original.answers.columns)
    assert second.engine.series == first.engine.series


def test_a_fuzzed_journal_entry_is_refused_or_safe_to_process():
    """The checksum is made anew each time, so the damage reaches the checks behind it."""
    rng, bench, refused = random.Random(0), Bench(), 0
    entry = write_entry(bench.decode(*stream(10), {"id": 1, "y_pred": 1, "horizon": 1}), {"a": 1})
    for _ in range(1000):
        content = unseal("journal entry", entry)
        columns = content["events"]
        name = rng.choice(list(columns))
        column = np.array(columns[name])
        if column.dtype.kind != "U" and rng.random() < 0.6:
            column.reshape(-1).view(np.uint8)[rng.randrange(column.nbytes)] = rng.randrange(256)
            columns[name] = column
        else:
            other = [None, 1, "x", [], [1], columns[name][1:], np.zeros(21), np.zeros((21, 2))]
            columns[rng.choice([name, "payload", "features", "scale", "what"])] = rng.choice(other)
        try:
            events, _ = read_entry(seal("journal entry", content))
        except StateError:
            refused += 1
        else:
            assert len(bench.engine.process(events).dispositions) == 21
    assert 300 < refused < 900
