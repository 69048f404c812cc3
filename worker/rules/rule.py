"""What a rule is: it takes a batch, and gives an action and a reason for each comment it hits."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from features.markup.rendered import Span
from models.labels import Threshold
from models.scorer import Scorer
from worker.assessment import Assessment
from worker.config.policy import PolicyConfig
from worker.history.ledger import Histories
from worker.inputs.events import Comment
from worker.messages.verdicts import Reason

has_letter = re.compile(r"[^\W\d_]").search
"""No score flags a text without one."""


class Scope(NamedTuple):
    """The comments of one configured community, or with no name all the others."""

    name: str | None
    layers: Sequence[PolicyConfig]
    """The global settings, then the community's own."""
    model: Scorer
    thresholds: dict[str, Threshold]

    def setting(self, section: str, key: str) -> Any:
        """A key's value in the narrowest layer that sets it, else its default."""
        sections = [getattr(layer, section) for layer in self.layers]
        setting = [each for each in sections if key in each.model_fields_set]
        return getattr((setting or sections)[-1], key)


class Hit(Struct, gc=False):
    """A comment met a rule."""

    row: int
    action: int
    """`REVIEW` or `HIDE`. `ALLOW` exempts the comment from every other rule."""
    reason: Reason
    strike: bool = False
    """Whether it counts against the author. A rule that uses history cannot give one."""
    spans: Sequence[Span] = ()
    """What met the rule, in the text as received."""
    cause: str | None = None
    """The score that met the rule. The words behind it are marked too."""


class Check(NamedTuple):
    """How a rule went for one comment, for a person to read."""

    name: str
    applied: bool
    why: str


@dataclass
class Batch:
    """What rules can see, and what they have found so far."""

    comments: Sequence[Comment]
    assessment: Assessment
    scopes: NDArray[np.intp]
    """The number of each comment's scope."""
    actions: NDArray[np.int8]
    strikes: NDArray[np.bool_]
    hits: dict[int, list[Hit]] = field(default_factory=dict)
    histories: Histories | None = None
    """Set before any rule that uses history is applied."""


class Rule(ABC):
    uses_history = False
    """If so it is applied after the others, and not at all where there is no history."""

    def __init__(self, scopes: Sequence[Scope]) -> None:
        self.scopes = scopes

    @property
    def enabled(self) -> bool:
        """Whether it can hit anything under this config."""
        return True

    @abstractmethod
    def apply(self, batch: Batch) -> Iterable[Hit]:
        """A comment's hits must not depend on the other comments of the batch."""

    def explain(self, batch: Batch, row: int) -> Iterable[Check]:
        """Why it did or did not apply. The batch has been judged, perhaps without history."""
        return ()

    def settings(self, scope: Scope) -> Mapping[str, object]:
        """All that the config decides about this rule, for the policy's hash."""
        return {}
