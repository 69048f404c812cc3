import json
import sys
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worker.config import Config
from worker.inputs import Comment, Decision, Forget, Parser, Rejection, Skipped
from worker.inputs.events import (
    MAX_DEPTH,
    MAX_ID_CHARS,
    MAX_RECORD_BYTES,
    MAX_TEXT_CHARS,
    REASONS,
    RecordColumns,
)
from worker.inputs.formats.json import as_object

NOW = 1_800_000_000.0
PARSER = Parser(Config())
PRIVATE = "my private words"


def one(parser, value):
    return parser.comments([value], [NOW])[0]


def parse(parser=PARSER, /, **fields):
    return one(parser, json.dumps({"id": "c1", "text": PRIVATE} | fields).encode())


def mapped(**paths):
    return Parser(Config(input={"fields": paths}))


def test_a_whole_comment():
    fields = {"author_id": "u7", "thread_id": "t3", "community": "news", "version": 2, "label": 1}
    comment = parse(created_at="2027-01-02T11:00:00+01:00", unknown={"a": [1]}, **fields)
    assert comment == Comment("c1", PRIVATE, created_at=1_798_884_000, **fields)


def test_only_id_and_text_are_needed():
    assert parse(text="") == Comment("c1", "", None, None, None, NOW, None, False, None)


def test_a_delete_needs_no_text_and_keeps_none():
    expected = Comment("7", "", created_at=NOW, deleted=True)
    assert one(PARSER, b'{"id": 7, "deleted": true}') == expected
    assert parse(id=7, deleted=True) == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [(7, "7"), (-5, "-5"), (2**70, str(2**70)), (12.0, "12"), (1.5, "1.5"), ("a\0b", "a\0b")],
)
def test_ids_come_out_as_strings(given, expected):
    comment = parse(id=given, author_id=given)
    assert (comment.id, comment.author_id) == (expected, expected)


@pytest.mark.parametrize("nobody", ["", None, float("nan"), "[deleted]", 0, "0", 0.0])
def test_an_empty_author_is_no_author(nobody):
    assert parse(author_id=nobody).author_id is None


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (1_700_000_000, 1_700_000_000),
        (1_700_000_000_500, 1_700_000_000.5),
        ("1700000000", 1_700_000_000),
        ("2023-11-14 22:13:20", 1_700_000_000),
        (1_700_000_000_500_000, 1_700_000_000.5),
        (1_700_000_000_000_000_000, 1_700_000_000),
        ("1700000000000000", 1_700_000_000),
        ("0000-00-00 00:00:00", NOW),
        (None, NOW),
        (NOW + 299, NOW + 299),
        ("9999-12-31T23:59:59Z", NOW + 300),
        (1e300, NOW + 300),
        (10**400, NOW + 300),
        (-(10**400), NOW),
        ("0001-01-01T00:00:00+14:00", NOW),
    ],
)
def test_times_are_read_and_kept_plausible(given, expected):
    assert parse(created_at=given).created_at == expected


def test_half_an_emoji_or_a_nul_does_not_excuse_a_comment():
    assert parse(text="moron\ud83d \0!").text == "moron\ufffd \0!"


def test_the_longest_text_fits_a_record_however_it_is_escaped():
    text = "\N{GRINNING FACE}" * MAX_TEXT_CHARS
    assert MAX_TEXT_CHARS >= 100_000
    assert parse(text=text).text == text


def nested(depth):
    return b'{"id": 1, "text": "", "x": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


