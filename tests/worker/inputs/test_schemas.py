"""Records from Confluent's serializers, read with Apicurio as the schema registry.

A stand-in plays what Apicurio 2.3 lacks: GUIDs in headers, logins, TLS and faulty answers.
"""

import json
import shutil
import ssl
import threading
import tomllib
import uuid
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    text_format,
    timestamp_pb2,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from examples.servers.apicurio import Apicurio
from examples.servers.process import HOST
from tests.fixtures.workers import RUDE
from worker.config import Config
from worker.config.base import ConfigError
from worker.inputs import Comment, Parser, RegistryUnavailableError, Rejection
from worker.inputs.recognition import recognise

NOW, THEN = 1_800_000_000.0, 1_798_884_000
TIME = {"type": "long", "logicalType": "timestamp-micros"}
PROTO = """
name: "forum.proto" package: "forum" syntax: "proto3" dependency: "google/protobuf/timestamp.proto"
message_type { name: "Key" field { name: "id" number: 1 type: TYPE_INT64 } }
message_type {
  name: "Events"
  nested_type {
    name: "Comment"
    field { name: "id" number: 1 type: TYPE_INT64 }
    field { name: "text" number: 2 type: TYPE_STRING }
    field { name: "author_id" number: 3 type: TYPE_INT64 }
    field { name: "created_at" number: 4 type_name: ".google.protobuf.Timestamp" }
    field { name: "version" number: 5 type: TYPE_INT32 }
    field { name: "karma" number: 6 type: TYPE_INT64 }
  }
}
"""


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    if not (shutil.which("java") and shutil.which("mvn")):
        pytest.skip("Apicurio needs java and mvn on PATH")
    with Apicurio(tmp_path_factory.mktemp("apicurio")) as server:
        server.client = SchemaRegistryClient({"url": server.url})
        yield server


def context():
    return SerializationContext(uuid.uuid4().hex, MessageField.VALUE)


def record_type(name="Comment", /, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": t} for n, t in fields.items()],
    }


def avro(registry, schema, value):
    schema = schema if isinstance(schema, Schema) else json.dumps(schema)
    return AvroSerializer(registry.client, schema)(value, context())


@pytest.fixture(scope="module")
def protobuf(registry):
    """`protobuf("Key", id=1)` gives a record."""
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(text_format.Parse(PROTO, descriptor_pb2.FileDescriptorProto()))

    def write(name, **fields):
        kind = message_factory.GetMessageClass(pool.FindMessageTypeByName(f"forum.{name}"))
        return ProtobufSerializer(kind, registry.client)(kind(**fields), context())

    return write


def config(url, format_="avro", login=(), **settings):
    registry = {"url": url, "timeout_seconds": 60} | dict(login)
    return Config(
        input={"format": format_, "schema_registry": registry} | settings,
        output={"copy": ["karma"]},
    )


def read(parser, *values, **more):
    return parser.comments(values, [NOW] * len(values), **more)


def test_avro_schemas_evolve_under_one_parser(registry):
    parser = Parser(config(registry.url))
    first = avro(registry, record_type(id="long", text="string"), {"id": 1, "text": "é"})
    assert read(parser, first) == [Comment("1", "é", created_at=NOW, fields={})]
    schema = record_type(
        karma=["null", "int"],
        created_at=TIME,
        text="string",
        id={"type": "string", "logicalType": "uuid"},
    )
    id_, time = uuid.uuid4(), datetime.fromtimestamp(THEN, UTC)
    second = avro(registry, schema, {"id": id_, "text": "b", "karma": 3, "created_at": time})
    endless = avro(registry, schema, {"id": id_, "text": "b", "created_at": 2**63 - 1})
    new, old, late = read(parser, second, first, endless)
    assert new == Comment(str(id_), "b", created_at=THEN, fields={"karma": 3})
    assert (old.text, late.created_at) == ("é", NOW + 300)


def test_avro_with_references_an_envelope_and_keys(registry):
    row = json.dumps(record_type("Row", id="long", body="string"))
    registry.client.register_schema("a row", Schema(row, "AVRO"))
    envelope = record_type(
        "Envelope", before=["null", "Row"], after=["null", "Row"], source="string", op="string"
    )
    schema = Schema(json.dumps(envelope), "AVRO", [SchemaReference("Row", "a row", 1)])
    value = avro(registry, schema, {"after": {"id": 1, "body": "a"}, "source": "", "op": "c"})
    keys = [None, avro(registry, record_type("Key", id="long"), {"id": 1}), b"2"]
    recognised = recognise([value, None], config(registry.url, "json"))
    assert recognised.description == "Debezium change events in Avro"
    created, *deleted = read(
        Parser(Config(**tomllib.loads(recognised.toml))), value, None, None, keys=keys
    )
    assert (created.id, created.text) == ("1", "a")
    assert [(comment.id, comment.tombstone) for comment in deleted] == [("1", True), ("2", True)]
    assert 'format = "avro"' in recognise([value], Config()).toml


