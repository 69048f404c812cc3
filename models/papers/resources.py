"""Dictionaries that the machine must have: opening them, and telling one edition from another."""

import hashlib
import io
import os
import warnings
from collections.abc import Callable, Iterable
from functools import cache
from itertools import product
from pathlib import Path
from string import ascii_lowercase
from typing import Any, NamedTuple

from features.errors import FlaglineError
from models.papers.recipe import PaperRecipe

_DEBIAN_WORDNET = "/usr/share/wordnet"
_WORDNET_PARTS = ("noun", "verb", "adj", "adv")
_WORDNET_CATEGORIES = 45
_MISSPELLED = ("recieve", "teh", "idoit", "stoopid", "definately", "wierd", "colour", "moran")


class ResourceError(FlaglineError):
    pass


@cache
def wordnet() -> Any:
    """NLTK's reader on the folder in WNSEARCHDIR, else on Debian's, else on NLTK's own copy."""
    from nltk.corpus.reader import WordNetCorpusReader

    class EnglishWordNet(WordNetCorpusReader):  # type: ignore[misc]
        def open(self, file: str) -> Any:
            if file == "lexnames":  # Debian leaves out these topics, and nothing here needs them
                return io.StringIO("".join(f"{n} {n} 0\n" for n in range(_WORDNET_CATEGORIES)))
            # In memory, or forked processes would move each other's place in an open file.
            # Latin-1 keeps a character for each byte, as the index's offsets need.
            with self.root.join(file).open() as stream:
                return io.StringIO(stream.read().decode("latin-1"))

        def map_wn(self, version: str = "") -> None:
            """Only other languages need the map between editions, and it takes a second copy."""

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The multilingual functions")
        return EnglishWordNet(_wordnet_root(), None)


def _wordnet_root() -> Any:
    import nltk.data

    folder = Path(os.environ.get("WNSEARCHDIR", _DEBIAN_WORDNET)).resolve()
    if (folder / "index.noun").is_file():
        if str(folder) not in nltk.data.path:
            nltk.data.path.append(str(folder))  # NLTK reads only below these
        return nltk.data.FileSystemPathPointer(str(folder))
    try:
        return nltk.data.find("corpora/wordnet/")
    except LookupError:
        raise ResourceError(
            "lemmas and synonyms need WordNet. Install it with `apt install wordnet-base` or "
            "`python -m nltk.downloader wordnet`, or set WNSEARCHDIR to its folder."
        ) from None


def _wordnet_contents() -> Iterable[bytes]:
    root = _wordnet_root()
    for part in _WORDNET_PARTS:
        for name in (f"index.{part}", f"{part}.exc"):
            with root.join(name).open() as file:
                yield file.read()


@cache
def speller() -> Any:
    """Enchant's dictionary of American English."""
    missing = ResourceError(
        "autocorrect needs PyEnchant and an English dictionary. Install them with "
        "`pip install pyenchant` and `apt install libenchant-2-2 hunspell-en-us`."
    )
    try:
        import enchant
    except ImportError:
        raise missing from None
    if not enchant.dict_exists("en_US"):
        raise missing
    return enchant.Dict("en_US")


def _speller_answers() -> Iterable[bytes]:
    """Enchant does not say which files it reads, so a dictionary is known by what it answers."""
    dictionary = speller()
    words = map("".join, product(ascii_lowercase, "aeiou", ascii_lowercase, "aeiosty"))
    yield bytes(map(dictionary.check, words))
    yield repr([dictionary.suggest(word) for word in _MISSPELLED]).encode()


class _Resource(NamedTuple):
    needed_by: Callable[[PaperRecipe], bool]
    contents: Callable[[], Iterable[bytes]]


_RESOURCES = {
    "WordNet": _Resource(lambda recipe: recipe.lemmas or recipe.synonyms, _wordnet_contents),
    "spelling dictionary": _Resource(lambda recipe: recipe.autocorrect, _speller_answers),
}


@cache
def _fingerprint(name: str) -> str:
    return hashlib.sha256(b"".join(_RESOURCES[name].contents())).hexdigest()[:12]


def fingerprints(recipe: PaperRecipe) -> tuple[tuple[str, str], ...]:
    """Of the resources that the recipe needs. Raises `ResourceError`, saying what to install."""
    needed = (name for name, resource in _RESOURCES.items() if resource.needed_by(recipe))
    return tuple((name, _fingerprint(name)) for name in needed)


def check_resources(recipe: PaperRecipe) -> None:
    """Raises `ResourceError` unless this machine has the resources that training had."""
    trained = dict(recipe.memory.resources)
    for name, here in fingerprints(recipe):
        if trained.get(name, here) != here:
            raise ResourceError(
                f"the model was trained with another {name} ({trained[name]}) than this machine "
                f"has ({here}), so its scores would be wrong. Install that one, or train again."
            )
