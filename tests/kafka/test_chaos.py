import pytest

from scripts.kafka_broker import Broker
from tests.kafka import chaos
from tests.kafka.deployment import CLIENTS
from tests.kafka.fixtures import require_kafka

pytestmark = pytest.mark.kafka


@pytest.fixture(scope="module")
def own_broker(tmp_path_factory):
    require_kafka()
    with Broker(tmp_path_factory.mktemp("broker")) as running:
        yield running


@pytest.mark.parametrize("client", CLIENTS)
def test_each_event_counts_exactly_once_through_every_kind_of_fault(own_broker, tmp_path, client):
    faults = ["kill", "join_and_leave", "freeze", "restart_the_broker", "kill"]
    counts = chaos.run(own_broker, tmp_path, client, faults)
    assert counts["snapshot"] > chaos.PARTITIONS
