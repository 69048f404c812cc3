"""`flagline desk`: the pages, and a thread for each job behind them.

Moderators can work while Kafka or the platform is away. A job that fails is tried again, and the
pages say why it is stuck.
"""

import gc
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import structlog
from sqlalchemy.exc import DBAPIError

from features.errors import FlaglineError
from worker.config import load_config
from worker.desk import accounts, erasure
from worker.desk.pages.access import Desk
from worker.desk.pages.app import create_server
from worker.desk.storage.database import cause_of, open_database
from worker.desk.topics import DecisionSender, TopicReader
from worker.desk.totals import DAY
from worker.desk.webhooks import WebhookSender
from worker.monitoring.logs import configure_logging
from worker.stream.kafka.clients import quieten_library
from worker.web.listening import listen

_RETRY_SECONDS = 2
_STOP_SECONDS = 10

log = structlog.get_logger()


class _Job(NamedTuple):
    """`step` returns whether it found work. `reset` drops its connections, to be made anew."""

    name: str
    step: Callable[[], bool]
    reset: Callable[[], None] = lambda: None
    pause: float = 0.25


def serve(config_path: Path | None, host: str | None, port: int | None) -> None:
    """Serve until SIGTERM or Ctrl-C. `host` and `port` override the config's."""
    config = load_config(config_path)
    configure_logging(config.log)
    quieten_library(config.log.level)
    if not (config.kafka.review_topic and config.kafka.decisions_topic):
        raise FlaglineError(
            "the desk needs kafka.review_topic and kafka.decisions_topic, as does the worker that "
            'feeds it; add review_topic = "review" and decisions_topic = "decisions" to [kafka]'
        )
    host, port = host or config.desk.host, config.desk.port if port is None else port
    with (
        listen(host, port) as listener,
        closing(open_database(config.desk, config_path)) as database,
    ):
        desk = Desk(config, database, str(config_path) if config_path else None)
        with database.read() as db:
            if not (accounts.names(db) or config.desk.user_header):
                log.warning("nobody can log in yet; run: flagline desk add-user NAME")
        server = create_server(desk)
        # uvicorn passes a signal on after stopping, which would make the exit status a failure.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        name, port = f"[{host}]" if ":" in host else host, listener.getsockname()[1]
        log.info("serving", url=f"http://{name}:{port}/", database=database.name)
        gc.freeze()  # a full collection over the libraries' objects would stall a page
        with _running(desk):
            server.run([listener])
    log.info("stopped")


def _jobs(desk: Desk) -> Iterator[_Job]:
    config, database = desk.config, desk.database
    reader = TopicReader(config, database)
    sender = DecisionSender(config, database, reader)
    yield _Job("reading from Kafka", reader.step, reader.close)
    yield _Job("sending to Kafka", sender.step, sender.close)
    if (url := config.desk.webhook.url) and (secret := config.desk.webhook.secret):
        webhooks = WebhookSender(database, url.get_secret_value(), secret.get_secret_value())
        yield _Job("sending webhooks", webhooks.step)

    def erase_old_text() -> bool:
        with database.write() as db:
            if erasure.expire_text(db, time.time() - config.desk.text_days * DAY):
                return True
        database.scrub()
        return False

    yield _Job("erasing old text", erase_old_text, pause=10)


@contextmanager
def _running(desk: Desk) -> Iterator[None]:
    stop = threading.Event()
    threads = [
        threading.Thread(target=_repeat, args=(job, desk.troubles, stop), daemon=True)
        for job in _jobs(desk)
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))


def _repeat(job: _Job, troubles: dict[str, str], stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            found_work = job.step()
        except Exception as error:
            cause = cause_of(error) if isinstance(error, DBAPIError) else str(error)
            if troubles.get(job.name) != cause:
                is_a_fault = not isinstance(error, FlaglineError | DBAPIError)
                log.error(
                    "a job failed and will be retried",
                    job=job.name,
                    cause=cause,
                    exc_info=is_a_fault,
                )
            troubles[job.name] = cause
            job.reset()
            stop.wait(_RETRY_SECONDS)
            continue
        if troubles.pop(job.name, None) is not None:
            log.info("a job works again", job=job.name)
        # Even when busy: a moderator who waits for the database must get a turn.
        stop.wait(0.001 if found_work else job.pause)
    job.reset()
