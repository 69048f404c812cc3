"""The options that say how to train, which `train` and `evaluate --folds` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from features.errors import FlaglineError

if TYPE_CHECKING:
    from models.model import Model
    from models.papers.recipe import PaperRecipe
    from models.papers.study.method import Method

FromOption = Annotated[
    str | None,
    typer.Option(
        "--from",
        metavar="default|deep|scratch|FILE",
        help="The model to start from. Default: `default`, or with --recipe, scratch.",
    ),
]
RecipeOption = Annotated[
    str | None, typer.Option("--recipe", metavar="NAME|FILE", help="Which features to use.")
]
BadWordsOption = Annotated[
    Path | None,
    typer.Option("--bad-words", metavar="FILE", help="A word list to replace the shipped one."),
]


class Start(NamedTuple):
    prior: "Model | None"
    recipe: "PaperRecipe | None"
    """`None` leaves it to the prior."""


def load_start(source: str | None, recipe: str | None, bad_words: Path | None) -> Start:
    from models.labels import SHIPPED
    from models.papers.presets import load_recipe
    from models.training.fitting import load_prior

    source = source or ("scratch" if recipe else "default")
    if source == "scratch":
        return Start(None, load_recipe(recipe, bad_words))
    if recipe:
        raise FlaglineError("a model keeps its recipe, so --recipe goes only with --from scratch.")
    if bad_words and source not in SHIPPED:
        raise FlaglineError("--bad-words goes only with --from default, deep or scratch.")
    return Start(load_prior(source, bad_words).for_training(), None)


def load_method(source: str | None, recipe: str | None, bad_words: Path | None) -> "Method":
    """As `load_start`, but a recipe may have [study] options, since no model will be saved."""
    from models.papers.presets import read_settings
    from models.papers.study.method import Method

    if recipe and source in (None, "scratch"):
        return Method.of(read_settings(recipe), bad_words)
    return Method(**load_start(source, recipe, bad_words)._asdict())
