"""The worker's life: start, connect, run the loop, connect again if need be, and stop."""

from contextlib import closing, suppress
from pathlib import Path

import structlog

from worker.garbage import seldom_collecting
from worker.history.redis.ledger import RedisLedger
from worker.inputs import Parser
from worker.monitoring.health import Health
from worker.monitoring.logs import configure_logging
from worker.monitoring.server import serve_monitoring
from worker.reload import Reloader
from worker.stream.consumer import GroupConsumer
from worker.stream.kafka import wire
from worker.stream.kafka.clients import quieten_library
from worker.stream.kafka.connection import KafkaUnavailable
from worker.stream.loop import HistoryLink, Loop
from worker.stream.metrics import WorkerMetrics
from worker.stream.producer import VerdictProducer
from worker.stream.waiting import Backoff, Stop, Stopped

log = structlog.get_logger()


def run_worker(config_path: Path | None, stop: Stop, *, until_caught_up: bool = False) -> None:
    """Return when asked to stop, or caught up. Raises `FlaglineError` if waiting cannot help."""
    reloader = Reloader(config_path, check=Parser)
    pipeline = reloader.current()
    config = pipeline.config
    configure_logging(config.log)
    quieten_library(config.log.level)
    log.info(
        "starting", group=config.kafka.group_id, model=pipeline.model.id, policy=pipeline.policy.id
    )
    del pipeline  # or a reload could never free this model

    health = Health(config.monitoring.stuck_after_seconds)
    metrics = WorkerMetrics(reloader, health)
    backoff = Backoff("kafka", health, stop)
    with (
        serve_monitoring(config.monitoring, health, metrics),
        closing(RedisLedger(config)) as ledger,
        suppress(Stopped),
    ):
        history = HistoryLink(ledger, health, stop, wait=config.redis.on_outage == "wait")
        loop = None
        while True:
            history.probe_if_due()
            try:
                with (
                    closing(GroupConsumer(config.kafka)) as consumer,
                    closing(VerdictProducer(config.kafka, backoff)) as producer,
                ):
                    if loop is None:  # before the first poll joins the group
                        reloader.warm_up()
                        wire.warm_up()
                        loop = Loop(history, reloader, metrics, health, stop)
                    with seldom_collecting():
                        loop.run(consumer, producer, until_caught_up=until_caught_up)
                break
            except KafkaUnavailable as error:
                backoff.wait(error)
    log.info("stopped")