def test_nesting_counts_up_to_the_limit_and_not_in_strings():
    assert isinstance(one(PARSER, nested(MAX_DEPTH)), Comment)
    assert isinstance(parse(text='\\"' + "[{" * 50_000, wide=[[]] * 1000), Comment)


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (b"", "invalid_json"),
        (b'{"id": 1, "text": "my private words"', "invalid_json"),
        (b'{"id": 1, "text": "my private words \xff"}', "invalid_utf8"),
        (b'{"id": 1, "text": "", "unknown": "\xff"}', "invalid_utf8"),
        (b'"my private words"', "wrong_type"),
        (b"null", "wrong_type"),
        (b'{"id": 1' + b"0" * 5000 + b', "text": ""}', "too_large"),
        (b" " * (MAX_RECORD_BYTES + 1), "too_large"),
        (nested(MAX_DEPTH + 1), "too_deep"),
        (b"[" * 1_000_000, "too_deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_is_named_and_not_quoted(record, reason):
    good = b'{"id": 1, "text": ""}'
    before, rejection, after = PARSER.comments([good, record, good], [NOW] * 3)
    assert before == after == Comment("1", "", created_at=NOW)
    assert rejection.reason == reason
    assert "private" not in rejection.detail


@pytest.mark.parametrize(
    ("field", "value", "reason"),
    [
        ("id", None, "missing_field"),
        ("id", "", "missing_field"),
        ("id", True, "wrong_type"),
        ("id", 1e21, "invalid_value"),
        ("id", "\ud800", "invalid_value"),
        ("id", "x" * (MAX_ID_CHARS + 1), "too_large"),
        ("text", None, "missing_field"),
        ("text", 5, "wrong_type"),
        ("text", [PRIVATE], "wrong_type"),
        pytest.param("text", "x" * (MAX_TEXT_CHARS + 1), "too_large", id="long text"),
    ],
)
def test_a_bad_field_is_named_and_not_quoted(field, value, reason):
    rejection = parse(**{field: value})
    assert rejection.reason == reason
    assert rejection.detail.startswith(field)
    assert "private" not in rejection.detail


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("author_id", {"name": PRIVATE}),
        ("thread_id", "x" * (MAX_ID_CHARS + 1)),
        ("community", [1]),
        ("created_at", "Jan 2 2027 10:00 PST"),
        ("created_at", "01/02/2027"),
        ("version", -1),
        ("version", 1.5),
        ("deleted", PRIVATE),
    ],
    ids=lambda value: str(value)[:12],
)
def test_an_unreadable_optional_field_is_dropped_and_counted(field, value):
    parser = Parser(Config())
    assert parse(parser, **{field: value}) == Comment(
        "c1", PRIVATE, created_at=NOW, dropped=(field,)
    )
    assert parser.dropped == {field: 1}
    assert "private" not in parser.reader.why_dropped[field]


def test_anonymous_authors_can_be_named():
    parser = Parser(Config(input={"anonymous_authors": ["guest", -1]}))
    assert [parse(parser, author_id=a).author_id for a in ("guest", -1, 0)] == [None, None, "0"]


@pytest.mark.parametrize(
    ("value", "deleted"),
    [
        *[(time, True) for time in ("2027-01-02T10:00:00Z", 1_798_884_000_000_000, "01/02/2027")],
        *[(flag, True) for flag in (1, "true", "2027-01-02 10:00 PST")],
        *[(never, False) for never in (None, 0, "", "false", "0000-00-00 00:00:00")],
        *[(f"{year}-01-01T00:00:00Z", False) for year in ("0001", "1970", "9999")],
    ],
)
def test_a_time_means_deleted(value, deleted):
    comment = parse(mapped(deleted="deleted_at"), deleted_at=value)
    assert (comment.deleted, comment.dropped) == (deleted, ())


