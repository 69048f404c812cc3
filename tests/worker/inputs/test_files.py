"""A file as people save it gives the clean file's comments, or a message that names the cause."""

import csv
import gzip
import io
import json
from datetime import datetime
from pathlib import Path

import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worker.config import Config
from worker.inputs import BadRow, DataError, FileOptions, read_comments
from worker.inputs.events import MAX_RECORD_BYTES, Comment
from worker.inputs.files import source
from worker.inputs.files.source import zstd

TEXTS = ['Café, "ok"; fine', "two\nlines"]
EXPECTED = [
    Comment("c1", TEXTS[0], "7", created_at=1_773_446_400, label=0),
    Comment("c2", TEXTS[1], None, created_at=1_775_088_000, label=1),
]
OBJECTS = [
    {"id": "c1", "text": TEXTS[0], "author_id": 7, "created_at": "2026-03-14", "label": 0},
    {"id": "c2", "text": TEXTS[1], "author_id": None, "created_at": "2026-04-02", "label": 1},
]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in OBJECTS)
DATES = [datetime(2026, 3, 14), datetime(2026, 4, 2)]
HEADER = "id,text,author_id,created_at,label\n"


def table(delimiter=",", header=HEADER, **columns):
    out = io.StringIO()
    rows = [row | {k: cells[i] for k, cells in columns.items()} for i, row in enumerate(OBJECTS)]
    csv.writer(out, delimiter=delimiter, lineterminator="\n").writerows(r.values() for r in rows)
    return header.replace(",", delimiter) + out.getvalue()


def parquet(**columns):
    rows, out = {key: [row[key] for row in OBJECTS] for key in OBJECTS[0]}, io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(rows | columns), out)
    return out.getvalue()


def workbook(**sheets):
    book, out = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "comments"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_comments(path, FileOptions(**options)))

    return read


def texts(rows):
    return [row.text for row in rows if isinstance(row, Comment)]


def problems(rows):
    return {row.line: row.detail for row in rows if isinstance(row, BadRow)}


