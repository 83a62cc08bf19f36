import shutil
import subprocess

import pytest
from kafka import KafkaAdminClient

from scripts.kafka_broker import Broker, free_port
from streamconf.engine.config import parse_config
from streamconf.errors import SettingError
from tests.kafka.deployment import Deployment
from tests.kafka.fixtures import require_kafka
from tests.kafka.streams import stream

needs_broker = pytest.mark.kafka
PASSWORD = "only-for-this-test"


def refusal(deployment, command="serve", *arguments, **options):
    code, output = deployment.run(command, *arguments, **options)
    assert (code, "Traceback" in output) == (1, False), output
    return output


def serve_a_little(deployment):
    deployment.send(stream(20))
    worker = deployment.start()
    deployment.drain()
    assert worker.stop() == 0


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ('output_topic = "a b"', "cannot name a topic"),
        ('input_topic = "a"\noutput_topic = "a"', "two roles"),
        ('key_file = "a"', "go together"),
        ('ca_file = "a"\ntls = false', "need TLS"),
        ('password = "a"', "not a setting"),
    ],
)
def test_settings_that_cannot_work_are_refused(lines, cause):
    with pytest.raises(SettingError, match=cause):
        parse_config(f"[kafka]\n{lines}")


def test_a_password_is_not_sent_in_the_clear_by_default():
    assert parse_config('[kafka]\nsasl_mechanism = "PLAIN"').kafka.tls


@needs_broker
def test_no_broker(deploy):
    deployment, address = deploy(partitions=0, connect_timeout_ms=500), f"127.0.0.1:{free_port()}"
    assert f"no Kafka broker answered at {address}" in refusal(
        deployment, "serve", "--brokers", address
    )


@needs_broker
def test_missing_topics_until_they_are_created(deploy):
    deployment = deploy(partitions=0)
    assert "streamconf topics" in refusal(deployment)
    assert "created, 3 partitions" in deployment.run("topics", "--partitions", "3")[1]
    assert "exists, 3 partitions" in deployment.run("topics")[1]
    assert "need the same number" in refusal(deployment, "topics", "--partitions", "5")
    code, output = deployment.run("check")
    assert (code, "Partition 2 has no state yet" in output) == (0, True)


@needs_broker
def test_unequal_and_changed_partition_counts(deploy):
    deployment = deploy()
    serve_a_little(deployment)
    for topic, cause in [
        (deployment.settings.input_topic, "need equal partition counts"),
        (deployment.settings.state_topic, "had 2 partitions when the state was stored and has 3"),
    ]:
        with KafkaAdminClient(bootstrap_servers=deployment.address) as admin:
            admin.create_partitions({topic: 3})
            admin.wait_for_topics([topic])
        assert cause in refusal(deployment)


@needs_broker
def test_a_state_topic_that_would_lose_records(deploy):
    deployment = deploy()
    deployment.configure(state_topic="{group}-alarms", alarm_topic="{group}-state")
    assert "retention.ms=604800000, which would lose state" in refusal(deployment)


@needs_broker
def test_a_config_that_does_not_fit_the_stored_state(deploy):
    deployment = deploy()
    serve_a_little(deployment)
    deployment.configure("[calibration]\nconfidence_level = 0.8")
    for command in "check", "serve":
        assert "does not fit the stored state: confidence_level" in refusal(deployment, command)


@pytest.fixture(scope="module")
def secure_broker(tmp_path_factory):
    """It asks for a client certificate on SSL, and for a password on SASL_SSL."""
    require_kafka()
    if not shutil.which("openssl"):
        pytest.skip("`openssl` makes the test's certificates, and is not on PATH")
    folder = tmp_path_factory.mktemp("secure")
    for name in "own", "stranger":
        request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost"
        output = f"-addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.crt"
        subprocess.run(
            f"openssl {request} {output}".split(), cwd=folder, check=True, capture_output=True
        )
    (folder / "both.pem").write_text(
        (folder / "own.key").read_text() + (folder / "own.crt").read_text()
    )
    login = (
        f'org.apache.kafka.common.security.plain.PlainLoginModule required user_ada="{PASSWORD}";'
    )
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "both.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "own.crt",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
    }
    with Broker(folder, protocols=["SSL", "SASL_SSL"], settings=settings) as running:
        yield running


def credentials(password):
    return {"STREAMCONF_KAFKA_USERNAME": "ada", "STREAMCONF_KAFKA_PASSWORD": password}


@needs_broker
@pytest.mark.parametrize("protocol", ["SSL", "SASL_SSL"])
def test_tls_and_sasl(secure_broker, tmp_path, client, protocol):
    certificate, key = (str(secure_broker.folder / name) for name in ("own.crt", "own.key"))
    by_certificate = {"certificate_file": certificate, "key_file": key}
    with Deployment(secure_broker.address, tmp_path, partitions=1) as deployment:
        deployment.configure(
            client=client,
            brokers=[secure_broker.addresses[protocol]],
            ca_file=certificate,
            **(by_certificate if protocol == "SSL" else {"sasl_mechanism": "PLAIN"}),
        )
        deployment.send(stream(20))
        worker = deployment.start("--log-level", "debug", environment=credentials(PASSWORD))
        deployment.drain()
        assert len(deployment.read(deployment.settings.output_topic)) == 20
        assert PASSWORD not in worker.text


@needs_broker
@pytest.mark.parametrize(
    ("authority", "password", "cause"),
    [
        ("own.crt", "a-wrong-password", "authentication failed"),
        ("stranger.crt", PASSWORD, "TLS failed"),
        ("own.crt", "", "set the variable STREAMCONF_KAFKA_PASSWORD"),
    ],
)
def test_a_refused_connection_names_its_cause(secure_broker, tmp_path, authority, password, cause):
    with Deployment(secure_broker.address, tmp_path, partitions=0) as deployment:
        deployment.configure(
            brokers=[secure_broker.addresses["SASL_SSL"]],
            ca_file=str(secure_broker.folder / authority),
            sasl_mechanism="PLAIN",
            connect_timeout_ms=5000,
        )
        output = refusal(
            deployment, "serve", "--log-level", "debug", environment=credentials(password)
        )
        assert cause in output
        assert not password or password not in output