def test_protobuf(registry, protobuf):
    whole = protobuf(
        "Events.Comment",
        id=2**62,
        text="a",
        author_id=7,
        created_at={"seconds": THEN},
        version=2,
        karma=9,
    )
    unset = protobuf("Events.Comment", id=1)
    keys = [None, None, protobuf("Key", id=1)]
    assert read(Parser(config(registry.url, "protobuf")), whole, unset, None, keys=keys) == [
        Comment(str(2**62), "a", "7", created_at=THEN, version=2, fields={"karma": 9}),
        Comment("1", "", created_at=NOW, fields={"karma": 0}),
        Comment("1", "", created_at=NOW, deleted=True, tombstone=True),
    ]
    assert recognise([whole], config(registry.url)).description == "Protobuf"
    assert 'format = "protobuf"' in recognise(keys[2:], Config()).toml


def test_json_schema_needs_no_config(registry):
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "C", "type": "object"}
    value = JSONSerializer(json.dumps(schema), registry.client)(
        {"id": 1, "text": "a", "label": 1}, context()
    )
    assert read(Parser(Config()), value, b'{"id": 2, "text": "b"}')[0].text == "a"
    assert Parser(Config()).decisions([value], [NOW])[0].label == 1
    assert recognise([value], Config()).description == "JSON"


def test_decisions_may_be_json_beside_avro_comments(registry):
    value = avro(registry, record_type(id="long", label="int"), {"id": 1, "label": 1})
    decisions = Parser(config(registry.url)).decisions([value, b'{"id": 1, "label": 0}'], [NOW] * 2)
    assert [decision.label for decision in decisions] == [1, 0]


def test_a_record_that_is_at_fault_is_rejected(registry, protobuf):
    good, other = (
        avro(registry, record_type(id="long", text="string"), {"id": 1, "text": "a"}),
        protobuf("Key", id=1),
    )
    values = [b"{}", b"\0\0", b"\0\0\xff\xff\xffa", good[:-1], good + b"a", other]
    reasons = [result.reason for result in read(Parser(config(registry.url)), *values)]
    assert reasons == ["unknown_schema"] * 3 + ["invalid_avro"] * 3
    results = read(
        Parser(config(registry.url, "protobuf")), good, other[:-1], other[:5] + b"\2\x7e"
    )
    assert {result.reason for result in results} == {"invalid_protobuf"}


def test_damaged_records_never_raise(registry, protobuf):
    schema = record_type(
        id="long",
        text="string",
        tags={"type": "array", "items": "string"},
        parent=["null", "Comment"],
    )
    records = {
        "avro": avro(registry, schema, {"id": 1, "text": "hello", "tags": ["a", "b"]}),
        "protobuf": protobuf("Events.Comment", id=1, text="hello", created_at={"seconds": 5}),
    }
    parsers = {name: Parser(config(registry.url, name)) for name in records}
    endless = records["avro"][:5] + b"\2\0\0\2" * 200_000
    assert isinstance(read(parsers["avro"], endless)[0], Rejection)

    @settings(max_examples=300)
    @given(st.sampled_from(list(records)), st.integers(5, 20), st.binary(max_size=10))
    def check(name, place, noise):
        [result] = read(parsers[name], records[name][:place] + noise + records[name][place + 1 :])
        assert isinstance(result, Comment | Rejection)

    check()


def test_a_registry_that_is_away_holds_up_only_new_schemas(registry):
    known, new = (
        avro(registry, record_type(name, id="int", text="string"), {"id": 1, "text": name})
        for name in ("Known", "New")
    )
    parser = Parser(config(registry.url, login={"timeout_seconds": 2}))
    read(parser, known)
    registry.freeze()
    try:
        assert read(parser, known)[0].text == "Known"
        with pytest.raises(RegistryUnavailableError, match="cannot be reached"):
            read(parser, known, new)
    finally:
        registry.thaw()
    assert read(parser, known, new)[1].text == "New"
    with pytest.raises(RegistryUnavailableError, match="status 404"):
        read(Parser(config(f"{registry.url}/wrong")), new)


