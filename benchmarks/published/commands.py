"""Running Flagline as a user would, and its results as Markdown."""

import json
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from models.metrics.intervals import Estimate

Figures = dict[str, Any]


class Commands(NamedTuple):
    data: Path
    scratch: Path

    def impermium(self, part: str = "train") -> Path:
        return self.data / "impermium" / f"{part}.jsonl.gz"

    @property
    def bad_words(self) -> Path:
        return self.data / "wordlists" / "google.txt"

    def run(self, *arguments: object) -> bytes:
        command = [sys.executable, "-m", "worker", *map(str, arguments)]
        return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout

    def evaluate(self, *arguments: object) -> Figures:
        return dict(json.loads(self.run("evaluate", *arguments, "--json")))

    def compare(self, *arguments: object, file: Path | None = None) -> list[Figures]:
        inputs = (file or self.impermium(), "--bad-words", self.bad_words)
        return list(json.loads(self.run("compare", *inputs, *arguments, "--json"))["recipes"])


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (columns, ["---"] * len(columns), *rows)
    return "\n".join(" | ".join(cells) for cells in lines)


def accuracy(figures: Figures) -> str:
    low, high = figures["intervals"]["accuracy"]
    return f"{figures['accuracy']:.1%} ({low:.1%} to {high:.1%})"


def judged(result: Figures, figure: str) -> str:
    """The figure, and its difference wherever the paired interval leaves out zero."""
    value = f"{result[figure]:.1%}" if figure == "accuracy" else f"{result[figure]:.3f}"
    if not result["gains"]:
        return value
    _, low, high = Estimate(**result["gains"][figure])
    return value + (" better" if low > 0 else " worse" if high < 0 else "")
