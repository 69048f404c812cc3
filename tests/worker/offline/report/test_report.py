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
