"""A real broker for tests: `from tests.kafka.fixtures import broker` in a conftest or test file."""

import os

import pytest

from scripts.kafka_broker import Broker, missing_tool


def require_kafka():
    if reason := missing_tool():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """Shared by tests, so give topics and groups names of their own. See `broker.address`."""
    require_kafka()
    with Broker(tmp_path_factory.mktemp("broker")) as running:
        yield running
