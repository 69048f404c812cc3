import json

import numpy as np
import pytest

from models.papers.presets import read_settings
from models.papers.study.comparison import Run, paired_gains
from models.papers.study.plans import Planner
from tests.fixtures.forum import forum_rows, write_rows


@pytest.fixture(scope="module")
def comments(tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("compare") / "comments.jsonl", forum_rows(240))


@pytest.fixture
def small(tmp_path):
    path = tmp_path / "small.toml"
    path.write_text('base = "unigrams"\nbits = 12\n')
    return path


def test_json_has_quality_paired_gains_size_and_speed(cli, comments, small):
    tries = ("--try", "keep=1", "--try", "keep=0.01")
    [result] = cli("compare", comments, "--recipe", small, *tries, "--folds", 2, "--json").lines()
    first, same, starved = result["recipes"]
    assert first["labelled"] == 240 and first["against"] is None
    assert same["auc"] == first["auc"] and same["gains"]["auc"] == {"value": 0, "low": 0, "high": 0}
    assert starved["gains"]["f1"]["value"] == pytest.approx(starved["f1"] - first["f1"])
    assert starved["features"] < first["features"] / 20
    assert first["training_seconds"] > 0 and first["comments_per_second"] > 0


def test_with_no_options_it_compares_the_usual_choices(cli, comments):
    outcome = cli("compare", comments, "--folds", 2)
    assert outcome.code == 0
    assert all(name in outcome.out for name in ("paper", "from default", "Differences", "Features"))


def test_a_word_list_reaches_the_adapted_model_as_it_does_in_evaluate(cli, comments, tmp_path):
    words = tmp_path / "words.txt"
    words.write_text("the\nyou\n")
    options = (comments, "--from", "default", "--folds", 2, "--json")
    [plain], [listed] = (
        cli("compare", *options, *more).lines()[0]["recipes"]
        for more in ((), ("--bad-words", words))
    )
    [evaluated] = cli("evaluate", *options, "--bad-words", words).lines()
    assert listed["auc"] == pytest.approx(evaluated["auc"]) != plain["auc"]


def test_the_domain_study_and_its_report(cli, comments, small, tmp_path):
    odd, report = tmp_path / "<b>.jsonl", tmp_path / "report.html"
    odd.write_bytes(comments.read_bytes())
    options = ("--domains", "--recipe", small, "--folds", 2, "--json", "--report", report)
    against = {r["name"]: r["against"] for r in cli("compare", odd, *options).lines()[0]["recipes"]}
    assert against["dom-id"] == against["mtrl"] == "pooled" and against["mdr, shuffled"] == "mdr"
    page = report.read_text()
    assert page.count("<svg") == 3 * (len(against) - 1)
    assert "&lt;b&gt;.jsonl" in page and "<b>" not in page


def test_the_report_names_a_winner_has_a_scale_and_fits_a_phone(
    cli, comments, small, page, tmp_path
):
    report = tmp_path / "report.html"
    options = ("--recipe", small, "--try", "keep=0.01", "--try", "capitals=true keep=0.02")
    result = cli("compare", comments, *options, "--folds", 2, "--report", report)
    assert "small.toml” ranks these comments best" in result.err
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(report.as_uri())
    assert "small.toml” ranks these comments best" in page.locator(".notice").inner_text()
    assert page.locator(".scale").count() == 3
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_evaluate_runs_a_study_and_train_refuses_it(cli, small, tmp_path):
    comments = write_rows(tmp_path / "comments.jsonl", forum_rows(600))
    small.write_text(small.read_text() + '[study]\ndomains = "mtrl"\npronouns = true\n')
    [result] = cli("evaluate", comments, "--folds", 2, "--recipe", small, "--json").lines()
    assert result["auc"] > 0.8
    refused = cli("train", comments, "--recipe", small, "--output", tmp_path / "m")
    assert refused.code == 2 and "flagline compare" in refused.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--add-steps --leave-out", "choose one of"),
        ("--add-steps", "need one --recipe"),
        ("--leave-out --recipe default", "has no step"),
        ("--domains --recipe paper --recipe domains", "one --recipe at most"),
        ("--try stemer=lancaster", "did you mean stemmer"),
        ("--recipe paper --report no/such/folder.html", "cannot write"),
    ],
)
def test_bad_options_are_refused_before_the_data_is_read(cli, options, message):
    outcome = cli("compare", "absent.jsonl", *options.split())
    assert outcome.code == 2 and message in outcome.err


def test_steps_are_added_in_the_papers_order_and_left_out_one_by_one():
    ends = read_settings("unigrams"), read_settings("paper")
    added, left = Planner().adding(*ends), Planner().leaving_out(*ends)
    assert [entry.name.removeprefix("+ ") for entry in added] == [
        "unigrams",
        "punctuation",
        "capitals",
        "tokenizer = nltk",
        "bad_word_ratio",
        "char_ngrams = [4]",
        "char_ngrams = [4,5]",
        "stemmer = lancaster",
        "keep = 0.5",
    ]
    assert [entry.against for entry in added[1:]] == list(range(8))
    without = {entry.name: entry.method.recipe for entry in left}["without stemmer = lancaster"]
    assert (len(left), without.stemmer, without.keep) == (8, "none", 0.5)


def test_a_step_that_needs_a_later_one_goes_with_it():
    ends = read_settings("default"), {"name": "ours", "keep": 0.5, "weighting": "counts"}
    assert Planner().adding(*ends)[1].name == "+ keep = 0.5, weighting = counts"
    assert [entry.name for entry in Planner().leaving_out(*ends)] == ["ours", "without keep = 0.5"]


def test_paired_intervals_cover_the_true_gain_and_profit_from_the_pairing():
    random, covered = np.random.default_rng(0), 0
    for _ in range(100):
        truth, luck = random.random(1000) < 0.3, random.random(1000)
        before, after = (
            Run(truth, luck, truth ^ (luck < errors), 0, 0, 0) for errors in (0.3, 0.28)
        )
        _, low, high = paired_gains(before, after)["accuracy"]
        covered += low <= 0.02 <= high
        assert high - low < 0.03  # unpaired, it would be 0.08
    assert covered >= 88


def test_the_paper_recipe_keeps_its_accuracy_on_impermium(cli, data):
    file, words = data / "impermium" / "train.jsonl.gz", data / "wordlists" / "google.txt"
    options = ("--folds", 10, "--recipe", "paper", "--bad-words", words, "--json")
    assert json.loads(cli("evaluate", file, *options).out)["accuracy"] >= 0.85
