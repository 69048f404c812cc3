import re
from pathlib import Path

import pytest

from models.labels import LABELS
from worker.config import Config, load_config
from worker.config.base import ConfigError
from worker.config.policy import ThresholdsConfig
from worker.config.schema import dotted_keys

DOCS = Path(__file__).parents[3] / "docs"


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(toml="", **environment):
        path = tmp_path / "flagline.toml"
        path.write_bytes(toml.encode() if isinstance(toml, str) else toml)
        for name, value in environment.items():
            monkeypatch.setenv(f"FLAGLINE_{name}", value)
        return load_config(path)

    return load


def test_every_key_has_a_default(load):
    assert load() == load_config(None) == Config()


def test_a_file_from_windows(load):
    assert load('\ufeff[kafka]\r\ngroup_id = "café"\r\n').kafka.group_id == "café"


def test_the_environment_overrides_only_its_key(load):
    config = load(
        "[thresholds]\ntoxic = { review = 0.5, hide = 0.9 }\n[communities.Gaming]",
        THRESHOLDS__TOXIC__REVIEW="0.7",
        COMMUNITIES__GAMING__THRESHOLDS__TOXIC='{ hide = "never" }',
        REPEAT_OFFENDERS__ENABLED="true",
        KAFKA__GROUP_ID="007",
        KAFKA__FLAGS_TOPIC="",
    )
    assert dict(config.thresholds.toxic) == {"review": 0.7, "hide": 0.9}
    assert config.communities["Gaming"].thresholds.toxic.hide == "never"
    assert config.repeat_offenders.enabled
    assert (config.kafka.group_id, config.kafka.flags_topic) == ("007", "flags")


@pytest.mark.parametrize("value", ["a:1, b:2", '["a:1", "b:2"]', "['a:1', 'b:2']"])
def test_lists_in_the_environment(load, value):
    assert list(load(KAFKA__BOOTSTRAP_SERVERS=value).kafka.bootstrap_servers) == ["a:1", "b:2"]


def test_client_options_get_their_types_but_passwords_stay_text(load):
    config = load(
        KAFKA__CLIENT__REQUEST_TIMEOUT_MS="40000",
        KAFKA__CLIENT__SSL_CHECK_HOSTNAME="false",
        KAFKA__CLIENT__SASL_PLAIN_USERNAME="42",
        KAFKA__CLIENT__SASL_PLAIN_PASSWORD="1234",
    )
    assert config.kafka.client == {
        "request_timeout_ms": 40000,
        "ssl_check_hostname": False,
        "sasl_plain_username": "42",
        "sasl_plain_password": "1234",
    }


def test_other_programs_variables_are_left_alone(load):
    assert load(SERVICE_HOST="10.0.0.1", SERVE_PORT="tcp://10.0.0.1:80") == Config()


def test_a_community_that_changes_nothing_is_still_known(load):
    assert list(load("[communities.news]").communities) == ["news"]


def test_paths_are_relative_to_the_file_or_to_the_working_folder(load, tmp_path):
    toml = '[model]\npath = "ours.flagline"'
    assert load(toml).model.path == tmp_path / "ours.flagline"
    assert load(toml, MODEL__PATH="other.flagline").model.path == Path("other.flagline")


def test_secrets_come_from_files_and_are_not_printed(load, tmp_path):
    (tmp_path / "url").write_text("redis://:hunter2@localhost\n")
    (tmp_path / "password").write_text("hunter2\n")
    config = load(
        '[redis]\nurl_file = "url"',
        KAFKA__CLIENT__SASL_PLAIN_PASSWORD_FILE=str(tmp_path / "password"),
    )
    assert config.redis.url.get_secret_value() == "redis://:hunter2@localhost"
    assert config.kafka.client == {"sasl_plain_password": "hunter2"}
    assert "hunter2" not in f"{config} {config!r}"


def test_phrases_come_from_a_file_one_to_a_line(load, tmp_path):
    (tmp_path / "blocked.txt").write_text("buy now\r\n\r\n[ad] well, well\r\n")
    phrases = load('[phrases]\nblocked_file = "blocked.txt"\nallowed = "oh, hell"').phrases
    assert phrases.blocked == ("buy now", "[ad] well, well")
    assert phrases.allowed == ("oh, hell",)


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("[kafak]", "unknown key kafak; did you mean kafka?"),
        ("[kafka]\ngroupid = 'hunter2'", "did you mean kafka.group_id?"),
        ("group_id = 'a'", "did you mean kafka.group_id?"),
        ("[communities.a]\ntoxic = {}", "did you mean communities.a.thresholds.toxic"),
        ("[model]\nzzz = 1", "unknown key model.zzz; the keys there are path"),
        ("[thresholds]\ntoxic = 0.5", "thresholds.toxic: must be a table, such as"),
        ("[thresholds.toxic]\nreview = 60", "toxic.review: must be a score from 0 to 1"),
        ("[thresholds.toxic]\nreview = nan", "toxic.review: must be a score from 0 to 1"),
        ("[thresholds.toxic]\nreview = 0.9\nhide = 0.5", "review must not be above hide"),
        ("[repeat_offenders]\nreview = 0.01", "repeat_offenders.review: must be greater"),
        ("[phrases]\nblocked = [' ']", "phrases.blocked: ' ' has nothing visible"),
        ("[input]\nmarkup = 'rst'", "input.markup: must be 'plain', 'markdown'"),
        ("[input.fields]\nauthor_id = 'text.by'", "author_id is read from inside text"),
        ("[redis]\nurl = ['hunter2']", "redis.url: must be"),
        ("[redis]\nurl = redis://:hunter2@host", "not valid TOML: Invalid value (at line 2"),
        ("[redis]\nurl_file = 'nowhere'", "nowhere for redis.url_file"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("[kafka]".encode("utf-16"), "save it as UTF-8"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_mistake_is_named_with_its_file_and_without_its_value(load, toml, message):
    with pytest.raises(ConfigError, match=re.escape(message)) as error:
        load(toml)
    assert "flagline.toml" in str(error.value)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("REDIS__URI", "unknown key redis.uri; did you mean redis.url?"),
        ("REDIS_URL", "did you mean FLAGLINE_REDIS__URL?"),
        ("KAFKA__PUBLISH", "kafka.publish: must be"),
        ("KAFKA__PUBLISH__X", "kafka.publish: must be"),
    ],
)
def test_a_mistake_in_the_environment_names_the_variable(load, name, message):
    with pytest.raises(ConfigError, match=f"FLAGLINE_{name}.*{re.escape(message)}") as error:
        load(**{name: "hunter2"})
    assert "hunter2" not in str(error.value)


def test_every_score_can_have_thresholds():
    assert tuple(ThresholdsConfig.model_fields) == LABELS


def test_every_key_is_documented():
    pages = "".join(path.read_text() for path in DOCS.glob("*.md"))
    first_cells = " ".join(re.findall(r"^\|([^|]*)\|", pages, re.MULTILINE))
    documented = {
        part for name in re.findall(r"`\[?([\w.]+)", first_cells) for part in name.split(".")
    }
    assert [key for key in dotted_keys(Config) if key.split(".")[-1] not in documented] == []


def test_the_examples_in_the_docs_load(load):
    examples = re.findall(r"```toml\n(.*?)```", (DOCS / "config.md").read_text(), re.DOTALL)
    assert examples
    for example in examples:
        assert load(example) != Config()
