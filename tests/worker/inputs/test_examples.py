import json
import math
import re

import numpy as np
import pytest

from worker.inputs import DataError, FileOptions, read_examples

NAN = math.nan


@pytest.fixture
def read(tmp_path):
    def read(*contents, options=None, **needs):
        paths = [tmp_path / f"part{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_text(content)
        return read_examples(paths, options, **needs)

    return read


def test_each_score_has_its_column_and_a_gap_says_nothing(read):
    examples = read("comment_text,Toxic,Identity Hate,threat\na,yes,0.25,\nb,,n/a,FALSE\n")
    expected = [[1, NAN, NAN, NAN, 0.25, NAN], [NAN, NAN, NAN, 0, NAN, NAN]]
    np.testing.assert_array_equal(examples.labels[:, :6], expected)


def test_any_score_can_have_a_column(read):
    examples = read("text,label,Off Topic\na,0,yes\n", scores=("toxic", "off_topic"))
    assert (examples.names, examples.labels.tolist()) == (("toxic", "off_topic"), [[0, 1]])


def test_minus_one_is_not_rated(read):
    examples = read("comment_text,toxic,threat\na,1,0\nb,0,0\nc,-1,-1\n")
    np.testing.assert_array_equal(examples.label("toxic"), [1, 0, NAN])


def test_an_unreadable_time_is_noted_and_its_row_kept(read, capsys):
    assert np.isnan(read("text,label,date\na,1,02/04/2026\n").times).all()
    assert re.search("line 2: date .*--date-order.*left out of 1 row", capsys.readouterr().err)


def test_insult_stands_in_for_the_label_only_when_it_is_alone(read):
    assert read("Insult,Comment\n1,a\n").labels[0, 0] == 1
    assert read("Insult,Comment,label\n1,a,0\n").labels[0, :2].tolist() == [0, 1]
    assert np.isnan(read("Insult,Comment,threat\n1,a,0\n").labels[0, 0])


def test_context_is_kept_and_missing_where_absent(read):
    examples = read(
        '{"id": 1, "text": "a", "label": 0, "author_id": "u", "thread_id": "t",'
        ' "community": "news", "created_at": 1700000000}\n{"text": "b", "label": true}'
    )
    context = [examples.ids, examples.authors, examples.threads, examples.communities]
    assert np.transpose(context).tolist() == [["1", "u", "t", "news"], [None] * 4]
    np.testing.assert_array_equal(examples.times, [1_700_000_000, NAN])


def test_rows_of_two_files_are_not_duplicates(read):
    assert len(read("text,label\na,0\n", "text,label\na,0\n")) == 2
    assert len(read("id,text,label\n1,a,0\n", "id,text,label\n1,b,0\n")) == 2


def test_the_latest_decision_on_a_comment_counts(read):
    examples = read("id,text,label,threat\n1,a,1,0\n2,b,1,\n1,a,0,\n")
    assert examples.labels[:, 0].tolist() == [0, 1]
    assert examples.labels[0, 3] == 0


def test_a_delete_is_left_out_unless_it_has_its_text(read):
    examples = read("id,text,label,deleted\n1,,,true\n2,b,1,true\n")
    assert examples.texts.tolist() == ["b"]


def test_labels_may_start_late_in_a_file(read):
    examples = read('{"text": "%s"}\n' % ("a" * 1000) * 300 + '{"text": "b", "label": 1}')
    assert examples.labels[-1, 0] == 1


def test_text_or_labels_can_be_done_without(read):
    assert read("id,label\n5,1\n", need_text=False).ids.tolist() == ["5"]
    assert np.isnan(read("text\na\n", need_label=False).labels).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,label\na,1\nb,maybe\nc,2\n", r"(?s)line 3: unknown label 'maybe'.*line 4: .* '2'"),
        ("text,label\n" + "a,-2\n" * 50, r"line 11: .*\nand more$"),
        ("text,verdict\na,1\n", "no label column among text, verdict.*--label-column"),
        ("text,label\na,\n", "the column label holds no labels"),
        ("text,class,target\na,1,0\n", "ambiguous between 'class' and 'target'.*--label-column"),
        ("text,label\n", "holds no comments"),
        ("text,label\na,1\nb,-1\n", "-1 and 1 but no 0"),
    ],
    ids=["unknown", "many", "no column", "no labels", "ambiguous", "no rows", "signs"],
)
def test_unusable_labels_are_an_error_that_names_them(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_the_label_column_can_be_named(read):
    options = FileOptions(label_column="target")
    assert read("text,class,target\na,1,0\n", options=options).labels[0, 0] == 0


def test_the_impermium_file_as_published(data):
    published = read_examples([data / "impermium/train_as_published.csv"])
    decoded = read_examples([data / "impermium/train.jsonl.gz"])
    np.testing.assert_array_equal(published.labels[:, 0], decoded.labels[:, 0])
    assert decoded.texts[0] in published.texts[0]
    assert published.times[0] == 1_340_047_315


def test_a_delete_erases_its_comments_earlier_rows(read):
    rows = [{"id": 1, "text": "gone"}, {"id": 2, "text": "kept"}, {"id": 1, "deleted": True}]
    rows += [{"id": 1, "text": "restored"}, {"id": 3, "text": "removed", "deleted": True}]
    examples = read("\n".join(json.dumps(row | {"label": 1}) for row in rows))
    assert examples.texts.tolist() == ["kept", "restored", "removed"]
