import csv
import json
import random
import urllib.request

import pytest

from streamconf.engine.engine import Engine
from streamconf.engine.snapshots import restore, snapshot
from streamconf.kafka.cluster import Cluster
from tests.kafka.deployment import wait_for
from tests.kafka.streams import assert_exactly_once, offline_intervals, stream

pytestmark = pytest.mark.kafka

STATE_KEY = {"STREAMCONF_STATE_KEY": "a key that only tests use"}
LEARNER = '[learner]\nmodel = "tests.kafka.test_worker:Brittle"'


class Brittle:
    """Predicts how many labels it has seen, and fails halfway through learning a negative one."""

    def __init__(self):
        self.seen = 0

    def predict_one(self, features):
        return self.seen / features["x"]

    def learn_one(self, features, y):
        self.seen += 1
        if y < 0:
            raise ValueError("a negative label")


def dead_letters(deployment):
    return [
        {name.removeprefix("streamconf."): value.decode() for name, value in letter.headers()}
        | {"value": letter.value()}
        for letter in deployment.messages(deployment.settings.dead_letter_topic)
    ]


def scrape(worker, path="metrics"):
    [listening] = worker.wait_for("listening")
    with urllib.request.urlopen(f"http://127.0.0.1:{listening['port']}/{path}") as response:
        return response.read().decode()


def test_a_new_worker_carries_on_from_a_bounded_state_topic_alone(deploy, client):
    deployment = deploy(client=client, outcome_topic="{group}-outcomes", min_journal_bytes=1)
    settings, events = deployment.settings, list(stream(3000, keys=4))
    first = deployment.start()
    for start in range(0, 5000, 500):
        deployment.send(events[start : start + 500])
        deployment.drain()
    assert first.stop() == 0
    with Cluster(settings) as cluster:
        for partition in range(deployment.partitions):
            place = settings.input_topic, partition
            cluster.delete_before(place, cluster.span(place).stop)
    kinds = [
        json.loads(record.key())["kind"] for record in deployment.messages(settings.state_topic)
    ]
    assert kinds.count("snapshot") == deployment.partitions < len(first.logged("snapshot"))

    deployment.send(events[5000:])
    second = deployment.start()
    deployment.drain()
    assert_exactly_once(deployment, events)
    labels = sum("y" in event for event in events[5000:])
    counted = f'streamconf_judged_total{{level="90"}} {labels:.1f}'
    wait_for(lambda: counted in scrape(second), "metrics that leave out the restored labels", 30)


def test_partitions_that_come_back_from_a_rebalance_are_not_restored(deploy, client):
    deployment, events = deploy(client=client), list(stream(300))
    deployment.send(events[:300])
    first = deployment.start()
    deployment.drain()
    second = deployment.start()
    wait_for(lambda: [e for e in second.logged("ready") if e["partitions"]], "a handover")
    deployment.send(events[300:400])
    deployment.drain()
    assert len(first.logged("restored")) == 2
    assert second.stop() == 0
    deployment.send(events[400:])
    deployment.drain()
    assert len(first.logged("restored")) == 3
    assert_exactly_once(deployment, events)


def test_bad_messages_become_dead_letters_and_change_nothing(deploy, client):
    deployment, events = deploy(client=client, partitions=1), list(stream(100))
    bad = [
        b"not json",
        None,
        b'{"key": "store-1", "id": 50, "y": 1e308}',
        b'{"id": 1, "y_pred": 1, "padding": "%s"}' % (b"x" * 900_000),
    ]
    deployment.send(events[:20] + bad + events[20:])
    deployment.start()
    deployment.drain()
    assert_exactly_once(deployment, events)
    letters = dead_letters(deployment)
    assert [letter["value"] for letter in letters] == [message or b"" for message in bad]
    assert [int(letter["offset"]) for letter in letters] == [20, 21, 22, 23]
    assert letters[0]["topic"] == deployment.settings.input_topic
    assert "max_message_bytes" in letters[3]["reason"]


def test_an_event_that_breaks_the_learner_is_undone(deploy, client):
    deployment = deploy(client=client, partitions=1, engine=LEARNER)
    events = []
    for number, (x, y) in enumerate([(1, 1), (1, -1), (0, None), (1, 1), (1, None)]):
        events += [{"id": number, "features": {"x": x}}, {"id": number, "y": y}][: 2 if y else 1]
    deployment.send(events)
    deployment.start(environment=STATE_KEY)
    deployment.drain()
    intervals = deployment.read(deployment.settings.output_topic)
    assert [(one["id"], one["y_pred"]) for one in intervals] == [(0, 0), (1, 1), (3, 1), (4, 2)]
    first, second = dead_letters(deployment)
    assert "a negative label" in first["reason"]
    assert "ZeroDivisionError" in second["reason"]


