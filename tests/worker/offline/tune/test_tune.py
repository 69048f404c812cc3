import io
import json
import tomllib
from pathlib import Path
from unittest.mock import patch

import pytest

from models.storage import load_model, save_model
from tests.fixtures.forum import forum_rows, write_rows
from worker.config import Config
from worker.pipeline import Pipeline

STRICT = (
    '[phrases]\nblocked = ["rail strike"]\n[communities.cooking.thresholds]\ntoxic.review = 0.2\n'
)


@pytest.fixture
def tune(cli, tmp_path):
    def run(path, *args, config="", code=0):
        (tmp_path / "now.toml").write_text(config)
        result = cli("tune", path, "--config", tmp_path / "now.toml", "--json", *args)
        assert result.code == code, result.err
        return json.loads(result.out) if code < 2 else result.err

    return run


def assert_stated(result, real):
    assert {name: result[name] for name in real} == pytest.approx(real)


@pytest.mark.parametrize(
    ("goal", "met"),
    [
        (("--precision", 0.8), lambda r: r["precision"] >= 0.8),
        (("--recall", 0.95), lambda r: r["recall"] >= 0.95),
        (("--false-flag-rate", 0.01), lambda r: r["false_flag_rate"] <= 0.01),
        (("--best", "f1"), lambda r: r["f1"] >= max(step["f1"] for step in r["trade_off"])),
        (("--best", "kappa"), lambda r: r["kappa"] >= max(s["kappa"] for s in r["trade_off"])),
        (("--budget", 10), lambda r: 0 < r["review"] <= 70),
    ],
)
def test_the_toml_gives_the_stated_result_in_production(tune, production, forum, goal, met):
    result = tune(forum, *goal)
    assert met(result)
    assert_stated(result, production(forum, result["toml"]))
    assert_stated(result["now"], production(forum, ""))


def test_phrases_quotes_and_other_communities_are_part_of_the_result(tune, production, tmp_path):
    rows = forum_rows(900)
    for row in rows[::7]:
        row["text"] = f"> {row['text']}\n\nThat is what they said."
    for row in rows[::11]:
        row["text"] = "!!! 8008 ???"
    path, config = write_rows(tmp_path / "rows.jsonl", rows), 'input.markup = "markdown"\n' + STRICT
    for goal in (("--recall", 0.8), ("--budget", 30)):
        result = tune(path, *goal, config=config)
        assert_stated(result, production(path, config + result["toml"]))


def test_other_scores_rise_when_they_alone_would_spoil_the_goal(tune, production, forum):
    result = tune(forum, "--budget", 5, config="thresholds.obscene = { review = 0.01 }")
    assert tomllib.loads(result["toml"])["thresholds"]["obscene"]["review"] > 0.01
    assert "rise too" in result["notes"][-1]
    assert_stated(result, production(forum, result["toml"]))
    assert result["review"] <= 35


def test_history_rules_are_part_of_the_result(tune, production, forum):
    config = "[repeat_offenders]\nenabled = true\nstrikes = 1\n"
    result = tune(forum, "--budget", 15, config=config)
    assert_stated(result, production(forum, config + result["toml"]))
    assert result["review"] <= 105


def test_rules_and_a_communitys_own_model_are_part_of_the_result(tune, production, forum, tmp_path):
    save_model(load_model().with_scores(["toxic", "threat"]), model := tmp_path / "own.flagline")
    config = f"""
        communities.gaming.model.path = "{model}"
        rules = [
            {{ name = "exempt", action = "allow", pattern = "clown|patch" }},
            {{ name = "bridges", action = "hide", pattern = "bridge" }},
        ]
    """
    for goal in (("--recall", 0.7), ("--best", "f1"), ("--budget", 20)):
        result = tune(forum, *goal, config=config)
        assert_stated(result, production(forum, config + result["toml"]))


def test_fewer_people_at_risk_means_more_hides_as_in_production(tune, production, tmp_path):
    path = write_rows(tmp_path / "rows.jsonl", forum_rows(200))
    many_scores = load_model(Path(__file__).parents[3] / "models/format-2.flagline")
    save_model(many_scores.with_evidence({}), model := tmp_path / "many.flagline")
    config = f'model.path = "{model}"\n[thresholds]\ntoxic = {{ review = 0.01, hide = 0.01 }}\n'
    result = tune(path, "--budget", 1000, "--score", "self_harm", config=config)
    steps = result["trade_off"]
    assert steps[0]["hide"] < steps[-1]["hide"]
    for step in (steps[0], steps[4], steps[-1]):
        real = production(
            path, config + f"self_harm.review = {json.dumps(step['threshold'] or 'never')}"
        )
        assert (step["review"], step["hide"]) == (real["review"], real["hide"])


def test_the_hide_threshold(tune, production, forum):
    result = tune(forum, "--recall", 0.6, "--action", "hide")
    assert result["recall"] >= 0.6
    assert_stated(result, production(forum, result["toml"], actions=["hide"]))


