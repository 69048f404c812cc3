import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from features.phrases import PhraseMatcher, Phrases, can_match

# A phrase, and a text in which each match is in «».
CASES = [
    ("18+", "«18+» only, «１８＋», not 18, 18 + 2 or 2018+"),
    ("#ad", "«#ad» «#AD», not an ad or #adventure"),
    ("c++", "«C++» and «c++»17, not C or abc++"),
    ("(((they)))", "«(((They)))» did, not they or (they)"),
    ("$ale", "«$ale», not sale or ale"),
    ("$$$", "win «$$$» for $5"),
    ("-1", "«-1», not 1"),
    ("spam.example", "https://www.«spam.example»/x, not spam. Example or myspam.example"),
    ("buy  now!", "«Buy\nnow!» or buy now"),
    ("cheap watches", "#«CheapWatches» #«cheap_watches» #Buy«CheapWatches»Now «cheapwatches»"),
    ("cheap watches", "«ch3ap, WATCHES» «cheap-watches», not cheapwatchesx"),
    ("the rapist", "a therapist, #therapist"),
    ("cialis", "a specialist, «cia\u200blis» #Get«Cialis» «cialis»를"),
    ("tube", "YouTube"),
    ("can", "I can't, you «can»"),
    ("gay idiot", "«gay idoit», not jewish idiot"),
    ("โง่", "มึง«โง่»มาก"),
    ("โง", "โง่"),
    ("바보", "너는 «바보»야 " + unicodedata.normalize("NFD", "이 «바보»가")),
    ("개", "«개» 개인 소개"),
    ("馬鹿", "お前は«馬鹿»だ"),
    ("🖕", "hi«🖕»"),
]


@pytest.mark.parametrize(("phrase", "marked"), CASES)
def test_a_blocked_phrase_means_what_was_typed(shipped, phrase, marked):
    text = marked.replace("«", "").replace("»", "")
    found = PhraseMatcher(shipped.reader, Phrases(blocked=(phrase,))).find(["", text])
    for hit in reversed(found[1].blocked if found else []):
        text = f"{text[: hit.start]}«{text[hit.start : hit.end]}»{text[hit.end :]}"
    assert text == marked


def test_an_allowed_phrase_excuses_only_itself_as_written(shipped):
    phrases = Phrases(allowed=("Moby Dick", "c++", "바보상자"), blocked=("dick", "c", "바보"))
    texts = ["moby dick, C++ 바보상자를", "moby diick", "mobydick c"]
    found = PhraseMatcher(shipped.reader, phrases).find(texts)
    assert found[0] == ([(0, 9), (11, 14), (15, 19)], [])
    assert [bool(found[row].allowed) for row in (1, 2)] == [False, False]


WORDS = st.lists(st.sampled_from("red green blue cup tea".split()), min_size=1, max_size=4)


@given(st.lists(WORDS.map(" ".join), unique=True, max_size=30), st.lists(WORDS, max_size=8))
def test_every_occurrence_of_every_phrase_is_found_once(shipped, phrases, parts):
    text = " ".join(word for part in parts for word in part)
    found = PhraseMatcher(shipped.reader, Phrases(blocked=tuple(phrases))).find([text])
    expected = [(p, at) for at in range(len(text)) for p in phrases if text.startswith(p, at)]
    assert [hit[:2] for hit in (found[0].blocked if found else [])] == expected


@given(st.text(max_size=8) | st.text("a+ \u200b\u0301\u3164-_#'", max_size=4))
def test_a_phrase_that_can_match_matches_itself(shipped, phrase):
    found = PhraseMatcher(shipped.reader, Phrases(blocked=(phrase,))).find([phrase])
    assert found or not can_match(phrase)


def test_a_phrase_with_nothing_visible_cannot_match():
    assert not any(map(can_match, ["", " \n", "\u200b", "\u0301", "\u3164"]))
