"""TLS, logins and ACLs on Apache Kafka. The token endpoint and MSK's listener are stand-ins."""

import os
import sys
import threading
import uuid
from contextlib import closing

import pytest
from kafka import admin

from examples.servers.process import free_port
from features.errors import FlaglineError
from tests.fixtures.logins import MskListener, TokenEndpoint
from tests.fixtures.workers import RUDE, comment
from worker.config.kafka import KafkaConfig
from worker.stream.kafka import connection
from worker.stream.kafka.clients import open_consumer
from worker.stream.kafka.connection import KafkaUnavailable
from worker.stream.kafka.producing import Producer

PASSWORD = "hunter2"


@pytest.fixture
def tls(kafka_certificates):
    return {
        "security_protocol": "SSL",
        "ssl_cafile": str(kafka_certificates / "ca.pem"),
        "ssl_certfile": str(kafka_certificates / "client.pem"),
    }


@pytest.fixture
def login(real_broker, kafka_certificates):
    """`login(mechanism)` gives the keys of `[kafka]` for a user that does not exist yet."""

    def login(mechanism, user=None, **client):
        client |= {"security_protocol": "SASL_SSL", "sasl_mechanism": mechanism}
        client |= {"ssl_cafile": str(kafka_certificates / "ca.pem")}
        if mechanism.startswith(("PLAIN", "SCRAM")):
            client["sasl_plain_username"] = user or uuid.uuid4().hex
            if "sasl_plain_password_file" not in client:
                client["sasl_plain_password"] = PASSWORD
        return {"bootstrap_servers": [real_broker.address_of("LOGIN")], "client": client}

    return login


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connection, "_LOGIN_SECONDS", 0.2)


def add_user(broker, client):
    mechanism = admin.ScramMechanism[client["sasl_mechanism"].replace("-", "_")]
    user = admin.UserScramCredentialUpsertion(client["sasl_plain_username"], mechanism, PASSWORD)
    with closing(broker.admin()) as administrator:
        administrator.alter_user_scram_credentials([user])


def grant(site, user, *wanted):
    """The ACLs that docs/operations.md lists, or those of some of the config's keys."""
    rights = {"group_id": ("GROUP", "READ")}
    rights |= dict.fromkeys(["comments_topic", "decisions_topic"], ("TOPIC", "READ"))
    rights |= dict.fromkeys(["flags_topic", "dead_letter_topic"], ("TOPIC", "WRITE"))
    for key in wanted or rights:
        allow(site, user, key, *rights[key])


def allow(site, user, key, kind, operation):
    resource = admin.ResourcePattern(admin.ResourceType[kind], getattr(site.kafka, key))
    right = admin.ACLOperation[operation], admin.ACLPermissionType.ALLOW
    with closing(site.broker.admin()) as administrator:
        administrator.create_acls([admin.ACL(f"User:{user}", "*", *right, resource)])


def assert_delivers(site, drain, cli):
    site.configure(log={"level": "debug"})
    site.send(comment("a", RUDE))
    printed = drain(site) + (checked := cli("check", "--config", site.path)).out + repr(site.kafka)
    assert (site.flagged_ids(), site.lag(), checked.code) == (["a"], 0, 0)
    assert PASSWORD not in printed


def test_the_worker_runs_over_tls(real_broker, tls, deploy, drain, cli):
    site = deploy(real_broker, bootstrap_servers=[real_broker.address_of("TLS")], client=tls)
    assert_delivers(site, drain, cli)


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


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_a_password_from_a_file_and_the_documented_acls_are_enough(
    real_broker, login, deploy, drain, cli, tmp_path, mechanism
):
    (tmp_path / "password").write_text(f"{PASSWORD}\n")
    user = "plain" if mechanism == "PLAIN" else uuid.uuid4().hex
    keys = login(mechanism, user, sasl_plain_password_file=str(tmp_path / "password"))
    if mechanism != "PLAIN":
        add_user(real_broker, keys["client"])
    site = deploy(real_broker, **keys)
    grant(site, user)
    assert_delivers(site, drain, cli)


def test_a_wrong_password_ends_the_worker_and_is_not_printed(
    real_broker, login, deploy, cli, impatient
):
    outcome = cli("run", "--config", deploy(real_broker, **login("SCRAM-SHA-512")).path)
    assert outcome.code == 2
    assert "cannot log in" in outcome.err
    assert "sasl_plain_password" in outcome.err
    assert PASSWORD not in outcome.err


def test_a_refusal_that_passes_does_not_blame_the_password(real_broker, login, monkeypatch):
    monkeypatch.setattr(connection, "_LOGIN_SECONDS", 60)
    keys = login("SCRAM-SHA-512", bootstrap_timeout_ms=60_000)
    threading.Timer(1, add_user, [real_broker, keys["client"]]).start()
    with closing(open_consumer(KafkaConfig(**keys))) as consumer:
        assert consumer.connection.outage() is None


