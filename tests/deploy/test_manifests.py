"""The example config, the image's recipe, Compose, Kubernetes and the systemd unit."""

import json
import re
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from tests.fixtures.deploy import DEPLOY, ROOT
from worker.config import Config, load_config
from worker.monitoring.health import LIVE_PATH, READY_PATH

EXAMPLE = DEPLOY / "config/flagline.toml"
MOUNTED_CONFIG = "/etc/flagline/flagline.toml"
SECRETS = {"redis-url": "redis://redis.example:6379/0", "api-keys": "first,second"}


@pytest.fixture
def config_under(monkeypatch):
    """The config that a container would load. A key that does not exist raises."""

    def load(path, env):
        with monkeypatch.context() as patch:
            for name, value in env.items():
                assert re.fullmatch(r"FLAGLINE_\w+__\w+", name)
                patch.setenv(name, value)
            return load_config(path)

    return load


def test_the_example_config_holds_the_defaults():
    assert load_config(EXAMPLE).model_dump() | {"rules": ()} == Config().model_dump()


def test_the_example_configs_examples_load(tmp_path):
    toml = re.sub(r"(?m)^#(?=\S)", "", EXAMPLE.read_text())
    (tmp_path / "flagline.toml").write_text(toml)
    (tmp_path / "secrets").mkdir()
    for name in re.findall(r'_file = "(.*)"', toml):
        (tmp_path / name).write_text("hush\n")

    config = load_config(tmp_path / "flagline.toml")

    assert config.kafka.client["sasl_plain_password"] == "hush"
    assert config.communities["gaming"].thresholds.toxic.review == 0.8


def test_the_image_copies_files_that_exist_and_are_not_ignored():
    recipe = (DEPLOY / "Dockerfile").read_text()
    sources = {
        name
        for line in re.findall(r"(?m)^COPY (?!--from)(.*) \S+$", recipe)
        for name in line.split()
    }

    let_in = re.findall(r"(?m)^!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text())
    assert sources == set(let_in)
    assert [name for name in sources if not (ROOT / name).exists()] == []


def test_compose_is_valid_and_its_services_fit_together(tool, config_under):
    arguments = ["-f", DEPLOY / "compose.yaml", "config", "--format", "json"]
    services = json.loads(tool("docker-compose", *arguments, API_KEY="a-key"))["services"]
    names = ("worker", "http", "desk")
    worker, http, desk = (config_under(EXAMPLE, services[name]["environment"]) for name in names)

    created = re.findall(r"--topic (\S+)", services["topics"]["command"][0])
    assert set(created) == set(worker.kafka.topics.values())
    assert http.kafka.decisions_topic == worker.kafka.decisions_topic
    (address,) = worker.kafka.bootstrap_servers
    assert address in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    for name, port in [("worker", worker.monitoring.port), ("http", http.serve.port)]:
        assert f":{port}{READY_PATH}" in services[name]["healthcheck"]["test"][-1]
        assert services[name]["command"][-1] == MOUNTED_CONFIG
        assert services[name]["volumes"][0]["source"] == str(EXAMPLE.parent)
    assert http.serve.api_keys
    assert "." in services["http"]["networks"]["default"]["aliases"][0]
    assert desk.kafka.topics == worker.kafka.topics
    assert f":{desk.desk.port}/healthz" in services["desk"]["healthcheck"]["test"][-1]
    assert services["desk"]["volumes"][1]["target"] in desk.desk.database.get_secret_value()
    published = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in published} == {"127.0.0.1"}


@pytest.fixture(scope="module")
def objects(tool):
    built = yaml.safe_load_all(tool("kubectl", "kustomize", DEPLOY / "kubernetes"))
    return {(each["kind"], each["metadata"]["name"]): each for each in built}


def test_kubernetes_objects_fit_their_schemas(objects):
    for (kind, _), each in objects.items():
        if kind != "ScaledObject":  # KEDA's, whose schema is not at hand
            kubernetes_validate.validate(each, "1.36", strict=True)


@pytest.mark.parametrize(("name", "section"), [("worker", "monitoring"), ("http", "serve")])
def test_each_pod_is_probed_where_its_config_listens(objects, config_under, name, section):
    pod = objects["Deployment", f"flagline-{name}"]["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    env = {e["name"]: SECRETS[e["valueFrom"]["secretKeyRef"]["key"]] for e in container["env"]}
    config = config_under(DEPLOY / "kubernetes/flagline.toml", env)

    listening = getattr(config, section)
    (port,) = container["ports"]
    assert (listening.host, listening.port) == ("0.0.0.0", port["containerPort"])
    assert pod["metadata"]["annotations"]["prometheus.io/port"] == str(listening.port)
    assert container["livenessProbe"]["httpGet"] == {"path": LIVE_PATH, "port": port["name"]}
    assert container["readinessProbe"]["httpGet"] == {"path": READY_PATH, "port": port["name"]}
    assert container["args"][-1] == MOUNTED_CONFIG
    config_map = objects["ConfigMap", pod["spec"]["volumes"][0]["configMap"]["name"]]
    assert Path(MOUNTED_CONFIG).name in config_map["data"]
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert container["resources"]["limits"]


def test_the_desks_pod_keeps_its_database_on_its_volume(objects):
    config = load_config(DEPLOY / "kubernetes/flagline.toml")
    pod = objects["Deployment", "flagline-desk"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]

    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    (data,) = (volume for volume in pod["volumes"] if "persistentVolumeClaim" in volume)
    assert ("PersistentVolumeClaim", data["persistentVolumeClaim"]["claimName"]) in objects
    assert config.desk.database.get_secret_value().startswith(f"sqlite:///{mounts[data['name']]}/")
    assert container["ports"][0]["containerPort"] == config.desk.port
    assert {"review_topic", "decisions_topic"} <= config.kafka.topics.keys()


def test_scaling_watches_the_lag_of_the_workers_own_group(objects):
    kafka = load_config(DEPLOY / "kubernetes/flagline.toml").kafka
    scaling = objects["ScaledObject", "flagline-worker"]["spec"]

    watched = scaling["triggers"][0]["metadata"]
    assert ("Deployment", scaling["scaleTargetRef"]["name"]) in objects
    assert watched["bootstrapServers"] == ",".join(kafka.bootstrap_servers)
    assert (watched["consumerGroup"], watched["topic"]) == (kafka.group_id, kafka.comments_topic)


def test_systemd_accepts_the_unit(tool, tmp_path):
    unit = tmp_path / "flagline@run.service"
    text = (DEPLOY / "flagline@.service").read_text()
    unit.write_text(text.replace("/opt/flagline/bin/flagline", sys.executable))  # must exist

    assert tool("systemd-analyze", "verify", unit) == ""
