"""`[[rules]]`, from a config file to verdicts."""

import json
from itertools import count, permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.labels import Threshold
from worker.config import load_config
from worker.config.base import ConfigError
from worker.history.memory import MemoryLedger
from worker.inputs import Comment
from worker.pipeline import Pipeline

INSULT = "You are a stupid idiot."
NUMBERS = count()


@pytest.fixture(scope="module")
def build(shipped, tmp_path_factory):
    """No score flags unless the config says so."""
    model = shipped.with_thresholds(dict.fromkeys(shipped.labels, Threshold(None, None)))
    folder = tmp_path_factory.mktemp("rules")

    def build(toml):
        (folder / "flagline.toml").write_text(toml, encoding="utf-8")
        return Pipeline(load_config(folder / "flagline.toml"), model)

    build.folder = folder
    return build


def rule(conditions, action="review", name="ours", table="rules"):
    return f'[[{table}]]\nname = "{name}"\naction = "{action}"\n{conditions}\n'


def comment(text, author="kim", **more):
    return Comment(f"c{next(NUMBERS)}", text, author, **more)


def judge(pipeline, *comments, history=True):
    comments = [comment(each) if isinstance(each, str) else each for each in comments]
    verdicts = pipeline.judge(comments, MemoryLedger(7) if history else None)
    return [json.loads(verdict) for verdict in verdicts.encode()]


def actions(verdicts):
    return [verdict["action"] for verdict in verdicts]


def marked(pipeline, text):
    [verdict] = judge(pipeline, text)
    assert (verdict["action"] != "allow") == bool(verdict["spans"])
    return [text[span["start"] : span["end"]] for span in verdict["spans"]]


def test_a_verdict_names_the_rule_marks_the_text_and_earns_a_strike(build):
    pipeline = build(rule(r"pattern = '(?i)free\s+v-?bucks'", "hide", "scam"))
    flagged, after = judge(pipeline, "😀 get FREE\N{NO-BREAK SPACE} vbucks, mother", "Hello.")
    assert (flagged["action"], flagged["spans"]) == ("hide", [{"start": 6, "end": 18}])
    assert flagged["reasons"] == [{"rule": "custom", "name": "scam"}]
    assert (after["action"], after["history"]["author"]["flagged"]) == ("allow", 1)


def test_all_conditions_must_hold_and_the_strictest_rule_wins(build):
    pipeline = build(
        rule("pattern = 'sale'\nlinks.above = 0", "hide", "advert") + rule("pattern = 'sale'")
    )
    verdicts = judge(pipeline, "sale at shop.example", "sale", "see shop.example")
    assert actions(verdicts) == ["hide", "review", "allow"]
    assert [reason["name"] for reason in verdicts[0]["reasons"]] == ["advert", "ours"]


def test_an_allow_rule_exempts_from_scores_phrases_and_rules(build):
    pipeline = build(
        'thresholds.toxic.hide = 0.5\nphrases.blocked = ["idiot"]\n'
        + rule("pattern = 'stupid'", "hide")
        + rule("author_comments.below = 5", name="new")
        + rule('fields = { "user.role" = ["staff"] }', "allow", "staff")
    )
    staff, user = (comment(INSULT, fields={"user.role": role}) for role in ("staff", "member"))
    exempt, hidden = judge(pipeline, staff, user)
    assert (exempt["action"], exempt["spans"]) == ("allow", [])
    assert exempt["reasons"] == [{"rule": "custom", "name": "staff"}]
    assert (hidden["action"], hidden["history"]["author"]["flagged"]) == ("hide", 0)


