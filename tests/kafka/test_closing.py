import contextlib
import threading

import pytest

from streamconf import StreamconfError
from streamconf.engine.config.kafka import KafkaSettings
from streamconf.kafka import worker
from streamconf.kafka.clients.interface import KafkaFailureError


def test_a_client_that_hangs_as_it_closes_ends_the_worker(monkeypatch):
    monkeypatch.setattr(worker, "CLOSE_SECONDS", -1)
    clients, released = contextlib.ExitStack(), threading.Event()
    clients.callback(released.wait)
    with pytest.raises(StreamconfError, match="did not close") as caught:
        worker._close(clients, KafkaSettings(session_timeout_ms=1000, connect_timeout_ms=100))
    released.set()
    assert not isinstance(caught.value, KafkaFailureError)  # which would be retried
