"""What the command line asks to compare."""

from pathlib import Path
from typing import NamedTuple

from features.errors import FlaglineError
from models.labels import SHIPPED
from models.papers.presets import Settings, base_of, load_recipe, read_settings
from models.papers.study.method import Method
from models.papers.study.plans import Entry, Planner
from models.training.fitting import load_prior


class Request(NamedTuple):
    recipes: list[str]
    sources: list[str]
    changes: list[str]
    add_steps: bool
    leave_out: bool
    domains: bool

    def entries(self, bad_words: Path | None) -> list[Entry]:
        """Raises `FlaglineError` on options that do not go together, and on a bad recipe."""
        planner = Planner(bad_words)
        if self.add_steps + self.leave_out + self.domains + bool(self.changes) > 1:
            raise FlaglineError("choose one of --add-steps, --leave-out, --domains and --try")
        if not any(self):
            return self._replace(recipes=["default", "paper"], sources=["default"]).entries(
                bad_words
            )
        if self.add_steps:
            entries = planner.adding(*self._ends())
        elif self.leave_out:
            entries = planner.leaving_out(*self._ends())
        elif self.domains:
            if len(self.recipes) > 1:
                raise FlaglineError("--domains takes one --recipe at most")
            entries = planner.domains(read_settings((self.recipes or ["domains"])[0]))
        else:
            names = self.recipes or (["default"] if self.changes else [])
            entries = [planner.entry(read_settings(name), name) for name in names]
            if self.changes:
                entries += planner.trying(read_settings(names[0]), self.changes)
        return entries + [_adapting(source, bad_words) for source in self.sources]

    def _ends(self) -> tuple[Settings, Settings]:
        if len(self.recipes) not in (1, 2):
            raise FlaglineError(
                "--add-steps and --leave-out need one --recipe, or two: the one without the steps, "
                "then the one with them"
            )
        start = self.recipes[0] if len(self.recipes) == 2 else base_of(self.recipes[0])
        return read_settings(start), read_settings(self.recipes[-1])


def _adapting(source: str, bad_words: Path | None) -> Entry:
    if source == "scratch":
        return Entry("from scratch", Method(load_recipe(None, bad_words)))
    prior = load_prior(source, bad_words if source in SHIPPED else None)
    return Entry(f"from {source}", Method(prior=prior))
