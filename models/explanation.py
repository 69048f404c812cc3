"""What weighed most in one text's score."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from features.compile.simd import WIDTH
from features.text.buckets import WHOLE_TEXT
from features.text.lexicon import CLASS
from features.text.vocabulary import ABROAD
from models.deep import DeepWeigher
from models.linear.pooling import MASS
from models.model import Model
from models.papers.recipe import PaperRecipe


class Feature(NamedTuple):
    name: str
    """A word as it was read, or a feature of the text as a whole."""
    kind: str
    weight: float
    """Its share of the whole text's logit. A word's includes its n-grams, class and context."""


def weigh(model: Model, text: str, community: str | None, label: str) -> list[Feature]:
    """The features of a text without markup, the heaviest first."""
    weigher, column = model.weigher, model.labels.index(label)
    reader, numbers = weigher.reader, model.community_numbers([community])
    sums: dict[tuple[str, str], float] = defaultdict(float)
    tokens, _, weights, extras, _ = next(weigher.weighed_tokens([text], numbers))
    counted = np.flatnonzero(~tokens["echo"])
    added = weights[column // WIDTH, counted, column % WIDTH].tolist()
    norm = 1.0
    if not (isinstance(model.recipe, PaperRecipe) and model.recipe.whole_documents):
        norm = float(np.sqrt(extras[counted, MASS].sum() + model.recipe.smoothing))
    for slot, weight in zip(tokens["slot"][counted], added, strict=True):
        traits = reader.words["traits"][slot]
        kind = "foreign word" if traits & ABROAD else model.lexicon.classes[traits & CLASS]
        sums[reader.spelling(slot), kind.replace("_", " ") or "word"] += weight / norm

    _, reading = next(reader.read([text], numbers))
    for at, bucket in enumerate(reading.whole_buckets[0]):
        feature = at % len(WHOLE_TEXT)
        if bucket >= 0 and WHOLE_TEXT[feature] != "bias":
            weight = reading.whole_values[0, feature] * weigher.table.values[bucket, column]
            sums[WHOLE_TEXT[feature], "whole text"] += float(weight)
    if isinstance(weigher, DeepWeigher):
        meant, nothing = weigher.encoder_logits([text, ""], numbers and numbers * 2)[:, column]
        sums["meaning", "encoder"] = float(meant - nothing)
    slope = model.calibrations_in(community)[label].slope
    features = [Feature(*key, slope * weight) for key, weight in sums.items() if weight]
    return sorted(features, key=lambda feature: -abs(feature.weight))
