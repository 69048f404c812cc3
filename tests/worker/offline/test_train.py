import json

import pytest

from models.storage import load_model
from tests.fixtures.forum import forum_rows, write_rows


@pytest.fixture
def output(tmp_path):
    return tmp_path / "ours.flagline"


def test_it_prints_held_out_figures_that_new_comments_bear_out(cli, forum, output, tmp_path):
    path = write_rows(tmp_path / "rows.jsonl", forum_rows(600, seed=1))
    result = json.loads(cli("train", path, "--output", output, "--json").out)
    shipped = json.loads(cli("evaluate", path, "--json").out)
    unseen = json.loads(cli("evaluate", forum, "--model", output, "--json").out)
    assert result["model"] == load_model(output).id
    assert result["before"]["auc"] == pytest.approx(shipped["auc"])
    assert result["before"]["flag_rate"] == shipped["flagged"] / 600
    assert result["after"]["f1"] > result["before"]["f1"]
    assert result["after"]["f1"] == pytest.approx(unseen["verdicts"]["flagged"]["f1"], abs=0.1)


def test_after_is_not_measured_on_rows_that_the_fit_saw(cli, output, tmp_path):
    rows = [{"text": f"word{n * 7919} token{n * 104729}", "label": n % 2} for n in range(300)]
    path = write_rows(tmp_path / "rows.jsonl", rows)
    result = cli("train", path, "--output", output, "--from", "scratch", "--json")
    assert json.loads(result.out)["after"]["auc"] < 0.6
    assert load_model(output).labels == ("toxic",)


def test_a_bad_word_list_counts_when_starting_from_the_shipped_model(cli, output, tmp_path):
    path, words = write_rows(tmp_path / "rows.jsonl", forum_rows(100)), tmp_path / "words.txt"
    # Several, since a made-up word's letters have chance weights of their own.
    listed_words = [f"{a}{b}nik" for a in ("gro", "zar", "bli", "sna", "wu") for b in "bdgkmpt"]
    words.write_text("\n".join(listed_words))
    assert cli("train", path, "--output", output, "--bad-words", words).code == 0
    assert cli("train", path, "--output", tmp_path / "plain").code == 0
    texts = [f"You {word}." for word in listed_words]
    listed, plain = (load_model(m).score(texts) for m in (output, tmp_path / "plain"))
    assert listed["obscene"].mean() > plain["obscene"].mean()


def test_history_becomes_evidence_where_authors_tell(cli, output, tmp_path):
    rows = forum_rows(800)
    for number, row in enumerate(rows):
        row["author_id"] = f"troll{number % 5}" if row["label"] else f"u{number % 40}"
        if number % 2:
            row["text"] = "Sure."
    path = write_rows(tmp_path / "rows.jsonl", rows)
    result = cli("train", path, "--output", output)
    assert "Before" in result.out and "History can lift" in result.err
    measured = json.loads(cli("evaluate", path, "--model", output, "--json").out)
    assert measured["auc_with_history"] > measured["auc"] + 0.05


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("absent.csv", "--output", "missing/ours.flagline"), "cannot write missing/ours.flagline"),
        (("--output", "m"), "kafka.decisions_topic"),
        (("rows.jsonl", "--output", "rows.jsonl"), "also an input"),
        (("rows.jsonl", "--output", "m"), "at least"),
        (("rows.jsonl", "--output", "m", "--from", "absent"), "absent"),
        (("rows.jsonl", "--output", "m", "--from", "default", "--recipe", "r"), "keeps its recipe"),
        (("rows.jsonl", "--output", "m", "--since", "7d"), "--decisions"),
    ],
)
def test_a_bad_request_is_named_and_writes_nothing(cli, tmp_path, monkeypatch, args, message):
    monkeypatch.chdir(tmp_path)
    write_rows(tmp_path / "rows.jsonl", forum_rows(3))
    result = cli("train", *args)
    assert result.code == 2 and message in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["rows.jsonl"]


@pytest.mark.parametrize("community", [None, "gaming"])
def test_inverted_labels_are_refused_unless_forced(cli, output, tmp_path, community):
    rows = [row | {"label": 1 - row["label"], "community": community} for row in forum_rows(400)]
    path = write_rows(tmp_path / "rows.jsonl", rows)
    refused = cli("train", path, "--output", output)
    assert refused.code == 2 and "harmless" in refused.err and not output.exists()
    forced = json.loads(cli("train", path, "--output", output, "--force", "--json").out)
    assert {"hide_rate", "harmless_hidden"} <= forced["before"].keys() & forced["after"].keys()


def test_a_score_of_the_users_own(cli, output, tmp_path):
    rows = [
        row | {"text": row["text"] + " The butler did it." * (n % 5 == 0), "spoiler": n % 5 == 0}
        for n, row in enumerate(forum_rows(300))
    ]
    path = write_rows(tmp_path / "rows.jsonl", rows)
    (config := tmp_path / "c.toml").write_text("thresholds.spoiler.review = 0.7")
    assert cli("train", path, "-o", output, "--score", "spoiler", "--config", config).code == 0
    model, text = load_model(output), "Fine film. The butler did it."
    assert model.labels == (*load_model().labels, "spoiler")
    spoilt, fine = model.score([text, "Fine film."])["spoiler"]
    assert spoilt > model.thresholds["spoiler"].review > fine
    assert "butler" in "".join(text[a:b] for a, b in model.spans([text], None, [["spoiler"]])[0])


@pytest.mark.parametrize(
    ("name", "message"),
    [("Off Topic", "lower-case"), ("text", "field of a comment"), ("absent", "needs a column")],
)
def test_a_score_that_cannot_be_learned(cli, forum, output, name, message):
    result = cli("train", forum, "--output", output, "--score", name)
    assert result.code == 2 and message in result.err


def test_labels_on_flags_alone_give_no_recall(cli, shipped, output, tmp_path):
    rows = forum_rows(600)
    scores = shipped.score([row["text"] for row in rows])["toxic"]
    flags = [row for row, score in zip(rows, scores, strict=True) if score > 0.8]
    path = write_rows(tmp_path / "rows.jsonl", flags)
    result = json.loads(cli("train", path, "--output", output, "--json").out)
    assert result["before"]["recall"] is result["after"]["recall"] is None
    assert result["before"]["precision"] > 0


def test_inverted_labels_are_refused_though_harmless_comments_still_pass(cli, output, tmp_path):
    rows = [{"text": f"You stupid idiot {n}.", "label": 0} for n in range(40)]
    rows += [{"text": f"Zebras graze quietly {n}.", "label": 1} for n in range(40)]
    refused = cli("train", write_rows(tmp_path / "rows.jsonl", rows), "--output", output)
    assert (refused.code, output.exists()) == (2, False)
    assert "look inverted" in refused.err


def test_a_site_that_runs_deep_gets_a_deep_model_and_credit_for_spam(cli, output, tmp_path):
    spam = {"label": 0, "spam": 1, "text": "Subscribe to my channel and win free gift cards"}
    rows = [*forum_rows(60), *(spam | {"text": f"{spam['text']} {n}"} for n in range(60))]
    (config := tmp_path / "c.toml").write_text('model.path = "deep"')
    path = write_rows(tmp_path / "rows.jsonl", rows)
    trained = json.loads(cli("train", path, "-o", output, "-c", config, "--json").out)
    [evaluated] = cli("evaluate", path, "-c", config, "--json").lines()
    assert load_model(output).encoder
    assert trained["before"]["precision"] == evaluated["verdicts"]["flagged"]["precision"]
