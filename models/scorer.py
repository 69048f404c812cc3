"""What the pipeline needs from a model: named scores for texts, and the words behind them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from features.markup.rendered import Span
from features.text.reader import Reader
from models.labels import Threshold

Communities = Sequence[str | None] | None
"""The community of each text, if any has one."""


@dataclass(frozen=True, slots=True)
class Scores:
    """A batch's probabilities. `scores["toxic"]` is that score for every text."""

    names: tuple[str, ...]
    values: NDArray[np.float64]
    """A row for each text and a column for each name. NaN where a row's model lacks the score."""
    models: Sequence[str]
    """The id of the model that scored each row."""

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        return self.values[:, self.names.index(name)]


class Scorer(Protocol):
    """Takes plain text, with no markup. It need not be thread-safe."""

    @property
    def id(self) -> str:
        """Changes whenever the scores might."""

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of its scores. `toxic` is one of them."""

    @property
    def thresholds(self) -> Mapping[str, Threshold]:
        """The default for each score."""

    @property
    def evidence(self) -> Mapping[str, float]:
        """Weights for history as evidence. Empty if it has learned none."""

    @property
    def reader(self) -> Reader | None:
        """How it reads words, for phrases to match the same way. `None` is the default model's."""

    def score(self, texts: Sequence[str], communities: Communities = None) -> Scores:
        """A text's scores never depend on the other texts."""

    def spans(
        self,
        texts: Sequence[str],
        communities: Communities = None,
        causes: Sequence[Sequence[str]] | None = None,
    ) -> list[list[Span]]:
        """Each text's offending words, the worst first.

        `causes` names the scores that flagged each text. By default that is `toxic`.
        """
