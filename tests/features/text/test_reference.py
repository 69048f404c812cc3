"""The kernel beside a plain statement of what it computes. Disguises have tests of their own."""

import math
from collections import Counter
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from features.recipe import Recipe
from features.text import alphabet as kinds
from features.text import buckets as seeds
from features.text.hashing import SEED
from features.text.lexicon import ANONYMOUS, BAD, CLASS, NUMBER_CLASS
from features.text.reader import Reader
from features.text.rows import RowBuilder

RECIPE = Recipe(tokeniser_version=1, classes=False, disguises=False, languages=False)
WORDS = st.sampled_from("you Are MORON gay café ΣΟΦΌΣ नमस्ते 你好 🌹 45s ﬁn 𝐛𝐨𝐥𝐝 a\u200bb".split())
GAPS = st.sampled_from([" ", " ", ". ", ",", "\n", "\xa0", "—", ""])
TEXTS = st.lists(WORDS | GAPS | st.text(st.characters(), max_size=6), max_size=25).map("".join)


def hashed(state, *values):
    state = int(state)
    for value in values:
        state = (state ^ int(value)) * 0x9E3779B97F4A7C15 % 2**64
        state ^= state >> 32
    return state


def bucket(state):
    return seeds.RESERVED + ((state >> 32) * (2**RECIPE.bits - seeds.RESERVED) >> 32)


class Reference:
    def __init__(self, model):
        self.kind = lambda char: int(model.alphabet.kinds[ord(char)])
        self.folds = model.alphabet.folds
        self.traits = dict(zip(model.lexicon.lines.split("\n"), model.lexicon.traits, strict=False))

    def sentences(self, text):
        sentence, token = [], ""
        for char in text + "\n":
            kind = self.kind(char)
            if kind & kinds.LETTER:
                token += char
            elif not kind & kinds.INVISIBLE:
                sentence += [token] * bool(token) + [char] * bool(kind & kinds.SOLITARY)
                token = ""
                if kind & kinds.STOP:
                    yield sentence
                    sentence = []

    def spelling(self, token):
        codes = []
        for code in map(ord, token):
            packed = int(self.folds[code]) if code < len(self.folds) and self.folds[code] else code
            codes += [part for at in (0, 21, 42) if (part := packed >> at & 0x1FFFFF)]
        return codes

    def row(self, text):
        row, said, previous, counted = Counter(), set(), None, []
        for sentence in self.sentences(text):
            for at, token in enumerate(sentence):
                codes = self.spelling(token)
                traits = self.traits.get("".join(map(chr, codes)), 0)
                digits = [bool(self.kind(char) & kinds.DIGIT) for char in token]
                if 2 * sum(digits) >= len(token) and len(list(groupby(digits))) <= 2:
                    traits = ANONYMOUS | NUMBER_CLASS
                word = hashed(SEED, *([traits & CLASS] if traits & ANONYMOUS else codes))
                pair = (previous if at else None, word)
                if word != previous and pair not in said:
                    said.add(pair)
                    counted.append((token, traits))
                    row.update(self.features(codes, word, traits, pair[0]))
                previous = word
        return +(row + self.whole_text(text, counted))

    def features(self, codes, word, traits, previous):
        if previous is not None:
            yield bucket(hashed(seeds.SEQUENCE_SEED, word, previous))
        if not traits & ANONYMOUS:
            yield bucket(hashed(seeds.WORD_SEED, word))
            padded = [32, *codes, 32]
            for size in (4, 5):
                for start in range(len(padded) - size + 1):
                    yield bucket(hashed(seeds.GRAM_SEED, *padded[start : start + size]))

    def whole_text(self, text, counted):
        def count(token, wanted):
            mask = kinds.LETTER | kinds.DIGIT | wanted
            return sum(self.kind(char) & mask == kinds.LETTER | wanted for char in token)

        letters = [count(token, 0) for token, _ in counted]
        capitals = [count(token, kinds.CAPITAL) for token, _ in counted]
        marks = sum(bool(self.kind(char) & kinds.PUNCTUATION) for char in text)
        values = (
            1,
            math.log1p(min(marks, 8)) / math.log1p(8),
            sum(a == b > 1 for a, b in zip(letters, capitals, strict=True)) / (len(counted) + 2),
            sum(capitals) / (sum(letters) + 8),
            sum(bool(traits & BAD) for _, traits in counted) / (len(counted) + 2),
        )
        return Counter(dict(enumerate(values)))


@pytest.fixture(scope="module")
def both(shipped):
    reader = Reader(RECIPE, shipped.alphabet, shipped.lexicon)
    return reader, RowBuilder(reader), Reference(shipped)


@given(st.lists(TEXTS, min_size=1, max_size=4))
def test_rows_equal_the_reference(both, texts):
    reader, builder, reference = both
    texts = ["".join(c for c in text if not reference.kind(c) & kinds.SIGN) for text in texts]
    [(_, reading)] = reader.read(texts, skip_links=False)
    rows = builder.rows(reading)
    for number, text in enumerate(texts):
        row = rows[[number]]
        found = dict(zip(row.indices.tolist(), row.data.tolist(), strict=True))
        assert found == pytest.approx(reference.row(text), rel=1e-5)
