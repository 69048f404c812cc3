"""Each pass that is written for speed, beside a plain statement of what it computes."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from features.recipe import Recipe
from features.text.lexicon import AMBIGUOUS, BAD, ENGLISH, FOREIGN, KNOWN
from features.text.reader import Reader
from features.text.vocabulary import ABROAD

WORDS = "you are an idiot the weather is lovely und nicht dick ist je suis это 45 i".split()
SENTENCES = st.lists(st.sampled_from([*WORDS, "."]), max_size=40).map(" ".join)
PIECES = [*WORDS[:6], "a" * 16, "a" * 17, "http://", *"   .,'!@$*:/-\n\u200b\0你"]


def tokens_of(reader, text):
    [(_, reading)] = reader.read([text])
    return reading.tokens


@pytest.fixture(scope="module")
def reader(shipped):
    return Reader(Recipe(tokeniser_version=1), shipped.alphabet, shipped.lexicon)


@pytest.fixture(scope="module")
def english_only(shipped):
    return Reader(Recipe(tokeniser_version=1, languages=False), shipped.alphabet, shipped.lexicon)


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_familiar_words_are_cut_as_new_ones_are(shipped, text):
    reader = Reader(Recipe(), shipped.alphabet, shipped.lexicon)
    new = tokens_of(reader, text).tolist()
    assert tokens_of(reader, text).tolist() == new


def test_words_that_differ_in_one_place_or_in_length_get_slots_of_their_own(english_only):
    words = ["q" * size for size in range(1, 50)]
    words += [word[:at] + "z" + word[at + 1 :] for word in words for at in range(len(word))]
    slots = tokens_of(english_only, ",     ".join(words))["slot"]
    assert len(set(slots)) == len(words)


@given(SENTENCES)
def test_a_word_is_foreign_if_its_neighbours_outvote_its_doubt(reader, english_only, text):
    words = english_only.words[tokens_of(english_only, text)["slot"]]
    votes = [1 if t & FOREIGN else -1 if t & ENGLISH else 0 for t in words["traits"].tolist()]
    expected = []
    for at, (traits, letters) in enumerate(words[["traits", "letters"]].tolist()):
        foreignness = sum(vote * max(0, 7 - abs(near - at)) for near, vote in enumerate(votes))
        doubt = 21 if traits & ENGLISH else 7 if traits & KNOWN else 0
        expected.append(foreignness > doubt and letters > 0 and traits & (BAD | AMBIGUOUS) != BAD)
    found = reader.words["traits"][tokens_of(reader, text)["slot"]] & ABROAD != 0
    assert found.tolist() == expected


@pytest.fixture(scope="module", params=[1, 3, 8, 20])
def worst_window_only(shipped, request):
    return replace(shipped, recipe=structs.replace(shipped.recipe, window=request.param, context=0))


@given(st.lists(SENTENCES, min_size=1, max_size=3))
def test_a_text_starts_from_its_worst_window(worst_window_only, texts):
    scorer, recipe = worst_window_only.weigher, worst_window_only.recipe
    for text, logits in zip(texts, scorer.logits(texts), strict=True):
        [(tokens, _, weights, extras, _)] = scorer.weighed_tokens([text])
        counted = np.flatnonzero(~tokens["echo"])
        values = np.hstack([weights[0, counted, :6], extras[counted, :1]]).astype(float)
        totals = [
            values[start : start + size].sum(axis=0)
            for start in range(len(values))
            for size in range(1, recipe.window + 1)
        ]
        windows = [total[:6] / np.sqrt(total[6] + recipe.smoothing) for total in totals]
        [(_, reading)] = scorer.reader.read([text])
        expected = reading.whole_values[0] @ scorer.table.values[:5, :6] + np.max(
            windows or [0], axis=0
        )
        assert logits[:6] == pytest.approx(expected[:6], abs=1e-4)
