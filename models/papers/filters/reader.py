"""The reader for recipes that want more than the kernel does by itself."""

from collections.abc import Iterator, Sequence

import numpy as np

from features.recipe import Recipe
from features.text.lexicon import Lexicon
from features.text.reader import Reader
from features.text.walk import Reading
from features.text.words.alphabet import LETTER, PUNCTUATION, SIGN, Alphabet
from models.papers.filters.grams import with_grams_across_words
from models.papers.filters.resources import check_resources
from models.papers.filters.rewriter import Rewriter


class FilteredReader(Reader):
    """Words come from the rewritten text, and ratios from the text as written.

    Tokens' places are those in the rewritten text; `rewriter.rendered` leads back.
    Raises `ResourceError` unless the machine has the recipe's language resources.
    """

    def __init__(self, recipe: Recipe, alphabet: Alphabet, lexicon: Lexicon) -> None:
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
                spellings = self._vocabulary.spellings
                reading = with_grams_across_words(self.layout, self.words, spellings, reading)
            yield rows, reading


def _cutting_at_spaces(alphabet: Alphabet) -> Alphabet:
    """With punctuation as letters, the kernel takes another tokenizer's words as they come."""
    kinds = alphabet.kinds.copy()
    kinds[kinds & (PUNCTUATION | SIGN) != 0] = LETTER
    return alphabet._replace(kinds=kinds)
