import re

import pytest

from tests.fixtures.forum import forum_rows, write_rows
from worker.offline.evaluate.outcomes import Recorder
from worker.offline.evaluate.summary import evaluate
from worker.offline.report import write_report
from worker.pipeline import load_pipeline

MARKUP = '</script><!--<script>window.hit = 1</script><img src=x onerror="window.hit = 1">{{ 7*7 }}'


@pytest.fixture
def open_report(cli, page, tmp_path):
    """Opens a file's report, and fails the test if that asks for anything or logs an error."""
    path, noise = tmp_path / "report.html", []
    page.on("request", lambda request: request.url == path.as_uri() or noise.append(request.url))
    page.on("console", lambda message: message.type == "error" and noise.append(message.text))

    def run(data=None):
        if data:
            assert cli("evaluate", data, "--report", path).code == 0
        page.goto(path.as_uri())

    yield run
    assert not noise


def number(page, name):
    return float(page.inner_text(f"#{name}").replace(",", "").removesuffix("%"))


def test_the_slider_shows_what_its_snippet_gives_in_production(
    open_report, page, production, forum
):
    open_report(forum)
    assert page.locator("figure:visible canvas").count() == 6
    assert number(page, "review") == production(forum, "")["review"]

    page.select_option("#community", "gaming")
    seen = set()
    for stop, threshold in (("7", "0.05"), ("87", "0.85")):
        page.fill("#threshold", stop)
        snippet = page.inner_text("#snippet")
        assert float(page.inner_text("#threshold-value")) == pytest.approx(
            float(threshold), abs=0.011
        )
        real = production(forum, snippet, "gaming")
        assert (number(page, "review"), number(page, "hide")) == (real["review"], real["hide"])
        assert number(page, "precision") == pytest.approx(100 * real["precision"], abs=0.06)
        seen.add(real["review"])
    assert len(seen) == 2

    page.click("#reset")
    assert number(page, "review") == production(forum, "", "gaming")["review"]


def test_markup_in_a_comment_stays_text_and_spans_are_marked(open_report, page, tmp_path):
    text = f"😀 You stupid idiot, you moron {MARKUP}"
    rows = [{"id": MARKUP, "text": text, "community": MARKUP, "label": 0}]
    open_report(write_rows(tmp_path / "<i>.jsonl", [*rows, {"text": MARKUP, "label": 1}]))
    page.select_option("#community", index=1)
    assert page.inner_text("#false-flags blockquote") == text
    assert "idiot" in " ".join(page.locator("#false-flags mark").all_inner_texts())
    assert page.inner_text("h1") == "<i>.jsonl"
    assert page.locator("img").count() == 0
    assert page.evaluate("window.hit") is None


def test_the_comments_and_tables_follow_the_community(open_report, page, production, forum):
    open_report(forum)
    assert "Flags by community" in page.inner_text("#summary")
    page.select_option("#community", "cooking")
    real = production(forum, "", "cooking")
    assert f"\t{real['review'] + real['hide']}\t" in page.inner_text("#summary")
    assert f"{real['precision']:.2f}" in page.inner_text("#summary")
    assert "gaming" not in page.inner_text("main")
    assert "cooking" in page.inner_text("#worst")
    page.select_option("#community", "gaming")
    reasons = page.locator("#false-flags .reasons").all_inner_texts()
    assert reasons and all(re.match(r"\w+ [01]\.\d+, threshold", it) for it in reasons)


def test_every_chart_gives_the_values_under_the_pointer(open_report, page, forum):
    open_report(forum)

    def reading(chart, share):
        area = page.locator(f"#{chart} .u-over")
        area.hover(position={"x": share * area.bounding_box()["width"], "y": 40})
        return page.inner_text(f"#{chart} .reading")

    for chart in ("precision-recall", "roc", "kappa", "calibration"):
        assert re.search(r"\d\.\d{3}", reading(chart, 0.5))
    assert reading("distribution", 0.516).startswith("0.50 to 0.52")
    bars = page.evaluate("views[0].timeline.times.length")
    early, late, following = (reading("timeline", at / bars) for at in (3.2, 3.8, 4.2))
    assert early == late != following


def test_the_controls_and_the_toml_agree_after_back(open_report, page, forum):
    open_report(forum)
    page.select_option("#community", "gaming")
    page.fill("#threshold", "87")
    page.goto("about:blank")
    page.go_back()
    page.evaluate("new Promise((done) => setTimeout(done, 50))")
    snippet = page.inner_text("#snippet")
    assert ("gaming" in snippet) == (page.input_value("#community") == "gaming")
    stop = page.evaluate("chosenScore().stops[slider.valueAsNumber]")
    assert f"review = {stop}" in snippet


def test_a_missing_chart_and_missing_times_are_explained(open_report, page, tmp_path):
    rows = forum_rows(300)
    for row in rows:
        row["label"] *= row["community"] != "news"
        if row["community"] == "cooking":
            del row["created_at"]
    open_report(write_rows(tmp_path / "rows.jsonl", rows))
    assert "comments have no time" in page.inner_text("#timeline")
    page.select_option("#community", "news")
    assert "labels are the same" in page.inner_text("#no-curves")
    open_report(write_rows(tmp_path / "rows.jsonl", [{"text": "Hello", "label": 0}]))
    assert "too few comments have a time" in page.inner_text("#timeline")


def test_recall_is_unknown_when_only_flags_have_labels(open_report, page, tmp_path):
    rows = [{"text": f"You stupid idiot {n}", "label": n % 2} for n in range(20)]
    open_report(write_rows(tmp_path / "rows.jsonl", [*rows, *[{"text": "Thank you"}] * 50]))
    assert page.inner_text("#recall") == page.inner_text("#missed") == "unknown"
    assert "only flagged" in page.inner_text("#no-curves")


def test_it_fits_a_phone(open_report, page, forum):
    page.set_viewport_size({"width": 360, "height": 700})
    open_report(forum)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_report_of_nothing_opens(open_report, page, tmp_path):
    outcomes = Recorder(load_pipeline(None)).finish()
    write_report(tmp_path / "report.html", outcomes, evaluate(outcomes), "Empty")
    open_report()
    assert number(page, "review") == 0
    assert page.locator("#precision").is_hidden()


def test_the_size_is_bounded(cli, tmp_path):
    rows = [row | {"community": f"c{n % 300}"} for n, row in enumerate(forum_rows(6000))]
    rows[0] |= {"text": "You idiot. " * 20_000, "label": 0}
    report = tmp_path / "report.html"
    result = cli("evaluate", write_rows(tmp_path / "rows.jsonl", rows), "--report", report)
    assert "50 largest of 300" in result.err
    assert report.stat().st_size < 500_000
