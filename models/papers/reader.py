"""The reader for recipes with word filters, or with n-grams that run across words."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled, entry_point
from features.text.alphabet import LETTER, PUNCTUATION, SIGN, Alphabet, copy
from features.text.buckets import GRAM_SEED, Buckets, Layout, add_copies, bucket
from features.text.context import Contexts
from features.text.hashing import Chars, hash_chars
from features.text.lexicon import Lexicon
from features.text.reader import Reader
from features.text.vocabulary import ABROAD, Words
from features.text.walk import Reading
from models.papers.recipe import PaperRecipe
from models.papers.resources import check_resources
from models.papers.rewriter import Rewriter


class FilteredReader(Reader):
    """Words come from the rewritten text, and ratios from the text as written.

    Tokens' places are those in the rewritten text; `rewriter.rendered` leads back.
    Raises `ResourceError` unless the machine has the recipe's language resources.
    """

    recipe: PaperRecipe

    def __init__(self, recipe: PaperRecipe, alphabet: Alphabet, lexicon: Lexicon) -> None:
        check_resources(recipe)
        self.rewriter = Rewriter(recipe) if recipe.rewrites else None
        self._as_written = Reader(recipe, alphabet, lexicon)
        self._ratios = np.array(
            [True, recipe.punctuation, recipe.capitals, recipe.capitals, recipe.bad_word_ratio]
        )
        if recipe.tokenizer != "kernel":
            alphabet = _cutting_at_spaces(alphabet)
        if not (recipe.classes or recipe.disguises or recipe.languages):
            lexicon = Lexicon.of({}, lexicon.classes)  # or it would hide the names of identities
        super().__init__(recipe, alphabet, lexicon)

    @property
    def unfiltered(self) -> Reader:
        return self._as_written

    def read(
        self,
        texts: Sequence[str],
        communities: Sequence[int] | None = None,
        *,
        skip_links: bool = True,
    ) -> Iterator[tuple[slice, Reading]]:
        rewritten = list(map(self.rewriter.text, texts)) if self.rewriter else texts
        for rows, reading in super().read(rewritten, communities, skip_links=skip_links):
            for part, written in self._as_written.read(texts[rows]):
                reading.whole_values[part] = written.whole_values * self._ratios
            if self.recipe.whole_documents:
                reading.tokens["echo"] = False
            if self.recipe.across_words and self.recipe.char_ngrams:
                spellings = self.chars
                reading = with_grams_across_words(self.layout, self.words, spellings, reading)
            yield rows, reading


def _cutting_at_spaces(alphabet: Alphabet) -> Alphabet:
    """With punctuation as letters, the kernel takes another tokenizer's words as they come."""
    kinds = alphabet.kinds.copy()
    kinds[kinds & (PUNCTUATION | SIGN) != 0] = LETTER
    return alphabet._replace(kinds=kinds)


_SPACE = ord(" ")


def with_grams_across_words(
    layout: Layout, words: Words, spellings: Chars, reading: Reading
) -> Reading:
    """Each n-gram joins the context of the token that it ends in."""
    tokens = len(reading.tokens)
    lengths = [n for n in range(layout.char_lengths.bit_length()) if layout.char_lengths >> n & 1]
    line = np.empty(words["length"][reading.tokens["slot"]].sum() + tokens + 1, np.uint32)
    grams = Contexts(*np.empty((2, 2 * sum(lengths) * tokens), np.int32))
    count = _add_grams(layout, words, spellings, reading, np.array(lengths, np.int64), line, grams)
    both = (np.append(old, new[:count]) for old, new in zip(reading.contexts, grams, strict=True))
    return reading._replace(contexts=Contexts(*both))


@compiled
def _add_crossing(
    layout: Layout, line: Chars, gap: int, length: int, foreign: bool, out: Buckets, count: int
) -> int:
    """The n-grams of `line` that have the space at `gap` strictly inside them."""
    for start in range(max(0, gap - length + 2), min(gap, len(line) - length + 1)):
        hashed = hash_chars(GRAM_SEED, line[start : start + length])
        out[count] = bucket(layout, hashed, foreign)
        count += 1
    return count


@entry_point
def _add_grams(
    layout: Layout,
    words: Words,
    spellings: Chars,
    reading: Reading,
    lengths: NDArray[np.int64],
    line: Chars,
    out: Contexts,
) -> int:
    count, line[0] = 0, _SPACE
    for text in range(len(reading.token_ends) - 1):
        end = 1
        for at in range(reading.token_ends[text], reading.token_ends[text + 1]):
            word, gap, first = words[reading.tokens[at].slot], end - 1, count
            end += copy(spellings[word.start : word.start + word.length], line[end:])
            line[end] = _SPACE
            end += 1
            foreign = word.traits & ABROAD != 0
            for length in lengths:
                count = _add_crossing(layout, line[:end], gap, length, foreign, out.buckets, count)
            count = add_copies(layout, word.community, out.buckets, first, count)
            out.tokens[first:count] = at
    return count
