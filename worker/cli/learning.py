"""The options that say how to train, which `train` and `evaluate --folds` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from features.errors import FlaglineError

if TYPE_CHECKING:
    from models.linear.model import Model
    from models.papers.recipe import PaperRecipe
    from models.papers.study.method import Method

FromOption = Annotated[
    str | None,
    typer.Option(
        "--from",
        metavar="default|scratch|FILE",
        help="The model to start from. Default: the shipped one, or with --recipe, scratch.",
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
    from models.file import load_model
    from models.papers.presets import load_recipe
    from models.training.fitting import shipped_prior

    source = source or ("scratch" if recipe else "default")
    if source == "scratch":
        return Start(None, load_recipe(recipe, bad_words))
    if recipe:
        raise FlaglineError("a model keeps its recipe, so --recipe goes only with --from scratch.")
    if source != "default":
        if bad_words:
            raise FlaglineError("--bad-words goes only with --from default or --from scratch.")
        return Start(load_model(Path(source)), None)
    return Start(shipped_prior(bad_words), None)


def load_method(source: str | None, recipe: str | None, bad_words: Path | None) -> "Method":
    """As `load_start`, but a recipe may have [study] options, since no model will be saved."""
    from models.papers.presets import read_settings
    from models.papers.study.method import Method

    if recipe and source in (None, "scratch"):
        return Method.of(read_settings(recipe), bad_words)
    return Method(**load_start(source, recipe, bad_words)._asdict())
