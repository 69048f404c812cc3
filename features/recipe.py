"""A recipe: the data that says which features are on. It travels in the model file."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

_Length = Annotated[int, Meta(ge=1, le=8)]
_FOR_WHOLE_DOCUMENTS = ("logarithm", "scaling", "cut_off", "keep", "solver")


class Memory(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What training fixes, so that the word filters do the same wherever the model runs."""

    resources: tuple[tuple[str, str], ...] = ()
    """Each language resource's name and fingerprint."""
    abbreviations: tuple[tuple[str, str], ...] = ()
    stop_words: tuple[str, ...] = ()
    spellings: tuple[str, ...] = ()
    """The words that variants are merged into, the most frequent first."""


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str = "default"
    tokeniser_version: Literal[1, 2] = 1
    """Which rules cut and normalise the text: see `features.text.versions`."""
    bits: Annotated[int, Meta(ge=8, le=22)] = 19
    """Features are hashed into 2**bits buckets."""
    char_ngrams: tuple[_Length, ...] = (4, 5)
    word_ngrams: Annotated[int, Meta(ge=1, le=3)] = 2
    """With `classes`, only next to a word that is worth disguising."""
    classes: bool = True
    """The lexicon's word classes, and their pairs and chains within a sentence."""
    disguises: bool = True
    languages: bool = True
    """Keep words of other languages apart from the English words that they resemble."""
    window: Annotated[int, Meta(ge=1, le=64)] = 8
    """A text starts from the score of its worst run of up to this many words..."""
    context: Annotated[float, Meta(ge=0, le=1)] = 0.6
    """...and goes this share of the way to the score of the text as a whole..."""
    leeway: Annotated[float, Meta(ge=0)] = 2.5
    """...but no further than this, in logits..."""
    sure: float = 4.5
    """...and down by no more than the run's own logit falls short of this."""
    smoothing: Annotated[float, Meta(gt=0)] = 30.0
    """Added to the squared norm of a text's features, so that a short one does not score wildly."""
    bad_words: tuple[str, ...] | None = None
    """The list behind the bad-word ratio, if not the lexicon's."""

    # docs/recipes.md describes the rest. Their defaults leave the kernel as it is.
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
    variance: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    """Of the prior, if cross-validation is not to choose it."""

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
