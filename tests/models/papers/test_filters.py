import sys
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.tokenize import NLTKWordTokenizer

from features.errors import FlaglineError
from models.papers import resources
from models.papers.rewriter import CORRECTED_RUNS, LONGEST_RUN, Rewriter, memorise
from models.papers.study.method import Method
from tests.fixtures.recipes import method, settings

CORPUS = ("necessary believable necessary believable",)


@cache
def rewriter(changes, base="bag-of-words"):
    return Rewriter(memorise(method(base, changes).recipe, CORPUS))


@pytest.mark.parametrize(
    ("changes", "text", "words"),
    [
        ("", "Don't, you FOOL!", "do n't , you fool !"),
        ("tokenizer=spaces", "Don't, you FOOL!", "don't, you fool!"),
        ("stemmer=lancaster", "Stupidly running 4x4s", "stupid run 4x4s"),
        ("abbreviations=true", "STFU, e.g. now", "shut the fuck up , for example . now"),
        ("lemmas=true", "The geese were losers", "the goose be loser"),
        ("synonyms=true", "he has an automobile", "he has an car"),
        ("autocorrect=true", "recieve paris", "receive paris"),
        ("stop_words=true", "You are the worst", "worst"),
        ("variants=levenshtein", "neccessary unknown", "necessary unknown"),
        ("variants=jaro-winkler", "beleivable", "believable"),
        ("abbreviations=true stop_words=true stemmer=lancaster", "omg ppl", "oh god peopl"),
    ],
)
def test_each_filter(changes, text, words):
    assert rewriter(changes).text(text).split() == words.split()


def test_the_tokens_are_nltks():
    sentence = """She said, "I can't (won't) pay $3.88 -- you're gonna regret it"..."""
    expected = [word.lower() for word in NLTKWordTokenizer().tokenize(sentence)]
    assert rewriter("").text(sentence).split() == expected


def test_with_the_kernels_tokenizer_links_names_and_disguises_are_left_to_the_kernel():
    text = "Losers... Smith @losers l0sers los*rs http://losers.example/losers\nlosers"
    assert rewriter("lemmas=true", "default").text(text) == (
        "loser... Smith @losers l0sers los*rs http://losers.example/losers \nloser "
    )


def test_the_limits_on_slow_work():
    long = "running" * LONGEST_RUN
    assert rewriter("stemmer=lancaster").text(long).strip() == long
    words = rewriter("autocorrect=true").text("recieve " * (CORRECTED_RUNS + 1)).split()
    assert words[-2:] == ["receive", "recieve"]


@pytest.mark.parametrize("tokenizer", ["kernel", "spaces", "nltk"])
@given(text=st.lists(st.text(max_size=3) | st.sampled_from([*"\"'`. \n\0\ud800", "İ", "u", "the"])))
def test_every_character_leads_back_into_the_source(tokenizer, text):
    source = "".join(text)
    filters = rewriter(f"tokenizer={tokenizer} abbreviations=true stop_words=true lemmas=true")
    rendered = filters.rendered(source)
    assert rendered.text == filters.text(source)
    places = [rendered.to_source(at, at + 1) for at, c in enumerate(rendered.text) if c != " "]
    assert all(0 <= start < end <= len(source) for start, end in places)
    assert places == sorted(places)


@pytest.fixture
def bare_machine(monkeypatch, nltk_data):
    monkeypatch.setenv("WNSEARCHDIR", str(nltk_data))
    monkeypatch.setitem(sys.modules, "enchant", None)
    for name in ("speller", "_fingerprint"):
        monkeypatch.setattr(resources, name, getattr(resources, name).__wrapped__)


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ("lemmas=true", "apt install wordnet-base"),
        ("synonyms=true", "apt install wordnet-base"),
        ("autocorrect=true", "hunspell-en-us"),
        ("study.tags=true", "averaged_perceptron_tagger_eng"),
        ("study.chunks=true", "averaged_perceptron_tagger_eng"),
    ],
)
def test_a_missing_resource_is_named_when_the_recipe_is_loaded(bare_machine, changes, advice):
    with pytest.raises(FlaglineError, match=advice):
        Method.of(settings("paper", changes))


def test_the_paper_recipe_needs_no_resource(bare_machine):
    assert memorise(Method.of(settings("paper")).recipe, ()).memory.resources == ()
