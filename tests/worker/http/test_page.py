"""The page to try Flagline, in Chromium."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.fixtures.service import FRIENDLY, INSULT, SCORE

expect.set_options(timeout=60_000)
FLAGGED = re.compile("Review|Hide")


def test_typing_shows_the_action_scores_and_spans_with_markup_as_text(page, service):
    text = f"🌻🌻 <img src=x onerror=alert(1)><b>Look</b> {INSULT}"
    verdict = service.post(SCORE, json={"text": text}).json()
    page.goto(str(service.base_url))
    expect(page.get_by_label("Comment")).to_be_focused()

    page.keyboard.insert_text(text)

    expect(page.get_by_role("status")).to_contain_text(verdict["action"].capitalize())
    expect(page.locator("#marked")).to_have_text(text)
    assert verdict["spans"]
    assert page.locator("#marked *").all_text_contents() == [
        text[span["start"] : span["end"]] for span in verdict["spans"]
    ]
    shown = [float(value) for value in page.locator(".score").all_text_contents()]
    assert all(abs(a - b) < 0.001 for a, b in zip(shown, verdict["scores"].values(), strict=True))

    page.get_by_label("Comment").fill(FRIENDLY)
    expect(page.get_by_role("status")).to_contain_text("Allow")
    expect(page.locator("#marked")).to_be_hidden()


def test_the_examples_work_by_keyboard_and_the_page_loads_nothing_else(page, service):
    requested, messages = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("console", lambda message: messages.append(message))
    page.goto(str(service.base_url))
    expect(page.get_by_label("Comment")).to_be_focused()

    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_contain_text("Allow")
    for key in ("Tab", "Tab", "Space"):
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_contain_text(FLAGGED)

    paths = ("/", SCORE, "/v1/policy?community=")
    assert set(requested) == {str(service.base_url.join(path)) for path in paths}
    assert not [message.text for message in messages if message.type == "error"]


def test_asks_for_a_key_when_the_server_has_keys_and_sends_the_community(page, start_service):
    service = start_service(
        'serve.api_keys = ["right"]\ncommunities.pub.phrases.blocked = ["lovely photo"]'
    )
    page.goto(str(service.base_url))
    expect(page.get_by_label("API key")).to_be_hidden()

    page.get_by_label("Comment").fill(FRIENDLY)
    expect(page.get_by_role("status")).to_contain_text("Needs a key")
    for wrong in ("wrong", "wr\N{SNOWMAN}ng"):
        page.get_by_label("API key").fill(wrong)
        expect(page.get_by_role("status")).to_contain_text("Wrong key")
    page.get_by_label("API key").fill("right")
    expect(page.get_by_role("status")).to_contain_text("Allow")
    page.get_by_label("Community").fill("pub")
    expect(page.get_by_role("status")).to_contain_text("Blocked phrase “lovely photo”")
    page.get_by_label("Community").fill("Pub")
    expect(page.get_by_role("status")).to_contain_text("no community “Pub”")


def test_an_allow_shows_its_thresholds_and_its_true_cause(page, start_service):
    service = start_service(
        "thresholds.toxic = { review = 0.625, hide = 0.875 }\nthresholds.threat.review = 0"
    )
    page.goto(str(service.base_url))

    page.get_by_label("Comment").fill("123 !!!")

    expect(page.get_by_role("status")).to_have_text("Allow No score flags a text without letters.")
    expect(page.get_by_role("row").nth(1)).to_contain_text(re.compile(r"Toxic.*0\.6250\.875"))


@pytest.mark.parametrize("fault", [lambda route: route.abort(), lambda route: None])
def test_no_verdict_stands_while_the_service_is_gone_or_hangs(page, service, fault):
    page.goto(str(service.base_url))
    page.get_by_label("Comment").fill(INSULT)
    expect(page.get_by_role("status")).to_contain_text(FLAGGED)

    page.route("**/v1/*", fault)
    expect(page.get_by_role("status")).to_contain_text("The service is not answering")
    expect(page.get_by_role("table")).to_be_hidden()

    page.unroute_all(behavior="ignoreErrors")
    expect(page.get_by_role("status")).to_contain_text(FLAGGED)


def test_a_verdict_follows_the_config(page, start_service, tmp_path):
    page.goto(str(start_service("").base_url))
    page.get_by_label("Comment").fill(FRIENDLY)
    expect(page.get_by_role("status")).to_contain_text("Allow")

    (tmp_path / "flagline.toml").write_text(
        '[[rules]]\nname = "<b>"\naction = "hide"\npattern = "photo"'
    )

    expect(page.get_by_role("status")).to_contain_text("The rule “<b>” applies.")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_on_a_phone_the_verdict_and_its_marks_are_in_view(page, service, scheme):
    page.set_viewport_size({"width": 360, "height": 640})
    page.emulate_media(color_scheme=scheme)
    page.goto(str(service.base_url))

    page.get_by_label("Comment").fill(f"{FRIENDLY} " * 80 + INSULT)

    expect(page.get_by_role("status")).to_contain_text(FLAGGED)
    expect(page.locator("#action")).to_be_in_viewport(ratio=1)
    page.locator("#marked").scroll_into_view_if_needed()
    expect(page.locator("mark").first).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert Axe().run(page).violations_count == 0
