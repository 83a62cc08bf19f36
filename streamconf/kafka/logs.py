"""Logs as one JSON object a line, on standard error."""

import logging
import os
from datetime import UTC, datetime

import msgspec

from streamconf.kafka.clients.security import KEY_PASSWORD, PASSWORD

_logger = logging.getLogger("streamconf.kafka")


def log(level: int, event: str, message: str, **fields: object) -> None:
    """`event` is a stable name to search for; `message` is for people."""
    _logger.log(level, message, extra={"fields": {"event": event, **fields}})


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = super().format(record)
        for secret in filter(None, map(os.environ.get, (PASSWORD, KEY_PASSWORD))):
            message = message.replace(secret, "***")
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": message,
        }
        return msgspec.json.encode(line | getattr(record, "fields", {}), enc_hook=str).decode()


def log_as_json(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    # The clients report each retry, and at debug level their settings, passwords and all.
    handler.addFilter(lambda record: level == "debug" or not record.name.startswith("kafka"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("streamconf").setLevel(level.upper())
    logging.captureWarnings(True)
