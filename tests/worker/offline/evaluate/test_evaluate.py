import json

import pytest
from sklearn import metrics

from tests.fixtures.forum import forum_rows, write_rows


@pytest.fixture
def evaluate(cli):
    def run(*args):
        result = cli("evaluate", *args, "--json")
        assert result.code == 0, result.err
        return json.loads(result.out)

    return run


def test_the_figures_are_those_of_the_verdicts_that_score_gives(cli, evaluate, forum, tmp_path):
    config = tmp_path / "flagline.toml"
    config.write_text(
        '[phrases]\nblocked = ["rail strike"]\nallowed = ["holy shit"]\n'
        "[thresholds]\ntoxic.review = 0.4\n[communities.gaming.thresholds]\ntoxic.review = 0.8\n"
    )
    verdicts = cli("score", forum, "--config", config).lines()
    truth = [json.loads(line)["label"] for line in forum.read_text().splitlines()]
    scores = [verdict["scores"]["toxic"] for verdict in verdicts]
    over = [v["scores"]["toxic"] >= (0.8 if v["community"] == "gaming" else 0.4) for v in verdicts]
    flagged = [verdict["action"] != "allow" for verdict in verdicts]

    result = evaluate(forum, "--config", config)
    assert result["auc"] == pytest.approx(metrics.roc_auc_score(truth, scores))
    assert result["kappa"] == pytest.approx(metrics.cohen_kappa_score(truth, over))
    assert result["flagged"] == sum(flagged) > sum(over)
    assert result["verdicts"]["flagged"]["f1"] == pytest.approx(metrics.f1_score(truth, flagged))
    assert (result["threshold"], result["communities"]["gaming"]["threshold"]) == (0.4, 0.8)
    assert (
        sum(c["counts"]["caught"] for c in result["communities"].values())
        == (result["counts"]["caught"])
    )


def test_whole_verdicts_come_first_and_the_threshold_is_named(cli, forum):
    out = cli("evaluate", forum, "--threshold", 0.25).out
    assert out.startswith("Verdicts on 1,500 comments")
    assert out.index("A day") < out.index("gaming") < out.index("Kappa") < out.index("Corpus")
    for expected in (
        "0.25 (as set)",
        "AUK",
        "11-point",
        "Calibration",
        "Accuracy on clean",
        "gaming",
    ):
        assert expected in out


def test_each_score_is_judged_on_the_rows_that_label_it(evaluate, tmp_path):
    rows = forum_rows(300)
    for row in rows[:100]:
        row["insult"] = row.pop("label")
    result = evaluate(write_rows(tmp_path / "rows.jsonl", rows))
    assert (result["comments"], result["labelled"]) == (300, 200)
    assert {name: s["labelled"] for name, s in result["other_scores"].items()} == {"insult": 100}


def test_one_class_gives_null_for_what_needs_both(evaluate, tmp_path):
    result = evaluate(write_rows(tmp_path / "rows.jsonl", [{"text": "You idiot", "label": 1}]))
    assert (result["auc"], result["recall"]) == (None, 1)


def test_users_text_does_not_reach_the_terminal_as_commands(cli, tmp_path):
    rows = [{"text": "hello", "label": 0, "community": "[bold]\x1b[2J"}]
    out = cli("evaluate", write_rows(tmp_path / "rows.jsonl", rows)).out
    assert "[bold]\ufffd[2J" in out


def test_folds_choose_their_thresholds_unless_one_is_set(evaluate, tmp_path):
    path = write_rows(tmp_path / "rows.jsonl", forum_rows(400))
    result = evaluate(path, "--folds", 2)
    assert result["labelled"] == 400
    assert "inside its training fold" in result["threshold_source"]
    assert result["accuracy"] > evaluate(path)["accuracy"]
    assert evaluate(path, "--folds", 2, "--threshold", 0)["recall"] == 1


