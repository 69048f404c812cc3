"""Whole jobs in Chromium."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from examples.servers.process import wait_for
from tests.fixtures.desk import PASSWORD, allowed, item, sampled
from worker.desk.storage import tables

PHONE = {"width": 360, "height": 700}

expect.set_options(timeout=30_000)


@pytest.fixture
def desk(sqlite_desk):
    sqlite_desk.serve("ana", "ben")
    return sqlite_desk


def log_in(page, desk, name="ana"):
    page.goto(desk.address)
    page.get_by_label("Name").focus()
    page.keyboard.type(name)
    page.keyboard.press("Tab")
    page.keyboard.type(f"{PASSWORD}\n")
    page.wait_for_url("**/queue")


def shown(page):
    return page.locator("#case .veil .comment")


def decided(desk, number):
    wait_for(lambda: len(desk.messages("kafka")) == number, f"{number} decisions")
    return [(one["id"], one["ground"]) for one in desk.messages("kafka")]


def press(page, desk, key):
    desk.now += 1
    page.keyboard.press(key)


def tab_to(page, name):
    focused = page.locator(":focus").filter(has_text=name)
    for _ in range(40):
        page.keyboard.press("Tab")
        if focused.count():
            return
    pytest.fail(f"Tab never reaches {name}")


def test_a_shift_by_keyboard_alone(page, desk):
    raid = [item(f"raid{n}", f"free gold {n // 2}", "spam", 0.7, copies="k") for n in range(6)]
    desk.arrive(
        *raid, item("fine", score=0.85), item("hard", score=0.9), item("threat", label="threat")
    )
    log_in(page, desk)

    expect(shown(page)).to_contain_text("threat")
    page.keyboard.type("nPolice at 3\n")
    press(page, desk, "3")
    expect(page.locator("#last")).to_contain_text("Removed: threat")
    press(page, desk, "s")
    expect(page.locator("#last")).to_contain_text("Skipped")
    expect(shown(page)).to_contain_text("fine")
    press(page, desk, "1")
    page.keyboard.press("u")
    expect(page.locator("#last")).to_contain_text("Undone")
    expect(shown(page)).to_contain_text("fine")
    press(page, desk, "a")

    expect(page.locator("#case")).to_contain_text("6 copies")
    for key in ["Tab"] * 4 + ["Space"]:  # the author, the text, then the two other wordings
        page.keyboard.press(key)
    press(page, desk, "5")
    expect(shown(page)).to_have_text("free gold 2")
    press(page, desk, "a")
    expect(page.locator("#case")).to_contain_text("you skipped it")
    tab_to(page, "Show what I skipped")
    page.keyboard.press("Enter")
    expect(shown(page)).to_contain_text("hard")
    press(page, desk, "2")
    expect(page.locator("#case")).to_contain_text("The queue is clear")

    assert dict(decided(desk, 9)) == {f"raid{n}": "spam" if n < 4 else None for n in range(6)} | {
        "threat": "threat",
        "fine": None,
        "hard": "hate",
    }
    assert desk.entries("threat")[0].standing.note == "Police at 3"


def test_two_moderators_share_the_queue(browser, page, desk):
    desk.arrive(*(item(f"c{n}") for n in range(8)))
    with browser.new_context() as context:
        pages, seen = [page, context.new_page()], []
        log_in(pages[0], desk, "ana")
        log_in(pages[1], desk, "ben")
        for _ in range(4):
            seen += [shown(one).inner_text() for one in pages]
            for one in pages:
                one.keyboard.press("a")
        decided(desk, 8)

    assert len(set(seen)) == 8
    assert sorted(row.moderator for row in desk.rows(tables.decisions)) == ["ana"] * 4 + ["ben"] * 4


def test_the_next_comment_is_there_before_the_answer_and_a_failure_brings_the_last_back(page, desk):
    desk.arrive(item("first", score=0.9), item("second"))
    log_in(page, desk)
    held = []
    page.route("**/queue*", lambda route: held.append(route))

    page.keyboard.press("a")
    expect(shown(page)).to_contain_text("second")
    wait_for(lambda: page.evaluate("1") and held, "the request")
    for route in held:
        route.abort()
    page.unroute_all()

    expect(page.locator("#alert")).to_contain_text("may not be saved")
    expect(shown(page)).to_contain_text("first")
    page.keyboard.press("a")
    assert decided(desk, 1) == [("first", None)]


def test_the_page_follows_arrivals_and_edits(page, desk):
    page.clock.install()
    log_in(page, desk)
    for arrival, expected in [
        (item("a", "first wording"), "first wording"),
        (item("a", "second wording"), "second wording"),
        (allowed("a"), "The queue is clear"),
    ]:
        desk.arrive(arrival)
        page.clock.fast_forward(4000)
        expect(page.locator("#case")).to_contain_text(expected)
    expect(page.locator("#alert")).to_contain_text("edited")


def test_blurring_lasts_and_each_text_is_shown_on_request(page, desk):
    desk.arrive(item("a"), item("b"))
    log_in(page, desk)
    page.keyboard.press("b")
    page.reload()

    expect(shown(page)).not_to_have_css("filter", "none")
    page.keyboard.press("v")
    expect(shown(page)).to_have_css("filter", "none")
    page.keyboard.press("a")
    expect(shown(page)).not_to_have_css("filter", "none")
    decided(desk, 1)


def test_a_decision_and_its_appeal_on_a_phone(page, desk):
    long = "All is well. " * 400 + "Moron."
    spans = [{"start": len(long) - 6, "end": len(long) - 1}]
    desk.arrive(
        item("a", long, spans=spans, community="games"),
        item("b", score=0.9),
        item("c", community="games"),
    )
    page.set_viewport_size(PHONE)
    log_in(page, desk)
    page.locator("summary").click()
    page.get_by_label("Community").select_option("games")
    page.get_by_role("button", name="Apply").click()

    expect(page.locator("mark")).to_be_in_viewport()
    expect(page.get_by_role("button", name="Approve")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Insult").dblclick()
    expect(page.locator("#last")).to_contain_text("Removed")

    page.get_by_role("navigation").get_by_text("Record").click()
    page.get_by_role("searchbox").fill("author-of-a")
    page.get_by_role("button", name="Look up").click()
    page.get_by_role("link", name="Comment a").click()
    page.get_by_label("Reason").fill("It is a nickname.")
    page.get_by_role("button", name="Change the decision").click()

    expect(page.locator(".timeline")).to_contain_text("ana approved it on appeal")
    assert decided(desk, 2) == [("a", "insult"), ("a", None)]


@pytest.mark.parametrize(("scheme", "size"), [("light", None), ("dark", PHONE)])
def test_every_screen_is_clean_under_axe_and_fits(page, desk, scheme, size):
    wide = "W" * 200
    desk.arrive(item("a", author_id=wide, community=wide), sampled("s"))
    desk.decide("a", "s", ground="insult", note=wide)
    desk.arrive(item("a", wide, version=2, author_id=wide, community=wide))
    for n in range(2):
        spans = [{"start": 0, "end": 4}]
        desk.arrive(
            item(
                f"r{n}",
                f"help {n}",
                "self_harm",
                copies="k",
                spans=spans,
                fields={"url": desk.address},
            )
        )
    desk.desk.troubles["reading from Kafka"] = "cannot reach Kafka"
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size(size or page.viewport_size)
    complaints = []
    page.on(
        "console",
        lambda message: "Content Security" in message.text and complaints.append(message.text),
    )

    def check(path):
        page.goto(f"{desk.address}/{path}")
        results = Axe().run(page)
        assert results.violations_count == 0, f"{path}: {results.generate_report()}"
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path

    check("login")
    log_in(page, desk)
    queues = ["queue", "queue?score=toxic", "queue?language=xx"]
    for path in [
        *queues,
        "record",
        "record?comment=a",
        f"record?author={wide}",
        "overview",
        "counts",
        "x",
    ]:
        check(path)
    assert complaints == []