@pytest.mark.parametrize(
    ("text", "marks"),
    [
        ("see https://bit.example/a?b=1.", ["https://bit.example/a?b=1"]),
        ("see BIT.Example/x or (www.bit.example)", ["BIT.Example/x", "www.bit.example"]),
        ("http://good.example@bit.example:80/", ["http://good.example@bit.example:80/"]),
        ("https://bit.example./x", ["https://bit.example"]),
        ("https://ｂit.example/", ["https://ｂit.example/"]),
        ("看bit.example吧", ["bit.example"]),
        ("访问bit.example https://bit.example에서", ["bit.example", "https://bit.example"]),
        (
            "https://bit.example😍 https://bit。example",
            ["https://bit.example", "https://bit。example"],
        ),
        ("link=bit.example look...bit.example", ["bit.example", "bit.example"]),
        ("xn--e1afmkfd.xn--p1ai and ПРИМЕР.РФ", ["xn--e1afmkfd.xn--p1ai", "ПРИМЕР.РФ"]),
        ("https://rabbit.example/ and https://bit.example.org/", []),
        ("https://good.example/bit.example", []),
        ("write to me@bit.example", []),
    ],
)
def test_domains(build, text, marks):
    assert marked(build(rule('domains = ["*.Bit.example", "пример.рф"]')), text) == marks


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("markdown", "[our shop](HTTPS://Bit.example/x)"),
        ("markdown", "[https://bit.example](https://bit.example)"),
        ("markdown", "[our shop](www.bit.example)"),
        ("bbcode", "[url=bit.example/x]our shop[/url]"),
        ("markdown", "<https://bit.example>"),
        ("html", '<a href="//bit&#46;example/x">our shop</a>'),
        ("bbcode", "[url=https://bit.example]our shop[/url]"),
    ],
)
def test_a_target_in_markup_is_one_link(build, markup, text):
    conditions = 'domains = ["bit.example"]\nlinks = { above = 0, below = 2 }'
    assert marked(build(f'input.markup = "{markup}"\n' + rule(conditions)), text)


def test_links_to_other_domains(build):
    pipeline = build(rule('domains_except = ["ours.example"]'))
    assert marked(pipeline, "docs.ours.example/a and shop.xyz") == ["shop.xyz"]
    assert marked(pipeline, "Edit setup.py and README.md.It is fine, e.g. v1.20 works") == []
    assert marked(pipeline, "try evil.py/x or cheap-pills.top") == ["evil.py/x", "cheap-pills.top"]
    assert marked(pipeline, "A B.Sc in ASP.NET is great.Best of all, logger.info(x)") == []
    assert marked(pipeline, "访问ours.example https://ours.example😍") == []


def test_an_allowed_phrase_is_no_link_but_excuses_no_longer_one(build):
    pipeline = build('phrases.allowed = ["last.fm"]\n' + rule("links.above = 0"))
    assert marked(pipeline, "on last.fm and last.fm.shop.example") == ["last.fm.shop.example"]


def test_a_list_adds_to_its_file(build):
    (build.folder / "more.txt").write_text("b.example\n")
    for keys in permutations(['domains = ["a.example"]', 'domains_file = "more.txt"']):
        assert len(marked(build(rule("\n".join(keys))), "a.example b.example")) == 2


def test_a_quotation_gives_review_at_most_and_no_strike(build):
    pipeline = build('input.markup = "markdown"\n' + rule("pattern = 'vbucks'", "hide"))
    quoted, own = judge(pipeline, "> free vbucks\n\nA scam.", "> what?\n\nfree vbucks")
    assert actions([quoted, own]) == ["review", "hide"]
    assert quoted["reasons"][0]["quoted"]
    assert own["history"]["author"]["flagged"] == 0


