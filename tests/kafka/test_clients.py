import contextlib

import pytest

from streamconf.kafka.clients import client_classes
from streamconf.kafka.clients.interface import KafkaFailureError, Outgoing
from streamconf.kafka.cluster import Cluster
from streamconf.kafka.state_log import Owner, StateLog
from streamconf.kafka.store import Store, completed
from tests.kafka.deployment import wait_for

pytestmark = pytest.mark.kafka


def join(settings):
    consumer = client_classes(settings)[0](settings, join_group=True)
    wait_for(lambda: consumer.poll(0.05, 1) or consumer.assignment, "an assignment")
    return consumer


def test_a_replaced_member_cannot_commit(deploy, client):
    deployment = deploy(client=client, partitions=1)
    settings = deployment.settings
    source, output = (settings.input_topic, 0), (settings.output_topic, 0)
    producer_class = client_classes(settings)[1]
    with contextlib.closing(producer_class(settings, settings.group)) as producer:
        with contextlib.closing(join(settings)) as consumer:
            assignment = consumer.assignment
            producer.commit([Outgoing(output, [None], [b"1"])], {source: 1}, assignment)
        with contextlib.closing(join(settings)), pytest.raises(KafkaFailureError):
            producer.commit([Outgoing(output, [None], [b"2"])], {source: 2}, assignment)
    producer_class(settings, settings.group).close()
    assert deployment.read(settings.output_topic) == [1]
    with Cluster(settings) as cluster:
        assert cluster.group_offsets([source]) == {source: 1}


@pytest.mark.parametrize("commits", [True, False])
def test_a_restore_waits_for_the_last_owners_transaction(deploy, client, commits):
    deployment = deploy(client=client, partitions=1)
    settings = deployment.settings
    log = StateLog(Owner(settings.group, (settings.input_topic,), 1), 1)
    log.begin_snapshot(b"state")
    [(key, value)] = log.continue_snapshot()
    last_owner = deployment.transactional_producer()
    last_owner.begin_transaction()
    last_owner.produce(settings.state_topic, value, key)
    last_owner.flush()
    with (
        Cluster(settings) as cluster,
        contextlib.closing(Store(cluster, settings, log.owner)) as store,
    ):
        steps = store.read(0)
        for _ in range(25):
            next(steps)
        (last_owner.commit_transaction if commits else last_owner.abort_transaction)()
        assert bool(completed(steps).snapshot) == commits


def test_input_may_be_compressed_and_aborted_input_is_never_seen(deploy, client):
    deployment, codecs = deploy(client=client, partitions=1), ["gzip", "snappy", "lz4", "zstd"]
    settings = deployment.settings
    for codec in codecs:
        producer = deployment.transactional_producer({"compression.type": codec})
        for id, end in (
            ("aborted", producer.abort_transaction),
            (codec, producer.commit_transaction),
        ):
            producer.begin_transaction()
            producer.produce(settings.input_topic, f'{{"id": "{id}", "y_pred": 1{" " * 2000}}}')
            producer.flush()
            end()
    deployment.start()
    wait_for(lambda: len(deployment.read(settings.output_topic)) >= len(codecs), "intervals")
    assert [interval["id"] for interval in deployment.read(settings.output_topic)] == codecs