def test_each_missing_acl_is_named(real_broker, login, deploy, cli):
    keys = login("SCRAM-SHA-512")
    add_user(real_broker, keys["client"])
    site, user = deploy(real_broker, **keys), keys["client"]["sasl_plain_username"]
    site.send(comment("a", RUDE))

    def refusals():
        checked, ran = (cli(command, "--config", site.path) for command in ("check", "run"))
        assert (checked.code, ran.code) == (1, 2)
        return checked.out, ran.err

    assert all(f"may not see the topic {site.kafka.comments_topic}" in it for it in refusals())

    grant(site, user, "comments_topic", "decisions_topic", "dead_letter_topic")
    allow(site, user, "flags_topic", "TOPIC", "DESCRIBE")
    checked, ran = refusals()
    assert f"may not write to {site.kafka.flags_topic}" in checked
    assert "GroupAuthorizationFailed" in checked
    assert "join kafka.group_id" in ran

    grant(site, user, "group_id")
    worker = site.start_worker()
    assert "grant this user Write" in worker.wait_for_event("waiting for kafka")["cause"]
    assert (site.lag(), site.dead_letters()) == (1, [])
    grant(site, user, "flags_topic")
    worker.wait_for_records(1)
    assert site.flagged_ids() == ["a"]


def test_oauth_gets_a_token_with_client_credentials(real_broker, login, deploy, drain, cli):
    with TokenEndpoint("work:er", PASSWORD) as endpoint:
        site = deploy(real_broker, oauth=endpoint.section(scope="kafka"), **login("OAUTHBEARER"))
        grant(site, "work:er")
        assert_delivers(site, drain, cli)
    assert endpoint.forms[0] == {"grant_type": ["client_credentials"], "scope": ["kafka"]}


def test_oauth_renews_a_token_before_it_expires(real_broker, login, deploy):
    with TokenEndpoint("brief", PASSWORD, seconds=4) as endpoint:
        site = deploy(real_broker, oauth=endpoint.section(), **login("OAUTHBEARER"))
        grant(site, "brief")
        worker = site.start_worker()
        worker.wait_for_status("ok")
        first = len(endpoint.forms)
        worker.wait_until(lambda: len(endpoint.forms) >= first + 4, "new tokens")
        site.send(comment("a", RUDE))
        worker.wait_for_records(1)
    assert site.flagged_ids() == ["a"]


def test_a_refused_client_is_a_mistake_and_an_absent_endpoint_an_outage(login, impatient):
    with TokenEndpoint("worker", "another") as endpoint:
        oauth = endpoint.section(client_secret=PASSWORD)
        with pytest.raises(FlaglineError, match=r"401.*\[kafka.oauth\]") as caught:
            Producer(KafkaConfig(oauth=oauth, **login("OAUTHBEARER")))
    assert caught.type is FlaglineError
    assert PASSWORD not in str(caught.value)
    with pytest.raises(KafkaUnavailable, match="token_url gave no token"):
        Producer(KafkaConfig(oauth=oauth, **login("OAUTHBEARER")))


@pytest.fixture
def aws(monkeypatch, tmp_path):
    """Dummy credentials, and no way for botocore to look for others."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", PASSWORD)
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
    return monkeypatch


def test_msk_gets_a_login_signed_with_the_aws_identity(
    aws, real_broker, kafka_certificates, login, deploy, drain, cli, impatient
):
    pytest.importorskip("botocore")
    with MskListener(real_broker, kafka_certificates / "broker.pem", PASSWORD) as msk:
        keys = login("AWS_MSK_IAM") | {"bootstrap_servers": [msk.address]}
        assert_delivers(deploy(real_broker, **keys), drain, cli)
        aws.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
        with pytest.raises(FlaglineError, match=r"cannot log in.*kafka-cluster:Connect"):
            Producer(KafkaConfig(**keys))


@pytest.mark.parametrize(
    ("missing", "message"),
    [
        ("botocore", "'msk' extra"),
        ("AWS_DEFAULT_REGION", "set AWS_DEFAULT_REGION"),
        ("AWS_ACCESS_KEY_ID", "no AWS credentials"),
    ],
)
def test_what_msk_lacks_is_no_outage(aws, missing, message):
    if missing == "botocore":
        aws.setitem(sys.modules, "botocore.session", None)
    else:
        pytest.importorskip("botocore")
        aws.delenv(missing)
    client = {"security_protocol": "SASL_SSL", "sasl_mechanism": "AWS_MSK_IAM"}
    with pytest.raises(FlaglineError, match=message) as caught:
        Producer(KafkaConfig(bootstrap_servers=[f"127.0.0.1:{free_port()}"], client=client))
    assert caught.type is FlaglineError
