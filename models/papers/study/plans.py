"""Which recipes a comparison runs: steps added or left out, changes, or the domain methods."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from features.errors import FlaglineError
from models.papers.presets import STUDY, Settings, changed, parse_changes
from models.papers.study.method import DOMAIN_METHODS, Method


class Entry(NamedTuple):
    name: str
    method: Method
    against: int = 0
    """The place of the entry that this one is compared with."""


class Planner(NamedTuple):
    """Each plan raises `FlaglineError` on a bad recipe, so before any training."""

    bad_words: Path | None = None

    def entry(self, settings: Settings, name: str | None = None, against: int = 0) -> Entry:
        return Entry(name or settings["name"], Method.of(settings, self.bad_words), against)

    def adding(self, base: Settings, full: Settings) -> list[Entry]:
        """From `base` to `full`, each entry against the one before it.

        A step that cannot stand without a later one is taken together with the next.
        """
        entries, names = [self.entry(base)], []
        for key, value in self._steps(base, full, singly=True):
            base = changed(base, {key: value})
            names.append(_describe(key, value))
            try:
                entries.append(self.entry(base, "+ " + ", ".join(names), len(entries) - 1))
            except FlaglineError:
                continue
            names = []
        return entries

    def leaving_out(self, base: Settings, full: Settings) -> list[Entry]:
        """`full`, then `full` with each step undone, apart from those that others need."""
        entries, before = [self.entry(full)], self._values(base)
        for key, value in self._steps(base, full, singly=False):
            try:
                entries.append(
                    self.entry(
                        changed(full, {key: before[key]}), f"without {_describe(key, value)}"
                    )
                )
            except FlaglineError:
                continue
        return entries

    def trying(self, settings: Settings, changes: Sequence[str]) -> list[Entry]:
        return [self.entry(changed(settings, parse_changes(text)), text) for text in changes]

    def domains(self, settings: Settings) -> list[Entry]:
        """Each method against pooling, and then on shuffled domains against itself."""
        real = [changed(settings, {f"{STUDY}domains": method}) for method in DOMAIN_METHODS]
        entries = [self.entry(*pair) for pair in zip(real, DOMAIN_METHODS, strict=True)]
        for place, method in enumerate(DOMAIN_METHODS):
            if method != "pooled":
                control = changed(real[place], {f"{STUDY}shuffle_domains": True})
                entries.append(self.entry(control, f"{method}, shuffled", place))
        return entries

    def _steps(self, base: Settings, full: Settings, singly: bool) -> Iterator[tuple[str, object]]:
        """In the order in which `full` sets them. `singly` adds n-gram lengths one by one."""
        before, after = self._values(base), self._values(full)
        keys = [key for key in {**full, **after} if key != "name" and before[key] != after[key]]
        if not keys:
            raise FlaglineError(f"{full['name']} has no step that {base['name']} lacks")
        for key in keys:
            if singly and key == "char_ngrams" and not before[key]:
                yield from ((key, after[key][:n]) for n in range(1, len(after[key])))
            yield key, after[key]

    def _values(self, settings: Settings) -> Settings:
        """Those of every option, set or not."""
        method = Method.of(settings, self.bad_words)
        study = msgspec.to_builtins(method.study)
        values: Settings = msgspec.to_builtins(method.recipe)
        return values | {STUDY + key: value for key, value in study.items()}


def _describe(key: str, value: object) -> str:
    key = key.removeprefix(STUDY)
    if value is True or key == "bad_words":
        return key
    return f"{key} = {value if isinstance(value, str) else msgspec.json.encode(value).decode()}"
