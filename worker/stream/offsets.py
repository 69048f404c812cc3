"""Where to read when the group has no usable offset."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import structlog

from worker.config.kafka import KafkaConfig
from worker.monitoring.metrics import WorkerMetrics
from worker.stream.kafka.clients import partitions_of

log = structlog.get_logger()


def first_offsets(consumer: Any, config: KafkaConfig, missing: set[Any]) -> dict[Any, int]:
    """Where to begin in partitions with no commit; for a new group, in all of its partitions.

    `start_from` is for a new group only. A partition added later is read from its beginning, or
    the comments that reached it before the rebalance would be lost.
    """
    everything = {*partitions_of(consumer, config.input_topics), *missing}
    commits = {part: consumer.committed(part, timeout_ms=10_000) for part in everything}
    if any(offset is not None for offset in commits.values()):
        # Another worker may have chosen our start since we found none.
        earliest = consumer.beginning_offsets(missing)
        return {part: commits[part] or earliest[part] for part in missing}
    log.info("starting a new group", group=config.group_id, start_from=str(config.start_from))
    if config.start_from == "earliest":
        return dict(consumer.beginning_offsets(everything))
    offsets = dict(consumer.end_offsets(everything))
    if isinstance(config.start_from, datetime):
        milliseconds = max(0, int(config.start_from.timestamp() * 1000))
        found = consumer.offsets_for_times(dict.fromkeys(everything, milliseconds))
        offsets |= {partition: first.offset for partition, first in found.items() if first}
    return offsets


def resume_after_gap(consumer: Any, wanted: Mapping[Any, int], metrics: WorkerMetrics) -> None:
    """Go on from the earliest record where the wanted offset has expired, or is past the end."""
    for partition, earliest in consumer.beginning_offsets(list(wanted)).items():
        expired = max(0, earliest - wanted[partition])
        log.error(
            "records expired before they were read" if expired else "the topic has become shorter",
            topic=partition.topic,
            partition=partition.partition,
            wanted=wanted[partition],
            resuming_at=earliest,
            expired=expired,
        )
        metrics.offset_resets.inc()
        metrics.expired.inc(expired)
        consumer.seek(partition, earliest)


def resume_after_truncation(
    consumer: Any, forks: Mapping[Any, Any], metrics: WorkerMetrics
) -> None:
    """A new leader lacks records that we read. Go back to where its log differs, if it knows."""
    for partition, fork in forks.items():
        offset = fork.offset if fork else consumer.beginning_offsets([partition])[partition]
        log.error(
            "the topic has become shorter",
            topic=partition.topic,
            partition=partition.partition,
            resuming_at=offset,
        )
        metrics.offset_resets.inc()
        consumer.seek(partition, offset)
