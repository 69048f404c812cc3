"""The options that only the published methods use."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from features.recipe import Recipe

_FOR_WHOLE_DOCUMENTS = ("logarithm", "scaling", "cut_off", "keep", "solver")


class Memory(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What training fixes, so that the word filters do the same wherever the model runs."""

    resources: tuple[tuple[str, str], ...] = ()
    """Each language resource's name and fingerprint."""
    abbreviations: tuple[tuple[str, str], ...] = ()
    stop_words: tuple[str, ...] = ()
    spellings: tuple[str, ...] = ()
    """The words that variants are merged into, the most frequent first."""


class PaperRecipe(Recipe, frozen=True):
    """docs/recipes.md describes the options. Their defaults leave the kernel as it is."""

    punctuation: bool = True
    capitals: bool = True
    bad_word_ratio: bool = True
    across_words: bool = False
    """Character n-grams also run from one word into the next."""

    tokenizer: Literal["kernel", "spaces", "nltk"] = "kernel"
    abbreviations: bool = False
    autocorrect: bool = False
    lemmas: bool = False
    synonyms: bool = False
    variants: Literal["none", "jaro-winkler", "levenshtein"] = "none"
    stop_words: bool = False
    """Drop them."""
    stemmer: Literal["none", "lancaster"] = "none"

    weighting: Literal["windows", "counts", "binary", "tf-idf"] = "windows"
    logarithm: bool = False
    scaling: Literal["none", "0-1", "length"] = "none"
    cut_off: Annotated[float, Meta(ge=0, lt=100)] = 0.0
    """Drop a feature whose values all lie in this lowest percentage of the matrix's range."""
    keep: Annotated[float, Meta(gt=0, le=1)] = 1.0
    """The share of features, those with the largest weights, that a second fit gets."""
    solver: Literal["sgd", "newton"] = "sgd"

    memory: Memory = Memory()

    def __post_init__(self) -> None:
        if not self.whole_documents:
            for field in msgspec.structs.fields(self):
                if (
                    field.name in _FOR_WHOLE_DOCUMENTS
                    and getattr(self, field.name) != field.default
                ):
                    raise ValueError(
                        f'{field.name} needs weighting = "counts", "binary" or "tf-idf"'
                    )

    @property
    def whole_documents(self) -> bool:
        return self.weighting != "windows"

    @property
    def rewrites(self) -> bool:
        """Whether words are cut or changed before the kernel reads them."""
        return (
            (self.tokenizer, self.variants, self.stemmer) != ("kernel", "none", "none")
            or self.abbreviations
            or self.autocorrect
            or self.lemmas
            or self.synonyms
            or self.stop_words
        )

    @property
    def kernel_only(self) -> bool:
        """Whether the kernel's reading and windows are all there is to it."""
        all_ratios = self.punctuation and self.capitals and self.bad_word_ratio
        return all_ratios and not (self.rewrites or self.across_words or self.whole_documents)


def simplest(recipe: Recipe) -> Recipe:
    """A plain `Recipe` wherever that says it all, so that the main path needs nothing from here."""
    if isinstance(recipe, PaperRecipe) and recipe.kernel_only:
        return Recipe(**{name: getattr(recipe, name) for name in Recipe.__struct_fields__})
    return recipe
