import pytest
from hypothesis import given
from hypothesis import strategies as st

from features.markup import render, render_parts
from features.markup.rendered import blank

SEEN = [
    ("markdown", "a **bo**ld `x_y` ~~gone~~ \\* &amp;", "a bold x_y gone * &"),
    ("markdown", "[text](https://example.org/hidden 'tip') ![alt](hidden.png)", "text alt tip"),
    ("markdown", "[text][ref]\n\n[ref]: https://example.org/hidden", "text"),
    ("markdown", "# Title *one*\n\n- a\n- b\n\n```\ncode\n```", "Title one a b ``` code ```"),
    ("markdown", "a<b>b</b><!-- hidden -->c <you there>", "abc <you there>"),
    ("markdown", "<div>\na<i>b</i>\n</div>", "ab"),
    ("html", '<p class="hidden">a<b>b</b>&#99;&nbsp;d</p><p>e<br>f</p>', "abc d e f"),
    ("html", "a<script>hidden</script><style>hidden</style><!-- hidden -->b", "ab"),
    ("html", 'a<img src="hidden" alt="picture">b', "ab picture"),
    ("html", "1 < 2 &# a<b>b</b> <![x]> <!-- open", "1 < 2 &# ab <!-- open"),
    ("html", "<!-->a <!--->b <!-- hidden --!>c <!-- -- > hidden -->d", "a b c d"),
    ("html", '<img alt="w&#111;rd &amp; more">', "word & more"),
    ("markdown", "<you>\nw&#111;rd", "<you> word"),
    ("markdown", "wo||r||d ||two|| a || b", "word two a || b"),
    ("markdown", "- a\n  - b\n\nc\n# d *e*", "a b c d e"),
    ("markdown", '[quote="not a name at all"]a[/quote]b [quote]', "a b [quote] not a name at all"),
    ("html", 'a <a href="x>b', 'a <a href="x>b'),
    ("bbcode", "wo[B]r[/b]d [color=hidden]a[/color] [url=http://x.org]b[/url] [c]", "word a b [c]"),
    ("bbcode", "[list][*]a[*]b[/list][img]http://x.org/hidden[/img][img]c d[/img]", "a b c d"),
    ("bbcode", "[quote=hidden]a[/quote][spoiler=b]c[/spoiler]", "a c b"),
]
PARTS = (
    "a b * ** _ ` [ ] ( ) ! < > & # ; \\ ~~ <b> </b> <q> <!-- --> &lt; &#0; <![ <script> || </> "
    '&gt; [quote] [/quote] [b] [url=a] [img] " <a href=b &#1; ```'
).split()
SOURCES = st.lists(
    st.sampled_from([*PARTS, " ", "\n", "\r\n", "\n\n", "\t", "\0", "😀", "\ud800"]), max_size=30
)


@pytest.mark.parametrize(("markup", "source", "seen"), SEEN)
def test_what_a_reader_sees(markup, source, seen):
    assert " ".join(render(source, markup).text.split()) == seen


@pytest.mark.parametrize(
    ("markup", "source", "marked"),
    [
        ("markdown", "[a](http://example.org/word) 😀 **wo**rd", "wo**rd"),
        ("markdown", "> one\r\n> two\r\n\r\n1. a &amp; `word`", "word"),
        ("html", '<p title="">😀 &lt;\n<b class="word">w&#111;</b>rd</p>', "w&#111;</b>rd"),
        ("markdown", "é \\* &amp; &no; a\\_b &#x1F600; w||o||rd", "w||o||rd"),
        ("markdown", "&gt; a\n\n[quote]b[/quote]\n\n    c\n    &amp; word", "word"),
        ("bbcode", "[b]a[/b]\r\n😀 w[i]o[/i]rd", "w[i]o[/i]rd"),
    ],
)
def test_places_lead_back_to_the_source(markup, source, marked):
    rendered = render(source, markup)
    at = rendered.text.index("word")
    start, end = rendered.to_source(at, at + 4)
    assert (source[start:end], start) == (marked, source.rindex(marked))


