"""Everything that the worker needs, tried once. It joins no group and changes no history."""

import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, Literal, NamedTuple

from kafka import codec
from kafka.admin import ACLOperation

from features.errors import FlaglineError
from worker.config import Config, load_config
from worker.config.input import InputConfig
from worker.history.redis.checks import settings_warnings
from worker.history.redis.ledger import RedisLedger
from worker.inputs import Parser, Rejection, Skipped
from worker.inputs.recognition import recognise
from worker.reload import Reloader
from worker.stream.kafka.clients import (
    explaining_errors,
    open_consumer,
    read_ranges,
    require_topics,
    stored_ranges,
)
from worker.stream.kafka.producing import Producer
from worker.stream.kafka.wire import Records

_CODECS = {"snappy": "python-snappy", "lz4": "lz4", "zstd": "zstandard"}
_SAMPLE_PER_PARTITION = 100


class Note(NamedTuple):
    status: Literal["ok", "warning", "failed"]
    message: str
    """For a warning or a failure, it says how to mend it."""
    config: str = ""
    """TOML to add to the config file."""


def run_checks(config_path: Path | None) -> Iterator[tuple[str, Note]]:
    """Gives notes with their subject. Only the config's failure hides the next."""
    try:
        config = load_config(config_path)
    except FlaglineError as error:
        yield "config", Note("failed", str(error))
        return
    yield "config", Note("ok", str(config_path or "the defaults"))
    begun: list[str] = []
    checks = {
        "model": _model(config_path),
        "codecs": _codecs(),
        "kafka": _kafka(config, begun),
        "redis": _redis(config, begun),
    }
    for subject, notes in checks.items():
        try:
            for note in notes:
                yield subject, note
        except FlaglineError as error:
            yield subject, Note("failed", str(error))


def _model(config_path: Path | None) -> Iterator[Note]:
    reloader = Reloader(config_path)
    reloader.warm_up()
    for model in {
        scope.model.id: scope.model for scope in reloader.current().policy.scopes
    }.values():
        yield Note("ok", f"{model.id} scores {', '.join(model.labels)}")


def _codecs() -> Iterator[Note]:
    missing = [name for name in _CODECS if not getattr(codec, f"has_{name}")()]
    for name in missing:
        yield Note(
            "failed", f"records compressed with {name} cannot be read; install {_CODECS[name]}"
        )
    if not missing:
        yield Note("ok", ", ".join(["gzip", *_CODECS]))


def _kafka(config: Config, begun: list[str]) -> Iterator[Note]:
    """Adds to `begun` the topics of which the group has read something."""
    kafka = config.kafka
    with closing(open_consumer(kafka, kafka.group_id)) as consumer, explaining_errors():
        Producer(kafka).close()
        yield Note("ok", f"reached {', '.join(kafka.bootstrap_servers)}")
        described = require_topics(consumer, kafka.topics)
        yield Note("ok", f"found the topics {', '.join(kafka.topics.values())}")
        for topic in kafka.topics.values():
            if topic in kafka.input_topics:
                continue
            stored_ranges(consumer, topic)  # which reaches each partition's leader
            allowed = described[topic].authorized_operations
            if allowed and ACLOperation.WRITE not in allowed:
                yield Note(
                    "failed", f"this user may not write to {topic}; grant it Write on the topic"
                )
        for topic in kafka.input_topics:
            stored = stored_ranges(consumer, topic)
            commits = {part: consumer.committed(part, timeout_ms=10_000) for part in stored}
            begun += [topic] * any(commits.values())
            yield _progress(topic, stored, commits, kafka.group_id)
            yield from _sample(consumer, topic, stored, config)


def _progress(topic: str, stored: dict[Any, range], commits: dict[Any, int], group: str) -> Note:
    if all(offset is None for offset in commits.values()):
        return Note("ok", f"the group {group} has not read {topic} yet")
    spans = [(commits[partition], span) for partition, span in stored.items()]
    if lost := sum(max(0, span.start - offset) for offset, span in spans if offset is not None):
        return Note(
            "warning",
            f"{lost:,} records of {topic} expired before {group} read them; "
            "raise the topic's retention.ms, or keep a worker running",
        )
    lag = sum(len(range(offset or span.start, span.stop)) for offset, span in spans)
    return Note("ok", f"the group {group} is {lag:,} records behind on {topic}")


def _sample(consumer: Any, topic: str, stored: dict[Any, range], config: Config) -> Iterator[Note]:
    """The newest records show whether `[input]` fits."""
    newest = {part: span[-_SAMPLE_PER_PARTITION:] for part, span in stored.items()}
    parser, examples = Parser(config), Records()
    parse = parser.comments if topic == config.kafka.comments_topic else parser.decisions
    good, filtered, causes = 0, 0, Counter[str]()
    for batch in read_ranges(consumer, newest, config.kafka.batch_records):
        for records in batch.records.values():
            examples.extend(records[: _SAMPLE_PER_PARTITION - len(examples)])
            for event in parse(records.values, records.times(0), records.keys, records.headers):
                if isinstance(event, Rejection):
                    causes[event.detail] += 1
                elif isinstance(event, Skipped):
                    filtered += event.reason == "filtered"
                elif not getattr(event, "tombstone", False):
                    good += 1
    if causes:
        yield Note(
            "warning" if good else "failed",
            f"{causes.total():,} of the newest {good + causes.total():,} records of {topic} would "
            f"be dead letters ({causes.most_common(1)[0][0]}); see [input.fields]",
        )
    elif good:
        yield Note("ok", f"the newest {good:,} records of {topic} are valid")
    elif filtered:
        yield Note("warning", f"input.only leaves out all the newest records of {topic}")
    for name, count in parser.dropped.items():
        yield Note("warning", f"{name} cannot be read in {count:,} of them, and is left out")
    if topic == config.kafka.comments_topic and (causes or config.input == InputConfig()):
        found = recognise(examples.values, config, examples.headers)
        if found and tomllib.loads(found.toml).get("input"):
            message = f"{topic} seems to hold {found.description}, which this config reads:"
            yield Note("warning", message, found.toml)


def _redis(config: Config, begun: list[str]) -> Iterator[Note]:
    with closing(RedisLedger(config)) as ledger:
        if not ledger.connect() and config.kafka.comments_topic in begun:
            cause = "it was emptied, or redis.prefix has changed"
            yield Note("warning", f"Redis holds no history, though the group has offsets: {cause}")
        ledger.probe()
        yield Note("ok", f"{ledger.address} takes writes and scripts")
        for warning in settings_warnings(ledger):
            yield Note("warning", warning)
