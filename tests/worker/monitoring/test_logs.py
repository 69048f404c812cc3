import json
import logging

import pytest
import structlog

from worker.config.root import LogConfig
from worker.monitoring.logs import configure_logging

log = structlog.get_logger()


@pytest.fixture
def configure(monkeypatch):
    def configure(**keys):
        monkeypatch.setattr(logging.root, "handlers", [])
        configure_logging(LogConfig(**keys))

    yield configure
    logging.captureWarnings(False)
    structlog.reset_defaults()


def test_logs_are_json_on_stderr_when_that_is_not_a_terminal(configure, capsys):
    configure()
    log.debug("too fine")
    log.info("started", workers=2)
    out, err = capsys.readouterr()
    entry = json.loads(err)
    assert (out, entry["event"], entry["level"], entry["workers"]) == ("", "started", "info", 2)


def test_libraries_log_only_warnings_even_when_we_debug(configure, capsys):
    configure(level="DEBUG")
    library = logging.getLogger("some.library")
    library.setLevel(logging.DEBUG)
    library.debug("sending value=%r", b"my private words")
    library.warning("node %d is away", 1)
    entry = json.loads(capsys.readouterr().err)
    assert (entry["logger"], entry["event"]) == ("some.library", "node 1 is away")


@pytest.mark.parametrize("form", ["json", "text"])
def test_secrets_and_local_variables_stay_out(configure, capsys, form):
    configure(format=form)
    secret, comment = "hunter" + "2", "my private " + "words"
    log.info("connecting", url=f"redis://kim:{secret}@a/0", sasl_plain_password=secret)
    logging.getLogger("some.library").error("GET /analyze?key=%s failed", secret)
    try:
        raise ValueError(f"cannot reach rediss://:p@{secret}@a with {len(comment)}")
    except ValueError as error:
        log.exception("failed", error=error)
    err = capsys.readouterr().err
    assert "Traceback" in err
    assert secret not in err
    assert comment not in err


def test_an_id_cannot_steer_the_terminal(configure, capsys):
    configure(format="text")
    log.info("skipped", id="\x1b[2J\nforged")
    err = capsys.readouterr().err
    assert "\x1b" not in err
    assert err.count("\n") == 1
