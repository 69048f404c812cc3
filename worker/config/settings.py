"""Settings one by one, as the file and the environment give them, each with where it came from."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from worker.config.base import ConfigError
from worker.config.root import Config
from worker.config.schema import (
    dotted_keys,
    is_list,
    is_section,
    is_table,
    item_section,
    keys_of,
    kind_of,
)

ENV_PREFIX = "FLAGLINE_"
FILE_SUFFIX = "_file"

# A library's options have no types here, so digits become a number, except in these.
_ALWAYS_TEXT = re.compile(r"password|secret|token|username|_(name|id|rack)$")

Keys = tuple[str, ...]
Watch = Callable[[Path], object]
"""Told of each file before it is read."""


class Setting(NamedTuple):
    keys: Keys
    value: Any
    source: str
    """The file or the variable, for messages."""


def nest(settings: Sequence[Setting]) -> dict[str, Any]:
    root: dict[str, Any] = {}
    for (*tables, key), value, _ in settings:
        table = root
        for name in tables:
            if not isinstance(table.get(name), dict):
                table[name] = {}
            table = table[name]
        if value != {} or key not in table:
            table[key] = value
    return root


def table_name(table: object, index: int) -> str:
    """What a message calls one table of a list."""
    name = table.get("name") if isinstance(table, dict) else None
    return json.dumps(str(name), ensure_ascii=False) if name else f"number {index + 1}"


def file_settings(path: Path, watch: Watch) -> list[Setting]:
    source = _Source(str(path), path.absolute().parent, watch, is_typed=True)
    try:
        table = tomllib.loads(source.read(path, "the config"))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from None
    except RecursionError:
        raise ConfigError(f"{path} is nested too deeply") from None
    return list(source.flatten((), table, Config))


def environment_settings(
    environ: Mapping[str, str], communities: list[str], watch: Watch
) -> Iterator[Setting]:
    """`FLAGLINE_A__B` sets `a.b`. A community keeps the letter case that the file gave it.

    An empty variable sets nothing: that is how Compose passes on one that was not set.
    """
    spelling = {name.lower(): name for name in communities}
    for name, value in sorted(environ.items()):
        if not (name.startswith(ENV_PREFIX) and value):
            continue
        keys = name.removeprefix(ENV_PREFIX).lower().split("__")
        if len(keys) == 1 and not is_table(kind_of(Config, keys[0])):
            _refuse_single_underscores(name, value)
            continue
        if keys[0] == "communities" and len(keys) > 1:
            keys[1] = spelling.get(keys[1], keys[1])
        nested: Any = value
        for key in reversed(keys):
            nested = {key: nested}
        yield from _Source(name, Path(), watch, is_typed=False).flatten((), nested, Config)


@dataclass(frozen=True)
class _Source:
    name: str
    folder: Path
    """What its paths are relative to."""
    watch: Watch
    is_typed: bool

    def flatten(self, keys: Keys, value: Any, kind: Any) -> Iterator[Setting]:
        """The setting, with its value in the right form, or those in it if it is a table."""
        if isinstance(value, str):
            value = self._interpret(keys, value, kind)
        if section := item_section(kind):
            value = self._tables(keys, value, section)
        if not (is_table(kind) and isinstance(value, dict)):
            yield Setting(keys, value, self.name)
            return
        if keys and not value:
            yield Setting(keys, {}, self.name)
        for key, inner in value.items():
            if _names_a_file(kind, key, inner):
                purpose = f"{'.'.join((*keys, key))} ({self.name})"
                inner = self.read(self._path(inner), purpose).strip("\n")
                key = key.removesuffix(FILE_SUFFIX)
            elif is_list(kind_of(kind, key)) and key + FILE_SUFFIX in value:
                continue  # its items join those of the file
            if (inner_kind := kind_of(kind, key)) is None:
                raise ConfigError(f"{self.name}: {_unknown_key((*keys, key), kind)}")
            if is_list(inner_kind) and key in value and key + FILE_SUFFIX in value:
                inner = self._items((*keys, key), value[key]) + self._items((*keys, key), inner)
            yield from self.flatten((*keys, key), inner, inner_kind)

    def _items(self, keys: Keys, value: Any) -> list[Any]:
        items = self._interpret(keys, value, list[str]) if isinstance(value, str) else value
        return items if isinstance(items, list) else [items]

    def _tables(self, keys: Keys, tables: Any, section: Any) -> list[dict[str, Any]]:
        """A list of tables is one setting, but each table's keys are read like any others."""
        if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
            name = ".".join(keys)
            raise ConfigError(f"{self.name}: {name}: must be tables, each headed [[{name}]]")
        read = []
        for index, table in enumerate(tables):
            settings = self.flatten((*keys, table_name(table, index)), table, section)
            read.append(nest([s._replace(keys=s.keys[len(keys) + 1 :]) for s in settings if table]))
        return read

    def read(self, path: Path, purpose: str) -> str:
        self.watch(path)
        try:
            return path.read_text(encoding="utf-8-sig")
        except OSError as error:
            raise ConfigError(f"cannot read {path} for {purpose}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise ConfigError(f"{path} is not UTF-8 text; save it as UTF-8") from None

    def _path(self, text: str) -> Path:
        return self.folder / (Path(text).expanduser() if text.startswith("~/") else text)

    def _interpret(self, keys: Keys, text: str, kind: Any) -> Any:
        """What a string means for a key of this type. Validation converts numbers and booleans."""
        if keys[-2:] == ("model", "path") and text.isidentifier():
            from models.storage import NAMED_MODELS  # slow, so not for a file's name

            if text in NAMED_MODELS:
                return Path(text)
        if kind is Path:
            return self._path(text) if text else None
        if is_list(kind):
            if isinstance(items := _literal(text), list):
                return items
            separator = "\n" if "phrases" in keys[-2:] else "[,\n]"  # a phrase may hold a comma
            return [item.strip() for item in re.split(separator, text) if item.strip()]
        if is_table(kind) or (kind is Any and not (self.is_typed or _ALWAYS_TEXT.search(keys[-1]))):
            return _literal(text)
        return text


def _refuse_single_underscores(name: str, value: str) -> None:
    """Other `FLAGLINE_` variables are not ours: Kubernetes makes some from services' names."""
    for key in dotted_keys(Config):
        for suffix in ("", FILE_SUFFIX):
            meant = f"{ENV_PREFIX}{key}{suffix}".upper().replace(".", "__")
            if name == meant.replace("__", "_") and not value.startswith("tcp://"):
                raise ConfigError(f"{name} is not a setting; did you mean {meant}?")


def _names_a_file(table: Any, key: str, value: object) -> bool:
    if not (key.endswith(FILE_SUFFIX) and isinstance(value, str)):
        return False
    if is_section(table) and key in table.model_fields:
        return False
    return kind_of(table, key.removesuffix(FILE_SUFFIX)) is not None


def _literal(text: str) -> Any:
    """The JSON or TOML value that the text spells, else the text."""
    with suppress(ValueError):
        return json.loads(text.lower() if text in ("True", "False") else text)
    with suppress(ValueError):
        return tomllib.loads(f"value = {text}")["value"]
    return text


def _unknown_key(keys: Keys, section: Any) -> str:
    """Suggest a near miss in the same table, else a key of that name in another one."""
    *table, key = keys
    near = get_close_matches(key.lower(), keys_of(section), n=1)
    guesses = [".".join([*table, name]) for name in near]
    guesses += [".".join([*table, k]) for k in dotted_keys(section) if key in k.split(".")]
    guesses += [k for k in dotted_keys(Config) if k.endswith(f".{key}")]
    if guesses:
        return f"unknown key {'.'.join(keys)}; did you mean {guesses[0]}?"
    return f"unknown key {'.'.join(keys)}; the keys there are {', '.join(keys_of(section))}"
