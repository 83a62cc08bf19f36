import contextlib

import pytest

from tests.kafka.deployment import CLIENTS, Deployment
from tests.kafka.fixtures import broker  # noqa: F401


@pytest.fixture
def deploy(broker, tmp_path):  # noqa: F811
    """Makes `Deployment`s on the shared broker, and ends their workers."""
    with contextlib.ExitStack() as stack:
        yield lambda **more: stack.enter_context(Deployment(broker.address, tmp_path, **more))


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param
