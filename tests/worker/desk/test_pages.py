"""The pages over HTTP, with no script: logins, forms, and users' text."""

import csv
import io
import re

import pytest

from tests.fixtures.desk import PASSWORD, item, sampled
from worker.desk import accounts
from worker.desk.pages.rendering import link
from worker.desk.storage import tables

PAGES = ["/", "/queue", "/record", "/record?comment=a", "/overview", "/counts", "/counts.csv"]


def test_nothing_shows_or_changes_without_a_login(desk):
    desk.arrive(item("a"))
    desk.serve("ana")
    stranger = desk.client()

    replies = [stranger.get(page) for page in PAGES]
    replies += [stranger.submit(page, action="approve", items=1, item=1) for page in PAGES[1:3]]

    assert {reply.url.path for reply in replies} == {"/login"}
    assert not any("moron" in reply.text for reply in replies)
    assert desk.waiting() == ["a"]


def test_a_login_ends_with_time_with_logging_out_and_with_its_account(desk):
    desk.serve("ana")
    for end in (
        lambda _: setattr(desk, "now", desk.now + 12 * 3600),
        lambda client: client.submit("/logout"),
        lambda _: accounts.set_password(desk.database, "ana", PASSWORD),
        lambda _: accounts.remove(desk.database, "ana"),
    ):
        client = desk.client(" Ana ")
        token = client.cookies["flagline_login"]
        assert token not in repr(desk.rows(tables.logins))
        end(client)
        assert desk.client(cookies={"flagline_login": token}).get("/queue").url.path == "/login"


def test_login_attempts_are_limited(desk):
    desk.serve("ana", "ben")
    client = desk.client()
    assert [client.log_in("ana", "wrong").status_code for _ in range(6)] == [403] * 5 + [429]
    assert client.log_in("ana").status_code == 429
    desk.client("ben")

    desk.now += accounts.ATTEMPT_SECONDS
    assert client.log_in("ana").url.path == "/queue"
    assert desk.rows(tables.accounts)[0].password_hash.startswith("$argon2id$")


def test_a_login_leads_back_to_the_desks_own_pages_only(sqlite_desk):
    sqlite_desk.serve("ana")
    for wanted, expected in [("record?comment=a", "record?comment=a"), ("//127.0.0.1:1/", "queue")]:
        client = sqlite_desk.client()
        client.follow_redirects = False
        assert client.log_in("ana", path=f"/login?next={wanted}").headers["location"] == expected


def test_a_form_from_another_site_is_refused(sqlite_desk):
    sqlite_desk.arrive(item("a"))
    sqlite_desk.serve("ana")
    client, form = sqlite_desk.client("ana"), {"action": "approve", "items": 1}

    assert client.post("/queue", data=form).status_code == 403
    client.headers["sec-fetch-site"] = "same-site"
    assert client.submit("/queue", **form).status_code == 403
    assert sqlite_desk.waiting() == ["a"]


@pytest.mark.parametrize(("proxy", "status"), [("127.0.0.0/8", 200), ("192.0.2.1", 403)])
def test_only_a_trusted_proxy_names_the_user(sqlite_desk, proxy, status):
    sqlite_desk.configure(user_header="X-User", trusted_proxies=[proxy])
    sqlite_desk.serve()
    headers = {"x-user": "ana@example.org", "x-forwarded-for": "192.0.2.1"}

    reply = sqlite_desk.client(headers=headers).get("/queue")

    assert (reply.status_code, "ana@example.org" in reply.text) == (status, status == 200)
    assert sqlite_desk.client().get("/queue").status_code == 403


def test_users_text_stays_text_on_every_page(desk):
    odd = '"><script>alert(1)</script>'
    reasons = [{"rule": "custom", "name": odd}, {"rule": "blocked_phrase", "phrase": odd}]
    names = dict.fromkeys(["author_id", "community", "language", "model"], odd)
    desk.arrive(item(odd, odd, reasons=reasons, fields={"url": "javascript:alert(1)"}, **names))
    desk.serve("ana")
    client = desk.client("ana")

    replies = [client.get("/queue")]
    desk.decide(odd, ground="spam", note=odd)
    replies += [client.get("/record", params={key: odd}) for key in ("comment", "author", "q")]
    replies += [client.get(page) for page in ("/record", "/overview", "/counts")]

    for reply in replies:
        assert "&lt;script&gt;" in reply.text
        assert not re.search("<script>|javascript:", reply.text)
        assert "default-src 'none'" in reply.headers["content-security-policy"]