FORMS = {
    "JSON Lines": LINES,
    "JSON Lines, untidy": "\ufeff\n" + LINES.replace("\n", "\r\n \r\n").rstrip(),
    "JSON Lines, other names": LINES.replace('"text"', '" Body"').replace("author_id", "userId"),
    "gzip": gzip.compress(LINES.encode()),
    "array": json.dumps(OBJECTS),
    "array, indented": json.dumps(OBJECTS, indent=2),
    "objects, indented": "\n".join(json.dumps(row, indent=2) for row in OBJECTS),
    "zstd": zstd.compress(LINES.encode(), options={zstd.CompressionParameter.window_log: 31}),
    "inner list": json.dumps({"id": "video", "tags": [{"name": "a"}], "comments": OBJECTS}),
    "API reply": json.dumps({"message": "ok", "data": {"rows": OBJECTS}}, indent=1),
    "pages": "".join(json.dumps({"comments": [row]}) + "\n" for row in OBJECTS),
    "with replies": LINES.replace('{"id"', '{"replies": [{"text": "other"}], "id"'),
    "Parquet": parquet(author_id=[7, None], created_at=DATES, more=[{"a": [1]}, None]),
    "Parquet from pandas": gzip.compress(parquet(author_id=[7.0, float("nan")])),
    "workbook": workbook(
        Notes=[["Exported by Kim"]],
        Empty=[],
        Comments=[
            [],
            ["", "All comments"],
            ["", *OBJECTS[0]],
            *(
                ["", *(row | {"created_at": d}).values()]
                for row, d in zip(OBJECTS, DATES, strict=True)
            ),
        ],
    ),
    "CSV": table(),
    "Unix times": table(created_at=[1_773_446_400, 1_775_088_000_000_000]),
    "TSV": table("\t"),
    "semicolons": table(";", label=["0,0", "1,0"]),
    "Windows": "\ufeff" + table().replace("\n", "\r\n"),
    "old Mac": table().replace("\n", "\r"),
    "sep line": "sep=;\n" + table(";"),
    "title": "Comments,,,,\nAuthor,Kim\n\n" + table(),
    "empty rows": table(header=HEADER + "\n,,,,\n") + " , ,,,\n\n",
    "header twice": table() + "\ufeff" + HEADER,
    "usual names": table(header=" Comment ID ,COMMENT,User,Date,Is Toxic\n"),
    "words for labels": table(label=["No", " TRUE "]),
    "pandas ids": table(author_id=["7.0", ""]),
    "database nulls": table(author_id=["7", "NULL"]),
    "day first": table(created_at=["14/03/2026", "02/04/2026"]),
    "month first": table(created_at=["3/14/26", "4/2/26"]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_comments(read, form):
    assert read(FORMS[form]) == EXPECTED


@pytest.mark.parametrize(
    "form", ["JSON Lines, untidy", "array", "objects, indented", "Windows", "API reply"]
)
def test_blocks_can_end_anywhere(read, monkeypatch, form):
    for size in range(1, 12):
        monkeypatch.setattr(source, "BLOCK_BYTES", size)
        assert read(FORMS[form]) == EXPECTED


@pytest.mark.parametrize(
    "content", ["", "\n", "[]", "[\n]\n", '{"messages": []}', "<disqus/>", HEADER]
)
def test_an_empty_file_has_no_comments(read, content):
    assert read(content) == []


@given(
    st.lists(st.text(st.sampled_from(list('ab ,;\t"\n\\{[é\0')), max_size=12), max_size=6),
    st.sampled_from(",;\t"),
)
def test_any_text_survives_a_table(read, originals, delimiter):
    out = io.StringIO()
    rows = [("id", "text", "note"), *((n, text, "") for n, text in enumerate(originals))]
    csv.writer(out, delimiter=delimiter).writerows(rows)
    assert [row.text for row in read(out.getvalue())] == originals


@settings(max_examples=300)
@given(
    st.sampled_from(list(FORMS.values())),
    st.integers(0, 200),
    st.integers(0, 40),
    st.lists(st.sampled_from([*(bytes([b]) for b in b'\n\r\t\0\xff"\\,;[]{}1 '), b"\n" * 60])),
)
def test_a_damaged_file_gives_rows_or_a_message(read, form, place, lost, noise):
    content = form.encode() if isinstance(form, str) else form
    try:
        rows = read(content[:place] + b"".join(noise) + content[place + lost :])
    except DataError as error:
        assert "comments" in str(error)
    else:
        assert all(row.line > 0 if isinstance(row, BadRow) else row.id for row in rows)


def test_rows_without_an_id_are_numbered_past_bad_and_empty_ones(read):
    rows = read('{"text": "a"}\n\nbroken\n{"text": "b", "id": "x"}\n{"text": "c"}\n')
    assert [row.id for row in rows[1:]] == ["1", "x", "4"]
    assert list(problems(rows)) == [3]


@pytest.mark.parametrize("first", ["broken", "[1]", '["a"]', '{"id": 1}', '{"id": 1, "te'])
def test_a_bad_first_line_costs_only_itself(read, first):
    rows = read(f"{first}\n{LINES}")
    assert (list(problems(rows)), texts(rows)) == ([1], TEXTS)


def test_a_bad_item_of_an_array_is_reported_at_its_line(read):
    rows = read('[\n{"text": "a"},\n 12,\n{"text":\n 5},\n{"text": "b"}]')
    assert (list(problems(rows)), texts(rows)) == ([3, 4], ["a", "b"])


def test_an_unmatched_quote_does_not_swallow_the_next_rows(read):
    rows = read('id,text\n1,"open\n2,b\n3,"c\nd"\n4,too,many\n5\n6,e\n')
    assert texts(rows) == ["b", "c\nd", "e"]
    assert list(problems(rows)) == [2, 6, 7]


def test_quotes_in_a_databases_tsv_are_text(read):
    originals = ['"Hi" he said', '"open', "plain", 'shut"']
    assert texts(read("id\ttext\n" + "".join(f"1\t{text}\n" for text in originals))) == originals


def test_one_column_needs_no_quotes(read):
    assert texts(read('text\nyes, sir\n"Hi" he said\ntext\n')) == [
        "yes, sir",
        '"Hi" he said',
        "text",
    ]


def test_ids_that_a_spreadsheet_rounded_are_refused(read):
    assert "lost digits" in problems(read("id,text\n1.23457E+17,a\n"))[2]


@pytest.mark.parametrize("start", ['{"text": "', 'text\n"'])
def test_an_endless_line_is_refused_and_the_next_is_read(read, start):
    after = '{"text": "a"}' if start.startswith("{") else "a"
    rows = read(f"{start}{'x' * 2 * MAX_RECORD_BYTES}\n{after}\n")
    assert "over the limit" in rows[0].detail
    assert texts(rows) == ["a"]


def test_a_date_in_an_unproven_order_needs_the_option(read):
    content = "text,date\na,02/04/2026\n"
    assert read(content)[0].dropped == ("created_at",)
    assert read(content, date_order="dmy")[0].created_at == EXPECTED[1].created_at


@pytest.mark.parametrize("content", [LINES, table()], ids=["JSON", "CSV"])
def test_another_encoding_is_named_and_can_be_chosen(read, content):
    assert "--encoding" in read(content.encode("cp1252"))[0].detail
    with pytest.raises(DataError, match=r"not UTF-8.*--encoding"):
        read(content.encode("utf-16"))
    for encoding in ("cp1252", "utf-16"):
        assert read(content.encode(encoding), encoding=encoding) == EXPECTED


def test_columns_can_be_named(read):
    content = "text,Said,deleted\nx,hello,yes\n"
    [comment] = read(content, text_column="said", label_column="deleted")
    assert (comment.text, comment.label, comment.deleted) == ("hello", 1, False)
    config = Config(input={"fields": {"text": "payload.body"}})
    nested = '{"payload": {"body": "hello"}}'
    assert texts(read(nested, text_column="payload.body")) == ["hello"]
    assert texts(read(nested, config=config)) == ["hello"]
    assert texts(read(LINES, config=config)) == TEXTS


def test_a_platforms_messages_are_read_without_guesses(read):
    [comment] = read('{"id": 1, "text": "a", "user": "kim", "date": "Monday"}')
    assert comment.author_id is None


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("comment,body\na,b\n", {}, "ambiguous between 'comment' and 'body'.*--text-column"),
        ("text,text\na,b\n", {}, "ambiguous.*rename one"),
        ("said;by\na;b\n", {}, "no text column among said, by.*--text-column"),
        ('{"said": "a"}', {}, "no text column among said"),
        ('{"comments": [{"said": "a"}]}', {}, "no text column among said"),
        ('{"a": [{"text": "a"}], "b": [{"text": "b"}]}', {}, "in the lists a and b"),
        ('{"comments": [{"text": "a"}, {"text": a}]}', {}, "after item 1 of comments: invalid"),
        ('{"comments": [{"text": "a"}', {}, "incomplete JSON"),
        (zstd.compress(LINES.encode())[:-12], {}, "incomplete zstd"),
        (FORMS["Parquet"][:-12], {}, "incomplete Parquet"),
        ("<?xml version='1.0'?><html/>", {}, "no export of Disqus or WordPress"),
        ("<disqus>\n<post></disqus>", {}, "line 2: invalid XML"),
        ('<!DOCTYPE d [<!ENTITY a "b">]><disqus>&a;</disqus>', {}, "declares entities"),
        (table(), {"text_column": "said"}, "no column said among id, text"),
        (table(), {"encoding": "klingon"}, "unknown encoding klingon"),
        (table(), {"encoding": "utf-16"}, "not utf-16"),
        ('[{"text": "a"},\n{"text": a}]', {}, "line 2: invalid JSON"),
        ('[{"text": "a"},', {}, "not closed"),
        ("[\n" * 5000, {}, "nested more than"),
        (gzip.compress(LINES.encode())[:-12], {}, "incomplete gzip"),
        ("\n" * 50 + table(), {}, "no header in its first 50 lines"),
        (b"PK\x03\x04\x14", {}, "damaged or protected workbook"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_an_unreadable_file_names_the_cause(read, content, options, message):
    with pytest.raises(DataError, match=message):
        read(content, **options)


INSULT = "You are a clueless idiot."


@pytest.mark.parametrize(
    ("name", "id_", "author", "thread", "markup"),
    [
        ("debezium-envelope.jsonl", "1", "7", None, None),
        ("discord-export.json", "1300000000000000002", "700000000000000002", None, None),
        ("disqus.xml", "2", "grump", "70", "html"),
        ("reddit-comments.zst", "k0", None, "t3_abc", None),
        ("wordpress-comments.csv", "1", None, "70", "html"),
        ("wordpress-wxr.xml", "2", None, "70", "html"),
        ("youtube-downloader.jsonl", "Ugx1", "@grump", None, None),
        ("yt-dlp.info.json", "Ugx1", "UCgrump", None, None),
    ],
)
def test_exports_need_no_options(name, id_, author, thread, markup):
    comments = list(read_comments(Path(__file__).parent / "exports" / name, FileOptions()))
    assert not problems(comments)
    [insult] = [comment for comment in comments if INSULT in comment.text[:28]]
    assert (insult.id, insult.author_id, insult.thread_id) == (id_, author, thread)
    assert (int(insult.created_at), insult.markup) == (1_798_624_800, markup)


def test_a_workbooks_bad_row_has_the_sheets_number(read):
    rows = read(workbook(Sheet=[[], [], ["id", "text"], [1, "a\nb"], [1.3e18, "c"], [2, 2027]]))
    assert texts(rows) == ["a\nb", "2027"]
    assert "row 5: id has lost digits" in str(rows[0])


def test_a_list_is_found_after_much_else_and_may_be_deep_no_further_than_a_record(read):
    padding = [{"url": "x" * 1000}] * 5000
    assert read(json.dumps({"formats": padding, "comments": OBJECTS})) == EXPECTED
    with pytest.raises(DataError, match="nested more than"):
        read(json.dumps({"comments": OBJECTS * 40_000})[:-2] + "," + "[" * 10**6)


@pytest.mark.parametrize("form", ["JSON", "CSV", "Parquet"])
def test_the_configs_text_fields_filter_and_copies_apply(read, form):
    rows = [
        {"id": 1, "title": "Hi", "body": "there", "type": "post", "user": {"role": "staff"}},
        {"id": 2, "title": None, "body": None, "type": "like", "user": None},
    ]
    out = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), out)
    content = {
        "JSON": json.dumps(rows),
        "CSV": "id,Title,Body,Type,user.role\n1,Hi,there,post,staff\n2,,,like,\n",
        "Parquet": out.getvalue(),
    }[form]
    settings = {"fields": {"text": ["title", "body"]}, "only": {"type": "post"}}
    config = Config(input=settings, output={"copy": ["user.role"]})
    [comment] = read(content, config=config)
    assert (comment.text, comment.fields) == ("Hi\n\nthere", {"user.role": "staff"})
    assert texts(read("title,text\nHi,labelled elsewhere\n", config=config)) == [
        "labelled elsewhere"
    ]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(DataError, match=r"nothing\.csv: No such file"):
        list(read_comments(tmp_path / "nothing.csv", FileOptions()))
