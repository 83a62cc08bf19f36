import threading
from unittest import mock

import confluent_kafka
import pytest

from streamconf.engine.config.kafka import KafkaSettings
from streamconf.kafka.clients.confluent import ConfluentProducer
from streamconf.kafka.clients.interface import Assignment, KafkaFailureError


def test_offsets_that_are_never_answered_fail_the_transaction(monkeypatch):
    client, answered = mock.Mock(), threading.Event()
    client.flush.return_value = 0
    client.send_offsets_to_transaction.side_effect = lambda *_: answered.wait(30)
    monkeypatch.setattr(confluent_kafka, "Producer", lambda _: client)
    producer = ConfluentProducer(KafkaSettings(transaction_timeout_ms=1000), "a worker")
    with pytest.raises(KafkaFailureError, match="no answer"):
        producer.commit([], {("events", 0): 7}, Assignment(frozenset([0]), None))
    answered.set()
    client.commit_transaction.assert_not_called()
