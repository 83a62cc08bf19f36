"""TLS and SASL settings in each client's words. Secrets come from the environment alone."""

import os
from pathlib import Path

from streamconf.engine.config.kafka import KafkaSettings
from streamconf.errors import SettingError

USERNAME = "STREAMCONF_KAFKA_USERNAME"
PASSWORD = "STREAMCONF_KAFKA_PASSWORD"
KEY_PASSWORD = "STREAMCONF_KAFKA_KEY_PASSWORD"

LIBRDKAFKA_NAMES = {
    "security_protocol": "security.protocol",
    "ssl_cafile": "ssl.ca.location",
    "ssl_certfile": "ssl.certificate.location",
    "ssl_keyfile": "ssl.key.location",
    "ssl_password": "ssl.key.password",
    "sasl_mechanism": "sasl.mechanism",
    "sasl_plain_username": "sasl.username",
    "sasl_plain_password": "sasl.password",
}


def security_options(settings: KafkaSettings) -> dict[str, str]:
    """The options as kafka-python names them."""
    transport = "SSL" if settings.tls else "PLAINTEXT"
    options = {
        "security_protocol": f"SASL_{transport}" if settings.sasl_mechanism else transport,
        "ssl_cafile": _existing("ca_file", settings.ca_file),
        "ssl_certfile": _existing("certificate_file", settings.certificate_file),
        "ssl_keyfile": _existing("key_file", settings.key_file),
        "ssl_password": os.environ.get(KEY_PASSWORD),
    }
    if settings.sasl_mechanism:
        options["sasl_mechanism"] = settings.sasl_mechanism
        options["sasl_plain_username"] = _required(USERNAME)
        options["sasl_plain_password"] = _required(PASSWORD)
    return {name: value for name, value in options.items() if value}


def _existing(setting: str, path: str | None) -> str | None:
    if path and not Path(path).is_file():
        raise SettingError(f"kafka.{setting}: there is no file {path}")
    return path


def _required(variable: str) -> str:
    if not os.environ.get(variable):
        raise SettingError(f"kafka.sasl_mechanism is set, so set the variable {variable} too")
    return os.environ[variable]