@pytest.mark.parametrize(
    ("markup", "source"),
    [
        ("markdown", "> theirs\n>> deeper\n\nmine"),
        ("html", "<blockquote>theirs<blockquote>a</blockquote>b</blockquote>mine <q>c</q>"),
        ("markdown", "&gt; theirs\n&gt;&gt; deeper\n\nmine"),
        ("markdown", '[quote="a, post:1, topic:2"]\n*b*\n[QUOTE]c[/QUOTE]\nd\n[/quote]\nmine'),
        ("markdown", "mine [quote=a]b[/quote]"),
        ("bbcode", "[quote=a]b[quote]c[/quote]d[/quote][/quote][quote]mine"),
    ],
)
def test_quotations(markup, source):
    rendered = render(source, markup)
    assert blank(rendered.text, rendered.quotations).split() == ["mine"]


@pytest.mark.parametrize("markup", ["markdown", "html", "bbcode"])
@pytest.mark.parametrize(
    "opening", ["> ", "- ", "[", "<b>", "<a ", "<!--", "*a ", "![", "`", "&#9"]
)
@pytest.mark.parametrize("depth", [30, 20_000])
def test_nesting_hides_nothing(markup, opening, depth):
    source = opening * depth + " word"
    rendered = render(source, markup)
    assert "word" in (rendered.text if rendered else source)


@pytest.mark.parametrize("excess", ["*a* " * 6000, "- a\n" * 60_000], ids=["marks", "lines"])
def test_markdown_past_the_limit_is_as_written_but_for_entities(excess):
    assert render(f"{excess}\n\n*w&#111;rd*", "markdown").text.endswith("\n\n*word*")


def test_a_spoiler_on_reddit_is_no_quotation():
    assert render("&gt;!mine!&lt;", "markdown").quotations == []


@pytest.mark.parametrize(
    ("markup", "source"),
    [
        ("markdown", "é [a](http://x.org/a 'b') <http://shown.org>"),
        ("markdown", 'é <a href="http://x.org/a">a</a>'),
        ("html", 'é\n<A HREF="http://x.org/a">a</A><img src="http://x.org/emoji">'),
        ("bbcode", 'é [url="http://x.org/a"]a[/url] [url]http://shown.org[/url]'),
    ],
)
def test_link_targets_keep_their_place(markup, source):
    [(target, start, end)] = render(source, markup).links
    assert target == source[start:end] == "http://x.org/a"


@pytest.mark.parametrize(
    ("markup", "title"), [("html", "<q><!-- a"), ("markdown", "```"), ("bbcode", "[quote]")]
)
def test_what_one_field_leaves_open_does_not_reach_the_next(markup, title):
    body = {"html": "wo<b>rd -->", "markdown": "**wo**rd", "bbcode": "wo[b]rd[/quote]"}[markup]
    source = f"{title}\n\n{body}"
    rendered = render_parts(source, [0, len(title) + 2], markup)
    at = blank(rendered.text, rendered.quotations).index("word")
    assert rendered.to_source(at, at + 4) == (source.index("wo"), source.index("rd") + 2)


def test_a_null_character_keeps_its_place():
    assert render("*a*\nb\0\nc\0", "markdown").to_source(5, 7) == (7, 9)


def test_a_span_that_reaches_into_a_tooltip_runs_forwards():
    rendered = render('<img alt="two"> one', "html")
    assert rendered.text == " one\ntwo"
    assert rendered.to_source(1, 8) == (12, 17)


@given(SOURCES.map("".join), st.sampled_from(["markdown", "html", "bbcode"]))
def test_every_character_comes_from_the_source(source, markup):
    rendered = render(source, markup)
    for at in range(len(rendered.text) if rendered else 0):
        start, end = rendered.to_source(at, at + 1)
        assert 0 <= start <= end <= len(source)