def test_the_worker_waits_for_the_registry(registry, deploy):
    site = deploy()
    site.configure(
        input={"format": "avro", "schema_registry": {"url": registry.url, "timeout_seconds": 1}}
    )
    site.send(
        avro(registry, record_type("Waited", id="int", text="string"), {"id": 1, "text": RUDE})
    )
    registry.freeze()
    try:
        worker = site.start_worker()
        worker.wait_until(lambda: "schema registry" in worker.output(), "a note of the outage")
    finally:
        registry.thaw()
    assert worker.wait_until(site.flagged_ids, "the flag") == ["1"]
    assert not site.dead_letters()


@pytest.fixture
def stand_in(tmp_path):
    """Answers with its `reply` over TLS, and keeps what it was `asked`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append((self.path, self.headers["Authorization"]))
            self.send_response(server.reply[0])
            self.end_headers()
            self.wfile.write(json.dumps(server.reply[1]).encode())

    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(HOST).configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with HTTPServer((HOST, 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url, server.asked = f"https://{HOST}:{server.server_port}", []
        server.trust = {"tls_ca": tmp_path / "ca.pem"}
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_guid_in_a_header_with_a_login(stand_in):
    stand_in.reply = 200, {"schema": json.dumps(record_type(id="int", text="string"))}
    guid, login = uuid.uuid4(), {"username": "key", "password": "secret"}
    headers = [{"__value_schema_id": b"\1" + guid.bytes}] * 2
    parser = Parser(config(stand_in.url, login=stand_in.trust | login))
    assert [c.id for c in read(parser, b"\0\2a", b"\2\2b", headers=headers)] == ["0", "1"]
    assert stand_in.asked == [(f"/schemas/guids/{guid}", "Basic a2V5OnNlY3JldA==")]
    with pytest.raises(RegistryUnavailableError, match="certificate"):
        read(Parser(config(stand_in.url)), b"\0\2a", headers=headers)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((401, {"error_code": 40101}), "status 401"),
        ((503, {}), "status 503"),
        ((200, "a login page"), "not answer with a schema"),
        ((200, {"schemaType": "PROTOBUF", "schema": 'syntax = "proto3";'}), "only as text"),
    ],
)
def test_a_registrys_own_fault_is_an_outage(stand_in, reply, message):
    stand_in.reply = reply
    parser = Parser(config(stand_in.url, "protobuf", stand_in.trust | {"token": "hunter2"}))
    with pytest.raises(RegistryUnavailableError, match=message) as raised:
        read(parser, b"\0\0\0\0\1\0")
    assert "hunter2" not in str(raised.value)


def test_avro_needs_a_registry():
    with pytest.raises(ConfigError, match=r"input\.schema_registry\.url"):
        Parser(Config(input={"format": "avro"}))


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        (
            [{"id": 1, "data": {"title": "a", "body": "b", "user": {"id": 2}}}],
            {"fields": {"text": ["data.title", "data.body"], "author_id": "data.user.id"}},
        ),
        (
            [{"type": "like", "id": 1}, {"type": "reply", "id": 2, "text": "a"}],
            {"only": {"type": ["reply"]}},
        ),
    ],
)
def test_other_shapes_of_json_are_recognised(records, expected):
    values = [json.dumps(record).encode() for record in records]
    assert tomllib.loads(recognise(values, Config()).toml)["input"] == expected
    assert recognise([b"\xff", b'{"temperature": 20}', None], Config()) is None


def test_a_prefix_that_this_registry_cannot_know_is_no_outage(registry):
    results = read(
        Parser(config(registry.url)), b"\1garbage garbage garbage", b"\0\xff\xfe\xfd\xfc!"
    )
    assert [result.reason for result in results] == ["unknown_schema"] * 2
    with pytest.raises(RegistryUnavailableError, match="status 404"):
        read(Parser(config(f"{registry.url}/wrong")), b"\1garbage garbage garbage")


def test_an_avro_value_that_python_refuses_does_not_cost_the_comment(registry):
    day, name = {"type": "int", "logicalType": "date"}, {"type": "string", "logicalType": "uuid"}
    schema = record_type("Odd", id="int", text="string", author_id=name, created_at=day, until=day)
    ann, other = str(uuid.uuid4()), "x" * 36
    row = {"id": 1, "text": RUDE, "author_id": ann, "created_at": 20_000, "until": 2**31 - 1}
    record = avro(registry, schema, row).replace(ann.encode(), other.encode())
    [comment] = read(Parser(config(registry.url)), record)
    assert (comment.text, comment.author_id, comment.created_at) == (RUDE, other, 20_000 * 86_400)
