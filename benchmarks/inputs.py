"""What other forms of input cost, beside plain JSON."""

import json
from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import msgspec
from fastavro import parse_schema, schemaless_writer

from benchmarks.measuring import OTHER_CORE, PASSES, Bench, Row, against, on
from benchmarks.site import GREETINGS, Cost, kafka, running
from benchmarks.traffic import records
from examples.servers.apicurio import Apicurio

_COLUMNS = ("id", "text", "author_id", "thread_id", "created_at")
# As Debezium's PostgreSQL connector fills it.
_SOURCE = {
    "version": "3.7.1.Final",
    "connector": "postgresql",
    "name": "forum",
    "ts_ms": 1_798_884_000_000,
    "snapshot": "false",
    "db": "postgres",
    "sequence": '["24023128","24023184"]',
    "ts_us": 1_798_884_000_000_000,
    "ts_ns": 1_798_884_000_000_000_000,
    "schema": "public",
    "table": "comments",
    "txId": 555,
    "lsn": 24_023_184,
    "xmin": None,
}
_TIMES = {unit: _SOURCE[unit] for unit in ("ts_ms", "ts_us", "ts_ns")}

Encode = Callable[[bytes], bytes]


def encodings(bench: Bench) -> Iterator[Row]:
    comments = list(records(bench.traffic.kinds["ordinary"]))
    with kafka() as broker, on(OTHER_CORE), Apicurio(bench.folder / "registry") as registry:
        debezium = {"envelope": "debezium"}
        avro = {"format": "avro", "schema_registry": {"url": registry.url}}
        cases: dict[str, tuple[dict[str, Any], Encode]] = {
            "plain JSON": ({}, bytes),
            "Debezium JSON": (debezium, _as_change),
            "Debezium JSON with its schema": (debezium, _with_schema()),
            "Avro": (avro, _as_avro(registry.url)),
        }
        costs: dict[str, list[Cost]] = {name: [] for name in cases}
        for name, (settings, encode) in [*cases.items()] * PASSES:
            with running(broker, first=list(map(encode, GREETINGS)), input=settings) as site:
                costs[name].append(site.work_off(map(encode, comments)))
    rates = {name: median(cost.rate for cost in passes) for name, passes in costs.items()}
    plain = rates.pop("plain JSON")
    for name, rate in rates.items():
        yield against(f"The worker, {name}: on plain JSON", 0.5, rate, plain)


def _as_change(comment: bytes) -> bytes:
    change = {"before": None, "after": msgspec.Raw(comment), "source": _SOURCE}
    return msgspec.json.encode(change | {"transaction": None, "op": "c"} | _TIMES)


def _with_schema() -> Encode:
    """Kafka Connect's default, which repeats 3 kB of schema in every record."""
    schema = Path(__file__).with_name("debezium-schema.json").read_bytes().strip()
    return lambda comment: b'{"schema":%b,"payload":%b}' % (schema, _as_change(comment))


def _as_avro(registry: str) -> Encode:
    fields = [{"name": name, "type": ["null", "string"]} for name in _COLUMNS]
    schema = {"type": "record", "name": "Comment", "fields": fields}
    reply = httpx.post(
        f"{registry}/subjects/comments/versions", json={"schema": json.dumps(schema)}, timeout=60
    )
    prefix, parsed = b"\0" + int(reply.json()["id"]).to_bytes(4), parse_schema(schema)

    def encode(comment: bytes) -> bytes:
        stream = BytesIO()
        schemaless_writer(stream, parsed, msgspec.json.decode(comment))
        return prefix + stream.getvalue()

    return encode
