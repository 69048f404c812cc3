from datetime import UTC, datetime

import pytest

from features.errors import FlaglineError
from worker.config import load_config


@pytest.fixture
def load(tmp_path):
    def load(text):
        path = tmp_path / "flagline.toml"
        path.write_text(f"[kafka]\n{text}")
        return load_config(path).kafka

    return load


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('flags_topic = "comments"', "comments_topic and flags_topic must be different"),
        ('dead_letter_topic = "comments"', "must be different"),
        ('comments_topic = "my comments"', "kafka.comments_topic"),
        ('bootstrap_servers = ["kafka://host:9092"]', "must be host:port"),
        ('bootstrap_servers = ["host:port"]', "must be host:port"),
        ("bootstrap_servers = []", "kafka.bootstrap_servers"),
        ('start_from = "yesterday"', '"earliest", "latest" or a time'),
        ("consumer.enable_auto_commit = true", "commits only what it has delivered"),
        ('client.auto_offset_reset = "latest"', "use kafka.start_from"),
        ("producer.enable_idempotence = true", "cannot be true"),
        ("producer.acks = 0", "acks must be one of"),
        ('client."security.protocol" = "SSL"', "did you mean security_protocol"),
        ("producer.session_timeout_ms = 1", "not a producer setting"),
        ('consumer.session_timeout_ms = "6s"', "must be a number"),
        ('client.ssl_check_hostname = "false"', "must be true or false"),
        ('client.security_protocol = "TLS"', "security_protocol must be one of"),
        ('client.security_protocol = "SASL_SSL"', "need each other"),
        ('client.sasl_mechanism = "PLAIN"', "need each other"),
        ('consumer.partition_assignment_strategy = "sticky"', "one of range, roundrobin, coop"),
        ('oauth.token_url = "file:///etc/token"', "kafka.oauth.token_url"),
        (
            'client = {security_protocol = "SASL_SSL", sasl_mechanism = "OAUTHBEARER"}',
            "needs token_url, client_id and client_secret",
        ),
        (
            'client = {security_protocol = "SASL_SSL", sasl_mechanism = "PLAIN"}',
            "PLAIN needs sasl_plain_username",
        ),
    ],
)
def test_a_setting_that_cannot_work_is_named(load, text, message):
    with pytest.raises(FlaglineError, match=message):
        load(text)


@pytest.mark.parametrize(
    "spelling", ["2027-01-02", '"2027-01-02"', "2027-01-02T01:00:00+01:00", '"2027-01-02 00:00"']
)
def test_start_from_takes_a_time(load, spelling):
    assert load(f"start_from = {spelling}").start_from == datetime(2027, 1, 2, tzinfo=UTC)


@pytest.mark.parametrize("spelling", ["[0, 10]", '"0.10"'])
def test_api_version_becomes_the_tuple_that_the_library_needs(load, spelling):
    assert load(f"client.api_version = {spelling}").client == {"api_version": (0, 10)}
