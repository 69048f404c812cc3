"""A verdict as it is published. It holds no comment text, wall-clock time or worker id."""

from functools import cache
from typing import Any, Literal, get_args

import msgspec
from msgspec import Struct

SCHEMA = 1

Action = Literal["allow", "review", "hide"]
ACTIONS: tuple[Action, ...] = get_args(Action)
ALLOW, REVIEW, HIDE = range(len(ACTIONS))


class Scores(Struct, omit_defaults=True, gc=False):
    """Probabilities. A model that was trained without a score leaves it out."""

    toxic: float
    insult: float | None = None
    obscene: float | None = None
    threat: float | None = None
    identity_attack: float | None = None
    severe_toxic: float | None = None
    spam: float | None = None
    self_harm: float | None = None


@cache
def scores_type(names: tuple[str, ...]) -> type[Scores]:
    """`Scores` with a field for each of a model's further scores."""
    further = [(name, float | None, None) for name in names if name not in Scores.__struct_fields__]
    return msgspec.defstruct("Scores", further, bases=(Scores,)) if further else Scores  # type: ignore[return-value]


class Reason(Struct, omit_defaults=True, gc=False):
    """A rule that the comment met."""

    rule: str
    label: str | None = None
    score: float | None = None
    threshold: float | None = None
    phrase: str | None = None
    strikes: int | None = None
    name: str | None = None
    quoted: bool = False


class Span(Struct, omit_defaults=True, gc=False):
    """Code points in the text as received, end exclusive."""

    start: int
    end: int
    field: str | None = None
    """Which text field they are in, where there are several."""


class Counts(Struct, gc=False):
    comments: int
    flagged: int


class History(Struct, gc=False):
    """The window before this comment. Null where the comment has no author, or no thread."""

    author: Counts | None
    thread: Counts | None


class Verdict(Struct, omit_defaults=True, gc=False):
    """Advice to the platform. Per id, keep the highest version; a delete wins a tie."""

    schema: int
    id: str
    version: int
    author_id: str | None
    thread_id: str | None
    community: str | None
    action: Action
    scores: Scores
    reasons: tuple[Reason, ...]
    spans: tuple[Span, ...]
    history: History | None
    model: str
    policy: str
    language: str | None
    fields: dict[str, Any] | None = None
    deleted: bool = False
    degraded: bool = False
    spans_truncated: bool = False


_ENCODER = msgspec.json.Encoder()
encode = _ENCODER.encode
encode_lines = _ENCODER.encode_lines