@pytest.mark.parametrize(
    ("kind", "text", "marks"),
    [
        ("phone", "call him on (415) 867-5309 now", ["(415) 867-5309"]),
        ("phone", "whatsapp +44 7911 123456.", ["+44 7911 123456"]),
        (
            "phone",
            "+91 987 654 3210 or +44 79 11 12 34 56",
            ["+91 987 654 3210", "+44 79 11 12 34 56"],
        ),
        ("phone", "WhatsApp4158675309", ["4158675309"]),
        ("phone", "访问www.shop.example或电话13812345678", ["13812345678"]),
        ("phone", "order #4158675309, id 123456789, zip 94103-1234, hash ab4158675309", []),
        ("phone", "es 350.000.000 de euros, 300 000 000 or 0.123456789", []),
        ("phone", "Handy: 0171 2345678", ["0171 2345678"]),
        ("phone", "on 2027-01-02 10:30 it cost 1,250,000 and 3.14159265", []),
        ("phone", "from 91.145.38.53 10:02, in 1996-1998, ISBN 0-7938-0498-1", []),
        ("phone", "appelle le 06.12.34.56.78", ["06.12.34.56.78"]),
        ("phone", "https://example.org/status/4158675309", []),
        ("email", "she is Jane.Doe@mail.example, ok", ["Jane.Doe@mail.example"]),
        ("email", "call (415) 867-5309 or see mail.example", []),
        ("card", "4111 1111 1111 1111 12/29", ["4111 1111 1111 1111"]),
        ("card", "amex 3782-822463-10005", ["3782-822463-10005"]),
        ("card", "4111 1111 1111 1112", []),
        ("iban", "pay DE89 3704 0044 0532 0130 00 by Monday", ["DE89 3704 0044 0532 0130 00"]),
        ("iban", "to gb82west12345698765432.", ["gb82west12345698765432"]),
        ("iban", "DE88 3704 0044 0532 0130 00", []),
    ],
)
def test_personal_data(build, kind, text, marks):
    assert marked(build(rule(f'personal_data = ["{kind}"]')), text) == marks


@pytest.mark.parametrize(
    ("condition", "values", "others"),
    [
        ('user.role = ["staff", 7]', ["staff", 7, "7", 7.0, ["a", "staff"]], ["Staff", [], None]),
        ('"user.role" = true', [True, "true", "TRUE"], [False, 1, {}]),
        ('"user.role" = { below = 3 }', [2, "2.5", -1], [3, "many", None, {}, 10**400]),
    ],
)
def test_fields(build, condition, values, others):
    pipeline = build(rule(f"fields = {{ {condition} }}"))
    assert pipeline.config.record_paths == ("user.role",)
    comments = [comment("Hi", fields={"user.role": value}) for value in values + others]
    expected = ["review"] * len(values) + ["allow"] * (len(others) + 1)
    assert actions(judge(pipeline, *comments, "Hi")) == expected


def test_a_score_marks_the_words_behind_it(build):
    pipeline = build(rule("scores.toxic.above = 0.3"))
    assert "idiot" in " ".join(marked(pipeline, INSULT))
    assert marked(pipeline, "What a lovely garden.") == []
    assert actions(judge(build(rule("scores.toxic.above = 0")), "123 !!!")) == ["allow"]


def test_languages(build):
    texts = [
        "I think that the new bridge will be finished before the summer.",
        "Ich glaube, dass die neue Brücke noch vor dem Sommer fertig wird.",
        "ok",
    ]
    among, outside = (
        judge(build(rule(f'{key} = ["EN"]')), *texts) for key in ("languages", "languages_except")
    )
    assert [verdict["language"] for verdict in among] == ["en", "de", None]
    assert actions(among) == ["review", "allow", "allow"]
    assert actions(outside) == ["allow", "review", "allow"]


def test_a_rule_on_history_earns_no_strike_and_needs_history(build):
    pipeline = build(rule("links.above = 0\nauthor_comments.below = 2"))
    link = "see shop.example"
    verdicts = judge(pipeline, link, link, link, comment(link, None))
    assert actions(verdicts) == ["review", "review", "allow", "allow"]
    assert verdicts[2]["history"]["author"]["flagged"] == 0
    assert actions(judge(pipeline, link, history=False)) == ["allow"]


@pytest.mark.parametrize(("key", "expected"), [("author", "review"), ("thread", "allow")])
def test_strikes(build, key, expected):
    pipeline = build("thresholds.toxic.review = 0.5\n" + rule(f"{key}_strikes.above = 0"))
    comments = comment(INSULT, thread_id="a"), comment("Hello.", thread_id="b")
    assert actions(judge(pipeline, *comments)) == ["review", expected]


def test_a_communitys_rules_add_to_the_global_ones(build):
    pipeline = build(
        rule("pattern = 'a'") + rule("pattern = 'b'", "hide", "b", "communities.x.rules")
    )
    comments = [comment(text, community=name) for name in ("x", "y", None) for text in "ab"]
    assert actions(judge(pipeline, *comments)) == ["review", "hide"] + ["review", "allow"] * 2


