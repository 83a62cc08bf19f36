"""Messages that never met a broker."""

import json
from operator import attrgetter
from typing import NamedTuple

from streamconf.kafka.clients.interface import Getters

GET = Getters(*map(attrgetter, Getters._fields))


class Message(NamedTuple):
    value: bytes | None = b""
    key: bytes | None = None
    topic: str = "streamconf-events"
    offset: int = 0
    timestamp: int = 0


def as_messages(events, start=0, **fields):
    values = [json.dumps(event).encode() if isinstance(event, dict) else event for event in events]
    return [Message(value, offset=n, **fields) for n, value in enumerate(values, start)]