@pytest.mark.parametrize(
    ("key", "id_"),
    [
        (b"c1", "c1"),
        (b"007", "007"),
        (b'"c1"', "c1"),
        (b'{"uuid": 7}', "7"),
        (b'{"post": {"uuid": 7}}', "7"),
        (b'{"schema": {"type": "struct"}, "payload": {"uuid": 7}}', "7"),
        (b'\0\0\0\0\1{"uuid": 7}', "7"),
        *[(key, None) for key in (None, b"", b"\xff", b'{"thread": 7}', b"{", b'{"a":' * 5000)],
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_tombstone_deletes_the_id_in_its_key(key, id_):
    [event] = mapped(id="post.uuid").comments([None], [NOW], [key])
    deleted = Comment(id_, "", created_at=NOW, deleted=True, tombstone=True)
    assert event == (deleted if id_ else Skipped("tombstone"))


def test_several_text_fields_are_joined_and_can_be_told_apart():
    parser = mapped(text=["title", "post.body"])
    comment = parse(parser, title="Hi", post={"body": "you moron"})
    assert comment.text == "Hi\n\nyou moron"
    for title in (None, "", 2027):
        assert parse(parser, title=title, post={"body": "a"}).text_fields == (("post.body", 0),)
    assert parse(parser, title="").text == ""
    assert parse(parser) == Rejection("missing_field", "title + post.body is missing")
    assert parse(parser, title="x" * MAX_TEXT_CHARS, post={"body": "a"}).reason == "too_large"


def test_only_skips_other_records_but_not_a_bare_delete():
    parser = Parser(Config(input={"only": {"type": ["comment", 2], "user.bot": False}}))
    human = {"user": {"bot": False}}
    assert parse(parser, type="comment", **human).text == parse(parser, type=2, **human).text
    assert parse(parser, deleted=True).deleted
    assert parse(parser, deleted=True, type="").deleted
    for fields in (
        {"type": "like", "id": None, "text": None, "created_at": "never"} | human,
        {"type": "like", "deleted": True},
        {"type": "comment", "user": {"bot": True}},
        human,
    ):
        assert parse(parser, **fields) == Skipped("filtered")
    assert not parser.dropped


def test_the_values_at_the_configs_record_paths_are_kept():
    config = Config(output={"copy": ["url", "created_at", "user.role", "absent"]})
    given = {"created_at": "2027-01-02", "user": {"role": ["staff"]}}
    kept = {"created_at": "2027-01-02", "user.role": ["staff"]}
    for parser in (Parser(config), Parser.flat(config)):
        assert parse(parser, **given).fields == kept
        assert parse(parser, url="\ud83d", **given).fields == kept | {"url": "\ufffd"}
    assert parse(**given).fields is None


def decide(parser=PARSER, /, **fields):
    return parser.decisions([json.dumps(fields).encode()], [NOW])[0]


def test_a_decision_is_flat_whatever_the_comments_look_like():
    fields = {"id": "uuid", "text": "post.body", "label": "post.removed"}
    parser = Parser(Config(input={"envelope": "debezium", "fields": fields, "only": {"a": 1}}))
    assert decide(parser, id=1, label=0) == Decision("1", 0, created_at=NOW)
    whole = decide(parser, id=1, label=1, text="a", sample=0.01, ground="spam", spam=1, toxic=None)
    assert (whole.text, whole.sample, whole.ground) == ("a", 0.01, "spam")
    assert whole.scores == {"spam": 1, "toxic": None}
    as_mapped = decide(parser, id="event", uuid=9, post={"body": "a", "removed": True})
    assert as_mapped == Decision("9", 1, "a", created_at=NOW)
    assert decide(parser, uuid=9, label=0, text=5, sample=7) == Decision("9", 0, created_at=NOW)
    assert parser.dropped == {"text": 1, "sample": 1}


def test_an_author_can_be_forgotten():
    assert decide(mapped(author_id="user"), author_id=7, forget=True) == Forget("7")
    assert decide(forget=True).reason == "missing_field"


def test_only_a_decision_needs_a_label():
    assert parse(label="sports").label is None
    assert [decide(id=1, label=label).label for label in (0, True, "yes")] == [0, 1, 1]
    assert decide(id=1).reason == "missing_field"
    assert decide(id=1, label=2).reason == "invalid_value"


def test_fields_are_found_where_the_config_says():
    parser = mapped(id="uuid", text="payload.body", author_id="payload.user.id")
    comment = parse(parser, uuid=9, payload={"body": "hi", "user": {"id": 3}})
    assert comment == Comment("9", "hi", "3", created_at=NOW)
    assert parse(parser, uuid=9, payload={"body": "hi", "user": None}).author_id is None
    assert parse(parser, uuid=9) == Rejection("missing_field", "payload.body is missing")


def test_two_fields_can_share_a_place():
    comment = parse(mapped(id="ts", created_at="ts"), ts="1700000000.25")
    assert (comment.id, comment.created_at) == ("1700000000.25", 1_700_000_000.25)


TIMES = st.builds(
    lambda moment, separator, zone: moment.isoformat(separator) + zone,
    st.datetimes(),
    st.sampled_from("T "),
    st.sampled_from(["", "Z", "+05:30", "-0800"]),
)
NEEDED = {"id": st.text(max_size=3) | st.integers(), "text": st.text()}
USUAL = {
    "author_id": st.none() | st.text(max_size=3) | st.integers(),
    "community": st.text(max_size=3),
    "created_at": TIMES | st.integers(-(2**53), 2**53) | st.floats(),
    "version": st.none() | st.integers(-1, 3),
    "deleted": st.none() | st.booleans() | st.integers(0, 1),
    "label": st.integers(0, 2),
}
ANYTHING = st.none() | st.booleans() | st.floats() | st.text() | st.lists(st.none(), max_size=1)
RECORDS = st.builds(
    dict.__or__,
    st.fixed_dictionaries(NEEDED, optional=USUAL),
    st.dictionaries(st.sampled_from([*NEEDED, *USUAL]), ANYTHING, max_size=1),
)
NESTED = mapped(text="payload.text", author_id="payload.author_id")
DEMANDING = Parser(
    Config(input={"fields": {"text": ["community", "text"]}, "only": {"label": [0, 1]}})
)


@settings(max_examples=300)
@given(st.lists(RECORDS, max_size=3))
def test_the_shortcut_agrees_with_the_definition(records):
    values = [json.dumps(record | {"payload": record}).encode() for record in records]
    objects, times = list(map(as_object, values)), [NOW] * len(values)
    table = RecordColumns(
        {key: [o.get(key) for o in objects] for key in (*NEEDED, *USUAL)}, len(values), {}
    )
    for parser in (NESTED, DEMANDING, PARSER):
        expected = [parser.reader.comment(record, NOW) for record in objects]
        assert parser.comments(values, times) == expected
    assert PARSER.comments(table, times) == expected


def test_a_new_format_is_one_module(monkeypatch):
    class Decoder:
        def __init__(self, config):
            pass

        def decode(self, value, headers):
            return {"id": headers["id"].decode(), "text": value.decode()}

    monkeypatch.setitem(sys.modules, "worker.inputs.formats.text", SimpleNamespace(Decoder=Decoder))
    config = Config()
    config = config.model_copy(update={"input": config.input.model_copy(update={"format": "text"})})
    events = Parser(config).comments([b"hello"], [NOW], headers=[{"id": b"7"}])
    assert events == [Comment("7", "hello", created_at=NOW)]


@given(st.binary(max_size=4), st.integers(0, 70))
def test_damaged_records_never_raise(noise, place):
    record = b'{"id": 12, "text": "h\\u00e9", "created_at": "2027-01-02T10:00:00Z"}'
    result = one(PARSER, record[:place] + noise + record[place + 1 :])
    assert isinstance(result, Comment) or result.reason in REASONS


@pytest.mark.parametrize(("number", "size"), [(42, 4), (42, 8), (3_224_115, 8), (2**40, 8)])
def test_a_tombstones_key_may_be_a_binary_integer(number, size):
    assert PARSER.comments([None], [NOW], [number.to_bytes(size)])[0].id == str(number)


@pytest.mark.parametrize("zero", [0, "0001-01-01T00:00:00Z", "1970-01-01T00:00:00Z"])
def test_a_zero_time_is_a_missing_one(zero):
    assert parse(created_at=zero).created_at == NOW
