"""A recipe: the data that says which features are on. It travels in the model file."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

_Length = Annotated[int, Meta(ge=1, le=8)]


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str = "default"
    tokeniser_version: Literal[1, 2] = 2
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
    variance: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    """Of the prior, if cross-validation is not to choose it."""