def test_folds_cannot_learn_labels_that_mean_nothing(evaluate, tmp_path):
    rows = [{"text": f"word{n * 7919} token{n * 104729}", "label": n % 2} for n in range(300)]
    result = evaluate(write_rows(tmp_path / "rows.jsonl", rows), "--folds", 3, "--from", "scratch")
    assert result["accuracy"] < 0.6


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("--recipe", "default"), "need --folds"),
        (("--folds", 2, "--model", "m"), "use --from"),
        (("--folds", 1000), "1000 folds need"),
        (("--report", "missing/report.html"), "cannot write missing/report.html"),
        (("--report", "."), "is a folder"),
    ],
)
def test_bad_options_are_named(cli, forum, args, message):
    result = cli("evaluate", forum, *args)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_labels_of_one_kind_are_pointed_out(cli, forum):
    result = cli("evaluate", "-", input="text,label\nYou moron.,toxic\nHello.,none\n")
    assert "Every label says toxic" in result.err
    assert "Every label" not in cli("evaluate", forum).err


def test_a_report_never_overwrites_the_data(cli, forum):
    assert "also an input" in cli("evaluate", forum, "--report", forum).err


def test_a_report_never_overwrites_a_model_or_a_recipe(cli, forum, tmp_path):
    file, config = tmp_path / "ours", tmp_path / "flagline.toml"
    file.touch()
    config.write_text('model.path = "ours"')
    for use in (("-c", config), ("--folds", 2, "--from", file), ("--folds", 2, "--recipe", file)):
        assert "also an input" in cli("evaluate", forum, *use, "--report", file).err
    assert "also an input" in cli("train", forum, "--recipe", file, "--output", file).err


RULES = """
[[rules]]
name = "bridges"
action = "hide"
pattern = "bridge"
[[rules]]
name = "staff"
action = "allow"
fields = { "user.role" = ["staff"] }
[[rules]]
name = "never"
action = "review"
pattern = "zzzz"
[[rules]]
name = "newcomers"
action = "review"
author_comments = { below = 1 }
"""


def test_each_rule_has_its_hits_precision_and_examples(cli, evaluate, tmp_path):
    rows = forum_rows(500)
    for row in rows[::5]:
        row["user"] = {"role": "staff"}
    path, config = write_rows(tmp_path / "rows.jsonl", rows), tmp_path / "rules.toml"
    config.write_text(RULES)
    verdicts = cli("score", path, "--config", config).lines()
    result = evaluate(path, "--config", config)
    assert result["flagged"] == sum(verdict["action"] != "allow" for verdict in verdicts)
    rules = {rule["name"]: rule for rule in result["rules"] if rule["rule"] == "custom"}
    assert (rules["staff"]["hits"], rules["never"]["hits"]) == (100, 0)
    for name in ("bridges", "newcomers", "staff"):
        met = [
            (row, verdict["reasons"])
            for row, verdict in zip(rows, verdicts, strict=True)
            if any(reason.get("name") == name for reason in verdict["reasons"])
        ]
        right = [row["label"] != (name == "staff") for row, _ in met]
        assert rules[name]["hits"] == len(met) > 0
        assert rules[name]["alone"] == sum(len(reasons) == 1 for _, reasons in met)
        assert rules[name]["precision"] == pytest.approx(sum(right) / len(met))
        assert rules[name]["examples"][0]["text"].strip("…") in met[0][0]["text"]
    assert all("bridge" in example["text"][:60] for example in rules["bridges"]["examples"])
    assert 'rule "bridges"' in cli("evaluate", path, "--config", config).out


def test_labels_on_flags_alone_give_no_recall_anywhere(cli, evaluate, forum, tmp_path):
    rows = [json.loads(line) for line in forum.read_text().splitlines()]
    for row, verdict in zip(rows, cli("score", forum).lines(), strict=True):
        if verdict["action"] == "allow":
            del row["label"]
    result = evaluate(path := write_rows(tmp_path / "rows.jsonl", rows))
    for group in (result, *result["communities"].values()):
        flags = group["verdicts"]["flagged"]
        assert flags["precision"] > 0
        assert group["recall"] is group["f1"] is flags["recall"] is flags["missed"] is None
        assert "curve" not in group
    assert cli("evaluate", path).out.count("unknown") > 8
