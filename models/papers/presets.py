"""From a built-in recipe's name, or a recipe file, to a recipe that this machine can run.

*Settings* are a recipe as it was written: a flat table, in the order in which its keys were set.
"""

import re
import tomllib
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec

from features.errors import FlaglineError
from models.papers.recipe import PaperRecipe
from models.training.word_lists import read_text, read_word_list

STUDY = "study."
"""Starts the keys of the [study] table, which `models.papers.study` reads."""

_NOT_OPTIONS = ("memory", "tokeniser_version")

Settings = dict[str, Any]
_Struct = TypeVar("_Struct", bound=msgspec.Struct)


@cache
def built_in() -> dict[str, Settings]:
    return tomllib.loads(Path(__file__).with_name("presets.toml").read_text("utf-8"))


def read_settings(name_or_path: str) -> Settings:
    """Those of a built-in recipe or a file, after those of its `base`, and its `name`."""
    own = _own_settings(name_or_path)
    base = own.pop("base", None)
    return changed(read_settings(base) if base else {}, {"name": Path(name_or_path).stem, **own})


def base_of(name_or_path: str) -> str:
    return str(_own_settings(name_or_path).get("base", "default"))


def changed(settings: Settings, changes: Settings) -> Settings:
    """A changed key moves to the end."""
    return {key: value for key, value in settings.items() if key not in changes} | changes


def parse_changes(text: str) -> Settings:
    """From "lemmas=true" or "weighting=binary keep=0.5": TOML, with the quotes optional."""
    changes = {}
    start, *parts = re.split(r"([\w.]+)\s*=", text)
    if start.strip() or not parts:
        raise FlaglineError(f"{text!r} is not a setting. Write KEY=VALUE, such as lemmas=true.")
    for key, value in zip(parts[::2], (part.strip(" ,") for part in parts[1::2]), strict=True):
        try:
            changes[key] = tomllib.loads(f"value = {value}")["value"]
        except (tomllib.TOMLDecodeError, RecursionError):
            changes[key] = value
    return changes


def convert(settings: Mapping[str, Any], kind: type[_Struct], where: str) -> _Struct:
    """Raises `FlaglineError`, naming the key and what it may be."""
    types = {f.name: f.type for f in msgspec.structs.fields(kind) if f.name not in _NOT_OPTIONS}
    for key, value in settings.items():
        if key not in types:
            raise FlaglineError(f"{where}: there is no option {key!r}{_hint(key, types)}")
        if get_origin(types[key]) is Literal and value not in get_args(types[key]):
            choices = ", ".join(f'"{choice}"' for choice in get_args(types[key]))
            raise FlaglineError(f"{where}: {key} must be one of {choices}")
    try:
        return msgspec.convert(settings, kind)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).replace("`", "").partition(" - at $.")
        raise FlaglineError(
            f"{where}: {key}: {problem.lower()}" if key else f"{where}: {problem}"
        ) from None


def _own_settings(name_or_path: str) -> Settings:
    known = built_in()
    table = known[name_or_path] if name_or_path in known else _read_file(Path(name_or_path))
    own: Settings = {}
    for key, value in table.items():
        nested = key == "study" and isinstance(value, dict)
        own |= {STUDY + inner: value[inner] for inner in value} if nested else {key: value}
    if own.get("base", "default") not in list(known):
        raise FlaglineError(f"the recipe {name_or_path}: base must be one of {', '.join(known)}")
    return own


def _read_file(path: Path) -> Settings:
    if not path.suffix and not path.is_file():
        raise FlaglineError(
            f"there is no recipe named {str(path)!r}. Name a TOML file, or one of "
            f"{', '.join(built_in())}."
        )
    try:
        table = tomllib.loads(read_text(path, "the recipe"))
    except tomllib.TOMLDecodeError as error:
        raise FlaglineError(f"the recipe {path} is not valid TOML: {error}") from None
    except RecursionError:
        raise FlaglineError(f"the recipe {path} is nested too deeply") from None
    if isinstance(table.get("bad_words"), str):
        table["bad_words"] = read_word_list(path.parent / table["bad_words"])
    return table


def _hint(key: str, known: Iterable[str]) -> str:
    close = get_close_matches(key.lower(), list(known), 1)
    return f"; did you mean {close[0]}?" if close else "; docs/recipes.md lists them"


def load_recipe(name_or_path: str | None, bad_words: Path | None = None) -> PaperRecipe:
    """A built-in recipe or a TOML file, for a model that can be saved. Raises `FlaglineError`."""
    settings = read_settings(name_or_path or "default")
    if any(key.startswith(STUDY) for key in settings):
        raise FlaglineError(
            f"the recipe {name_or_path} has [study] options, which a model file cannot hold. "
            "They run in `flagline compare` and `flagline evaluate --folds`."
        )
    return recipe_of(settings, bad_words)


def recipe_of(settings: Mapping[str, Any], bad_words: Path | None = None) -> PaperRecipe:
    """`bad_words` replaces the settings' list. A missing language resource is an error already."""
    words = {"bad_words": read_word_list(bad_words)} if bad_words else {}
    recipe = convert({**settings, **words}, PaperRecipe, f"the recipe {settings['name']}")
    if recipe.rewrites:
        from models.papers.resources import check_resources

        check_resources(recipe)
    return recipe
