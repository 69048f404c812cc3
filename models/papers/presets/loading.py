"""From a recipe's name or file to a `Recipe` that this machine can run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from features.errors import FlaglineError
from features.recipe import Recipe
from models.papers.presets.settings import STUDY, convert, read_settings
from models.papers.presets.word_lists import read_word_list


def load_recipe(name_or_path: str | None, bad_words: Path | None = None) -> Recipe:
    """A built-in recipe or a TOML file, for a model that can be saved. Raises `FlaglineError`."""
    settings = read_settings(name_or_path or "default")
    if any(key.startswith(STUDY) for key in settings):
        raise FlaglineError(
            f"the recipe {name_or_path} has [study] options, which a model file cannot hold. "
            "They run in `flagline compare` and `flagline evaluate --folds`."
        )
    return recipe_of(settings, bad_words)


def recipe_of(settings: Mapping[str, Any], bad_words: Path | None = None) -> Recipe:
    """`bad_words` replaces the settings' list. A missing language resource is an error already."""
    words = {"bad_words": read_word_list(bad_words)} if bad_words else {}
    recipe = convert({**settings, **words}, Recipe, f"the recipe {settings['name']}")
    if recipe.rewrites:
        from models.papers.filters.resources import check_resources

        check_resources(recipe)
    return recipe
