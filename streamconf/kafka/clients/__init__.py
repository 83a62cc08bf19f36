"""The Kafka client libraries, behind one small interface."""

from streamconf.engine.config.kafka import KafkaSettings
from streamconf.errors import SettingError
from streamconf.kafka.clients.interface import Consumer, Producer


def client_classes(settings: KafkaSettings) -> tuple[type[Consumer], type[Producer]]:
    if settings.client == "kafka-python":
        from streamconf.kafka.clients.python import PythonConsumer, PythonProducer

        return PythonConsumer, PythonProducer
    try:
        from streamconf.kafka.clients.confluent import ConfluentConsumer, ConfluentProducer
    except ModuleNotFoundError as error:
        raise SettingError(
            'client = "confluent-kafka" is not installed: install streamconf with its '
            "`confluent` extra"
        ) from error
    return ConfluentConsumer, ConfluentProducer