def test_no_rule_flags_a_delete(build):
    [verdict] = judge(build(rule("links.below = 1")), comment("", deleted=True))
    assert (verdict["action"], verdict["reasons"]) == ("allow", [])


def test_domains_come_from_a_file_and_change_the_policys_hash(build):
    ids = set()
    for domains in ("a.example\n", "a.example\r\n\r\nhttps://B.example/\r\n"):
        (build.folder / "domains.txt").write_text(domains)
        pipeline = build(rule('domains_file = "domains.txt"'))
        ids.add(pipeline.policy.id)
    assert marked(pipeline, "b.example") == ["b.example"]
    assert len(ids | {build("").policy.id}) == 3


@pytest.fixture(scope="module")
def many_rules(build):
    return build(
        'input.markup = "markdown"\n'
        + rule("pattern = 'a+ b'", "hide", "1")
        + rule("links.above = 1", name="2")
        + rule('personal_data = ["phone", "email", "card", "iban"]', name="3")
        + rule('domains = ["x.com"]', "allow", "4")
    )


PIECES = "a b > \n [a](http://y.com) x.com @ . :// [ 415 867 5309 +1 DE89 é 😀".split(" ")


@given(st.lists(st.lists(st.sampled_from([*PIECES, " "]), max_size=25).map("".join), max_size=5))
def test_a_verdict_does_not_depend_on_its_batch_and_its_spans_lie_in_its_text(many_rules, texts):
    comments = list(map(comment, texts))
    together = judge(many_rules, *comments, history=False)
    assert together == [judge(many_rules, each, history=False)[0] for each in comments]
    for text, verdict in zip(texts, together, strict=True):
        assert all(0 <= span["start"] < span["end"] <= len(text) for span in verdict["spans"])


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        (rule(""), '"ours": has no condition'),
        (rule("pattern = '(a)\\1'"), '"ours".pattern: is not a regular expression'),
        (rule("pattern = 'a|'"), '"ours".pattern: matches empty text'),
        (rule("link.above = 0"), 'did you mean rules."ours".links'),
        (rule("fields.a.abve = 3"), '"ours".fields: a is not a range'),
        (rule("fields.a = []"), '"ours".fields: a needs a list'),
        (rule("fields.a = 2027-01-02"), '"ours".fields: a needs a list'),
        (rule('fields."a..b" = 1'), "names joined by dots"),
        ('[[rules]]\nname = 2027-01-02\naction = "hide"', '"2027-01-02".name: must be'),
        (rule("links = 3"), '"ours".links: must be a table'),
        (rule("links = {}"), '"ours".links: needs above or below'),
        (rule("links = { above = 3, below = 2 }"), '"ours".links: above must be less'),
        (rule("copies.above = 3"), '"ours".copies.seconds'),
        (rule("links.above = 0", "delete"), '"ours".action: must be'),
        (rule('domains = ["a.example/page"]'), "has a path"),
        (rule('domains = ["two words"]'), "is not a domain"),
        (rule('languages = ["english"]'), "is not a language"),
        (rule('personal_data = ["ssn"]'), '"ours".personal_data: must be'),
        (rule("scores.toxic.above = 30"), "between 0 and 1"),
        (rule("scores.toxik.above = 0.3"), "'ours' needs the score toxik"),
        (rule("scores.self_harm.above = 0.3", "hide"), "self_harm never hides"),
        (rule("links.above = 0") * 2, "two rules are named 'ours'"),
        (rule("links.above = 0", table="communities.x.rules", action="x"), 'x.rules."ours".action'),
        ('[[rules]]\naction = "hide"\nlinks.above = 0', "rules.number 1.name"),
        ('[rules]\nname = "ours"', "each headed [[rules]]"),
    ],
)
def test_a_wrong_rule_is_refused_by_name(build, toml, message):
    with pytest.raises(ConfigError) as error:
        build(toml)
    assert message in str(error.value)