def test_each_community_gets_a_table_whatever_its_name(cli, production, tmp_path):
    odd = 'a "b".c\n\x1b[31m]😀'
    rows = [row | {"community": row["community"].replace("news", odd)} for row in forum_rows(900)]
    path = write_rows(tmp_path / "rows.jsonl", rows)
    printed = cli("tune", path, "--best", "f1", "--per-community").out
    results = json.loads(cli("tune", path, "--best", "f1", "--per-community", "--json").out)
    assert "\x1b" not in printed
    assert tomllib.loads(printed) == tomllib.loads(results["toml"])
    assert set(results["communities"]) == {odd, "gaming", "cooking"}
    for name, result in results["communities"].items():
        assert_stated(result, production(path, printed, name))


def test_another_score_is_tuned_on_its_own_label(cli, tune, tmp_path):
    rows = [row | {"insult": row["label"], "label": 0} for row in forum_rows(900)]
    path, config = write_rows(tmp_path / "rows.jsonl", rows), tmp_path / "tuned.toml"
    result = tune(path, "--recall", 0.7, "--score", "insult")
    config.write_text(result["toml"])
    real = json.loads(cli("evaluate", path, "--config", config, "--json").out)
    assert real["other_scores"]["insult"]["recall"] == result["recall"] >= 0.7
    assert real["flagged"] == result["flagged"]


def test_a_budget_needs_no_labels_but_a_period(tune, tmp_path):
    rows = forum_rows(700)
    path = write_rows(tmp_path / "rows.jsonl", [{"text": row["text"]} for row in rows])
    assert "--days" in tune(path, "--budget", 10, code=2)
    assert 0 < tune(path, "--budget", 10, "--days", 3)["review"] <= 30

    rows[5]["created_at"] = 86_400  # one stray time must not stretch the period
    assert tune(write_rows(path, rows), "--budget", 10)["days"] == pytest.approx(7)


def test_too_few_labels_are_said(tune, tmp_path):
    path = tmp_path / "rows.jsonl"
    hopeless = tune(write_rows(path, forum_rows(30)), "--precision", 0.9, code=1)
    assert (hopeless["toml"], hopeless["enough_labels"]) == (None, False)
    assert "too few labels" in hopeless["notes"][0]

    vague = tune(write_rows(path, forum_rows(200)), "--recall", 0.7)
    assert vague["toml"] and not vague["enough_labels"]
    assert "labels would narrow it" in vague["notes"][-1]


def test_labels_on_flagged_comments_alone_tell_precision_but_not_recall(cli, tune, forum, tmp_path):
    rows = [json.loads(line) for line in forum.read_text().splitlines()]
    for row, verdict in zip(rows, cli("score", forum).lines(), strict=True):
        if verdict["action"] == "allow":
            del row["label"]
    path = write_rows(tmp_path / "rows.jsonl", rows)
    assert "too few labels on allowed" in tune(path, "--recall", 0.9, code=1)["notes"][0]
    lenient = tune(path, "--precision", 0.1)
    assert lenient["threshold"] >= lenient["now"]["threshold"]
    assert lenient["recall"] is lenient["now"]["recall"] is None
    assert lenient["false_flag_rate"] is lenient["trade_off"][0]["precision"] is None


def test_a_costly_goal_says_what_it_costs(tune, forum):
    result = tune(forum, "--false-flag-rate", 0.002, config="thresholds.toxic = { hide = 0.05 }")
    assert "hides fewer" in " ".join(result["notes"])


def test_a_goal_out_of_reach_gives_no_toml(tune, forum):
    result = tune(forum, "--false-flag-rate", 0.001, config=STRICT, code=1)
    assert result["toml"] is None
    assert "blocked phrases" in result["notes"][-1]


@pytest.mark.parametrize("form", [(), ("--json",)])
def test_a_community_keeps_its_name_in_any_locale(cli, tmp_path, form):
    rows = [row | {"community": "игры"} for row in forum_rows(200)]
    path = write_rows(tmp_path / "rows.jsonl", rows)
    with patch("sys.stdout", io.TextIOWrapper(stdout := io.BytesIO(), "ascii")):
        cli("tune", path, "--best", "f1", "--per-community", *form)
        assert "игры" in stdout.getvalue().decode()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((), "give one goal"),
        (("--recall", 0.5, "--budget", 3), "give one goal"),
        (("--precision", 90), "--precision"),
        (("--best", "f1", "--community", "gamign"), "'gaming'"),
        (("--best", "f1", "--score", "rude"), "It has toxic"),
        (("--budget", 3, "--action", "hide"), "counts reviews"),
    ],
)
def test_bad_options_are_named(tune, forum, args, message):
    assert message in tune(forum, *args, code=2)


@pytest.mark.parametrize(
    "goal", [("--precision", 0.8), ("--budget", 3), ("--recall", 0.001, "--action", "hide")]
)
def test_threats_are_caught_as_before_whatever_the_goal(tune, forum, goal):
    result = tune(forum, *goal, "--all-scores")
    before, after = (
        Pipeline(Config.model_validate(tomllib.loads(toml)), load_model()).policy.thresholds()
        for toml in ("", result["toml"])
    )
    for name in before.keys() - {"toxic", "insult", "obscene", "severe_toxic"}:
        assert after[name] == before[name]


def test_a_goal_that_needs_the_threat_threshold_says_so(tune, forum):
    config = "thresholds.threat = { review = 0.000001 }"
    result = tune(forum, "--budget", 5, config=config, code=1)
    assert "threat" in result["notes"][-1]
    assert "--score" in result["notes"][-1]
    assert tune(forum, "--budget", 100, "--score", "threat", config=config)["threshold"] > 0.000001
