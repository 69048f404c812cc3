"""Everything that the worker needs, tried once. It joins no group and changes no history."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, Literal, NamedTuple

from kafka import codec
from kafka.admin import ACLOperation

from features.errors import FlaglineError
from models.file import load_model
from worker.config import Config, load_config
from worker.history.redis.checks import settings_warnings
from worker.history.redis.ledger import RedisLedger
from worker.inputs import Parser, Rejection, Skipped
from worker.pipeline import Pipeline
from worker.stream.kafka.clients import (
    explaining_errors,
    open_consumer,
    read_ranges,
    require_topics,
    stored_ranges,
)
from worker.stream.kafka.producing import Producer

_CODECS = {"snappy": "python-snappy", "lz4": "lz4", "zstd": "zstandard"}
_SAMPLE_PER_PARTITION = 100

Note = tuple[Literal["ok", "warning", "failed"], str]


class Finding(NamedTuple):
    subject: str
    status: str
    message: str
    """For a warning or a failure, it says how to mend it."""


def run_checks(config_path: Path | None) -> Iterator[Finding]:
    """One failure does not hide the next, unless it is the config's."""
    try:
        config = load_config(config_path)
    except FlaglineError as error:
        yield Finding("config", "failed", str(error))
        return
    yield Finding("config", "ok", str(config_path or "the defaults"))
    checks: dict[str, Callable[[Config], Iterator[Note]]] = {
        "model": _model,
        "codecs": _codecs,
        "kafka": _kafka,
        "redis": _redis,
    }
    for subject, check in checks.items():
        try:
            for status, message in check(config):
                yield Finding(subject, status, message)
        except FlaglineError as error:
            yield Finding(subject, "failed", str(error))


def _model(config: Config) -> Iterator[Note]:
    pipeline = Pipeline(config, load_model(config.model.path))
    pipeline.warm_up()
    yield "ok", f"{pipeline.model.id} scores {', '.join(pipeline.model.labels)}"


def _codecs(_config: Config) -> Iterator[Note]:
    missing = [name for name in _CODECS if not getattr(codec, f"has_{name}")()]
    for name in missing:
        yield "failed", f"records compressed with {name} cannot be read; install {_CODECS[name]}"
    if not missing:
        yield "ok", ", ".join(["gzip", *_CODECS])


def _kafka(config: Config) -> Iterator[Note]:
    kafka = config.kafka
    with closing(open_consumer(kafka, kafka.group_id)) as consumer, explaining_errors():
        Producer(kafka).close()
        yield "ok", f"reached {', '.join(kafka.bootstrap_servers)}"
        described = require_topics(consumer, kafka.topics)
        yield "ok", f"found the topics {', '.join(kafka.topics.values())}"
        for topic in kafka.topics.values():
            if topic in kafka.input_topics:
                continue
            stored_ranges(consumer, topic)  # which reaches each partition's leader
            allowed = described[topic].authorized_operations
            if allowed and ACLOperation.WRITE not in allowed:
                yield "failed", f"this user may not write to {topic}; grant it Write on the topic"
        for topic in kafka.input_topics:
            stored = stored_ranges(consumer, topic)
            yield _progress(consumer, topic, stored, config)
            yield from _sample(consumer, topic, stored, config)


def _progress(consumer: Any, topic: str, stored: dict[Any, range], config: Config) -> Note:
    group = config.kafka.group_id
    commits = [(consumer.committed(part, timeout_ms=10_000), span) for part, span in stored.items()]
    if all(offset is None for offset, _ in commits):
        return "ok", f"the group {group} has not read {topic} yet"
    if lost := sum(max(0, span.start - offset) for offset, span in commits if offset is not None):
        return "warning", (
            f"{lost:,} records of {topic} expired before {group} read them; "
            "raise the topic's retention.ms, or keep a worker running"
        )
    lag = sum(len(range(offset or span.start, span.stop)) for offset, span in commits)
    return "ok", f"the group {group} is {lag:,} records behind on {topic}"


def _sample(consumer: Any, topic: str, stored: dict[Any, range], config: Config) -> Iterator[Note]:
    """The newest records show whether the field mapping fits."""
    newest = {part: span[-_SAMPLE_PER_PARTITION:] for part, span in stored.items()}
    parser, good, causes = Parser(config), 0, []
    parse = parser.decisions if topic == config.kafka.decisions_topic else parser.comments
    for batch in read_ranges(consumer, newest, config.kafka.batch_records):
        for records in batch.records.values():
            for event in parse(records.values, records.times(0), records.keys, records.headers):
                if isinstance(event, Rejection):
                    causes.append(event.detail)
                elif not isinstance(event, Skipped):
                    good += 1
    if causes:
        yield (
            "warning",
            (
                f"{len(causes):,} of the newest {good + len(causes):,} records of {topic} would be "
                f"dead letters ({max(set(causes), key=causes.count)}); see [input.fields]"
            ),
        )
    elif good:
        yield "ok", f"the newest {good:,} records of {topic} are valid"


def _redis(config: Config) -> Iterator[Note]:
    with closing(RedisLedger(config)) as ledger:
        ledger.probe()
        yield "ok", f"{ledger.address} takes writes and scripts"
        for warning in settings_warnings(ledger):
            yield "warning", warning
