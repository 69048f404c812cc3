"""The model that training starts from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from features.compile.lanes import LANES
from features.errors import FlaglineError
from features.recipe import Recipe
from features.text.reader import Reader
from models.calibration import Calibration
from models.examples import Examples
from models.file import load_model
from models.labels import LABELS, Threshold
from models.linear.model import Model, Weights
from models.papers.presets.word_lists import read_word_list

FEWEST_ROWS = 10
FEWEST_OF_EACH = 5
"""Of positive and of negative labels, for a score that has no prior to lean on."""
FEWEST_IN_COMMUNITY = 20

_NEW_THRESHOLDS = dict.fromkeys(LABELS, Threshold(0.9, None)) | {"toxic": Threshold(0.5, 0.98)}


def blank_model(recipe: Recipe, texts: Sequence[str] = ()) -> Model:
    """A model with no weights and no scores, which normalises text as the shipped one does."""
    if recipe.rewrites:
        from models.papers.filters.memory import memorise

        recipe = memorise(recipe, texts)
    shipped = _with_bad_words(load_model(), recipe.bad_words)
    nothing = Weights.of(np.zeros((0, LANES), np.float32))
    return Model(recipe, shipped.alphabet, shipped.lexicon, nothing, {}, {})


def shipped_prior(bad_words: Path | None) -> Model:
    """The shipped model, with this word list in place of its own if there is one."""
    return _with_bad_words(load_model(), read_word_list(bad_words) if bad_words else None)


def _with_bad_words(model: Model, written: Sequence[str] | None) -> Model:
    if written is None:
        return model
    spellings = Reader(Recipe(disguises=False), model.alphabet, model.lexicon).spellings(written)
    lexicon = model.lexicon.with_bad_words(words[0] for words in spellings if len(words) == 1)
    return replace(model, lexicon=lexicon)


def scores_to_train(examples: Examples, start: Model) -> list[str]:
    """Raises `FlaglineError` if the labels cannot train a usable model."""
    trained = []
    for label, column in zip(LABELS, examples.labels.T, strict=True):
        positives, negatives = int(np.sum(column >= 0.5)), int(np.sum(column < 0.5))
        if label in start.labels:
            if positives + negatives >= FEWEST_ROWS:
                trained.append(label)
        elif min(positives, negatives) >= FEWEST_OF_EACH:
            trained.append(label)
        elif label == "toxic":
            raise FlaglineError(
                f"training from scratch needs at least {FEWEST_OF_EACH} toxic and {FEWEST_OF_EACH} "
                f"harmless comments, and there are {positives} and {negatives}"
            )
    if not trained:
        raise FlaglineError(f"training needs at least {FEWEST_ROWS} labelled comments")
    return trained


def widen(start: Model, labels: Sequence[str], communities: Sequence[str | None]) -> Model:
    """The model with room for these scores, and for the communities that have enough rows."""
    new = [label for label in labels if label not in start.labels]
    sizes = Counter(name for name in communities if name and name not in start.communities)
    return replace(
        start,
        calibrations={**start.calibrations, **dict.fromkeys(new, Calibration())},
        thresholds={**start.thresholds, **{label: _NEW_THRESHOLDS[label] for label in new}},
        communities=(
            *start.communities,
            *sorted(n for n, size in sizes.items() if size >= FEWEST_IN_COMMUNITY),
        ),
    )
