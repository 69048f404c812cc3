"""TLS with client certificates on Apache Kafka; SASL PLAIN on noida-db, which takes any login."""

import pytest

from examples.servers.kafka import noida_kafka
from features.errors import FlaglineError
from tests.fixtures.workers import RUDE, comment
from worker.config.kafka import KafkaConfig
from worker.stream.kafka.clients import open_consumer, open_producer

LOGIN = {"security_protocol": "SASL_PLAINTEXT", "sasl_plain_username": "flagline"}


@pytest.fixture
def tls(real_broker, kafka_certificates):
    return real_broker.client | {
        "security_protocol": "SSL",
        "ssl_cafile": str(kafka_certificates / "ca.pem"),
        "ssl_certfile": str(kafka_certificates / "client.pem"),
    }


@pytest.fixture
def noida(tmp_path):
    with noida_kafka(tmp_path / "kafka") as broker:
        yield broker


def test_the_worker_runs_over_tls(real_broker, tls, deploy, drain):
    site = deploy(real_broker, bootstrap_servers=[real_broker.address_of("TLS")], client=tls)
    site.send(comment("a", RUDE))
    drain(site)
    assert (site.flagged_ids(), site.lag()) == (["a"], 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ssl_cafile": None}, "is not trusted"),
        ({"ssl_cafile": "missing.pem"}, "cannot load the TLS files"),
        ({"ssl_certfile": None}, "ssl_certfile"),
        ({"security_protocol": "PLAINTEXT"}, r"security_protocol .* \(now PLAINTEXT\)"),
    ],
)
def test_a_tls_mistake_is_named(real_broker, tls, change, message):
    config = KafkaConfig(bootstrap_servers=[real_broker.address_of("TLS")], client=tls | change)
    with pytest.raises(FlaglineError, match=message):
        open_consumer(config)


def test_the_worker_logs_in_with_a_password_from_a_file(noida, deploy, drain, cli, tmp_path):
    (tmp_path / "password").write_text("hunter2\n")
    secret = {"sasl_mechanism": "PLAIN", "sasl_plain_password_file": str(tmp_path / "password")}
    site = deploy(noida, client=LOGIN | secret)
    site.configure(log={"level": "debug"})
    site.send(comment("a", RUDE))
    printed = drain(site) + cli("check", "--config", site.path).out + repr(site.kafka)
    assert site.flagged_ids() == ["a"]
    assert site.kafka.client["sasl_plain_password"] == "hunter2"
    assert "hunter2" not in printed


def test_a_refused_login_is_named_without_the_password(noida):
    secret = {"sasl_mechanism": "SCRAM-SHA-256", "sasl_plain_password": "hunter2"}
    config = KafkaConfig(bootstrap_servers=[noida.address], client=LOGIN | secret)
    with pytest.raises(FlaglineError, match=r"cannot log in .* check sasl_mechanism") as caught:
        open_producer(config)
    assert "hunter2" not in str(caught.value)