@pytest.mark.parametrize("reasons", [[], [{"rule": "custom", "name": "allow staff"}]])
def test_nothing_marks_the_sample_until_it_is_decided(sqlite_desk, reasons):
    sqlite_desk.arrive(sampled("a") | {"reasons": reasons})
    sqlite_desk.serve("ana")
    client = sqlite_desk.client("ana")

    for page in ("/queue", "/queue?rule=threshold", "/record?comment=a"):
        words = re.sub("<.*?>", "", client.get(page).text)
        assert "lovely day" in words
        assert not re.search("sampl|allow|random", words, re.IGNORECASE)
    client.decide_next("approve")
    assert "random sample" in client.get("/record?comment=a").text


def test_only_the_latest_text_that_counts_can_be_changed_in_the_record(sqlite_desk):
    for version, text in enumerate(["rude", "ruder"], 1):
        sqlite_desk.arrive(item("a", text, version=version))
        sqlite_desk.decide("a", ground="insult")
    sqlite_desk.serve("ana")

    page = sqlite_desk.client("ana").get("/record?comment=a").text

    latest = sqlite_desk.entries("a")[0].item
    assert re.findall(r'name="item" value="(\d+)"', page) == [str(latest.id)]


def test_the_counts_are_safe_in_a_spreadsheet(desk):
    name = "=1+1"
    desk.arrive(item("a", community=name), item("b", label="spam", action="hide", community=name))
    desk.decide("a", ground="hate")
    desk.serve("ana")

    reply = desk.client("ana").get("/counts.csv", params={"community": name, "period": "month"})

    assert list(csv.reader(io.StringIO(reply.content.decode("utf-8-sig")))) == [
        ["period", "community", "method", "decided_by", "outcome", "ground", "comments"],
        ["2027-01-01", "'=1+1", "automatic", "automatic", "hidden", "spam", "1"],
        ["2027-01-01", "'=1+1", "human", "moderator", "removed", "hate", "1"],
    ]


def test_bad_input_gets_a_plain_answer(desk):
    desk.arrive(item("a"))
    desk.serve("ana")
    client = desk.client("ana")

    replies = [
        client.get("/queue?keep=99999999999999999999"),
        client.get("/counts?from=01/02/2027"),
        client.get("/record?author=a&before=x"),
        client.submit("/queue", action="remove:nonsense", items=1),
        client.submit("/record", action="approve", item=1, appeal=1, note=" "),
        client.submit("/queue", action="approve", items=1, note="x" * 70_000),
        client.get("/nothing"),
        client.get("/record?q=%00"),
        client.get("/queue?keep=999999999999999"),
    ]
    assert [reply.status_code for reply in replies] == [400] * 5 + [413, 404, 200, 200]
    assert desk.waiting() == ["a"]


@pytest.mark.parametrize(
    ("template", "fields", "expected"),
    [
        (None, {"post.url": "https://site.example/1"}, "https://site.example/1"),
        (
            None,
            {"author_url": "https://mine.example", "link": "https://site.example/1"},
            "https://site.example/1",
        ),
        (None, {"user.avatarUrl": "https://mine.example"}, None),
        ("https://site.example/{thread_id}#{id}", None, "https://site.example/t1#a%2Fb"),
        (
            "https://site.example{permalink}",
            {"permalink": "/r/1?x=2"},
            "https://site.example/r/1?x=2",
        ),
        ("https://site.example/{slug}", None, None),
    ],
)
def test_the_link_to_a_comment(sqlite_desk, template, fields, expected):
    sqlite_desk.arrive(item("a/b", fields=fields))
    assert link(sqlite_desk.entries("a/b")[0].item, template) == expected