def test_a_learner_that_cannot_be_loaded_starts_anew_only_on_request(deploy):
    deployment = deploy(partitions=1, engine=LEARNER)
    other_key = {"STREAMCONF_STATE_KEY": "another key that only tests use"}

    def serve(numbers, *options, environment):
        for number in numbers:
            deployment.send([{"id": number, "features": {"x": 1}}, {"id": number, "y": 1}])
        worker = deployment.start(*options, environment=environment)
        deployment.drain()
        assert worker.stop() == 0
        return deployment.read(deployment.settings.output_topic)[-1]

    assert serve(range(30), environment=STATE_KEY)["y_pred"] == 29
    code, output = deployment.run("serve", environment=other_key)
    assert (code, "--fresh-learner" in output) == (1, True)
    fresh = serve([30], "--fresh-learner", environment=other_key)
    assert (fresh["y_pred"], fresh["status"]) == (0, "ok")
    assert serve([31], "--fresh-learner", environment=other_key)["y_pred"] == 1


def test_a_backlog_on_two_topics_is_read_in_step(deploy, client):
    """The join holds far fewer events than the backlog, or than one fetch."""
    deployment = deploy(
        client=client,
        partitions=1,
        engine="[join]\nmax_pending = 200\nmax_early = 200",
        label_topic="{group}-labels",
        outcome_topic="{group}-outcomes",
    )
    settings, events = deployment.settings, list(stream(8000))
    for stamp, event in enumerate(events, 1_700_000_000_000):
        topic = settings.label_topic if "y" in event else settings.input_topic
        value = json.dumps(event | {"padding": "x" * (0 if "y" in event else 300)})
        deployment.producer.produce(topic, value, event["key"], timestamp=stamp)
    deployment.producer.flush()
    deployment.start()
    deployment.drain()
    assert_exactly_once(deployment, events)


def test_labels_placed_by_another_partitioner_are_noticed(deploy):
    deployment = deploy(partitions=4, label_topic="{group}-labels")
    events = list(stream(400, keys=100))
    deployment.send(event for event in events if "y" not in event)
    for event in events:
        if "y" in event:  # librdkafka's default partitioner is CRC32
            deployment.producer.produce(
                deployment.settings.label_topic, json.dumps(event), event["key"]
            )
    deployment.producer.flush()
    assert "partitioner" in deployment.start().wait_for("labels_misrouted")[0]["message"]


def test_offsets_lost_to_retention_are_reported(deploy, client):
    deployment, events = deploy(client=client, partitions=1), list(stream(50))
    deployment.send(events[:10])
    worker = deployment.start()
    deployment.drain()
    worker.stop()
    deployment.send(events[10:])
    with Cluster(deployment.settings) as cluster:
        cluster.delete_before((deployment.settings.input_topic, 0), 30)
    worker = deployment.start()
    deployment.drain()
    assert "offsets 10 to 29" in worker.logged("offsets_lost")[0]["message"]
    [letter] = dead_letters(deployment)
    assert (letter["offset"], letter["offsets_lost"]) == ("10", "20")
    assert_exactly_once(deployment, events[:10] + events[30:])


def test_initial_state_calibrates_the_first_event_and_is_used_once(deploy, tmp_path):
    deployment, path = deploy(), tmp_path / "saved"
    seasoned = Engine(deployment.config)
    offline_intervals(seasoned, list(stream(2000)))
    path.write_bytes(snapshot([seasoned]))
    events = list(stream(200, seed=1, start=2000))
    for part in events[:200], events[200:]:
        deployment.send(part)
        worker = deployment.start("--initial-state", str(path))
        deployment.drain()
        worker.stop()
    assert {one["status"] for one in deployment.read(deployment.settings.output_topic)} == {"ok"}
    assert_exactly_once(deployment, events, restore(path.read_bytes(), deployment.config, 2)[0])


def test_a_published_file_gets_the_intervals_and_alarms_that_replay_gives(deploy, client, tmp_path):
    fields = '[fields]\ny = "sold"\nkey = "store"\n[calibration]\nconfidence_level = [0.5, 0.9]'
    deployment = deploy(client=client, engine=fields, pass_through=["note"])
    source, replayed, rng = tmp_path / "sales.csv", tmp_path / "out.csv", random.Random(0)
    sold = [rng.gauss(0, 1 if n <= 1500 else 20) for n in range(2000)]
    rows = [f"{'ab'[n % 2]},{n},{1e9 + n},{1e9 + n + n % 9},0,{y},n{n}" for n, y in enumerate(sold)]
    source.write_text("\n".join(["store,id,time,label_time,y_pred,sold,note", *rows]))
    code, output = deployment.run("publish", str(source), "--rate", "20000")
    assert (code, "2,000 predictions and 2,000 labels" in output) == (0, True)
    deployment.start()
    deployment.drain()
    code, output = deployment.run(
        "replay", str(source), "--partitions", "2", "--out", str(replayed)
    )
    assert code == 0, output

    served = {one["id"]: one for one in deployment.read(deployment.settings.output_topic)}
    assert len(served) == 2000
    for number, row in enumerate(csv.DictReader(replayed.read_text().splitlines())):
        interval = served[str(number)]
        assert interval["note"] == f"n{number}"
        for bound in "lower_50", "upper_90":
            assert interval[bound] == (None if "inf" in row[bound] else float(row[bound]))
    alarms = deployment.read(deployment.settings.alarm_topic)
    assert {one["store"] for one in alarms if one["time"] > 1e9 + 1500} == {"a", "b"}
