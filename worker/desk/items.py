"""What the desk holds: an item is one text of one comment, with each verdict that it was given."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from worker.inputs.events import MAX_ID_CHARS

ERASED = "deleted"
"""Takes the place of a deleted text's digest, from which a short text could be guessed."""

Id = Annotated[str, Meta(max_length=MAX_ID_CHARS)]
Name = Annotated[str, Meta(max_length=200)]


class Reason(Struct, omit_defaults=True, gc=False):
    """`rule` is any string, so that a newer worker's rules do not stop the desk."""

    rule: Name
    label: Name | None = None
    score: float | None = None
    threshold: float | None = None
    phrase: str | None = None
    name: Id | None = None
    strikes: int | None = None
    quoted: bool = False


class Threshold(Struct, omit_defaults=True, gc=False):
    review: float | None = None
    hide: float | None = None


class Span(Struct, gc=False):
    start: int
    end: int


class Counts(Struct, gc=False):
    comments: int
    flagged: int


class History(Struct, omit_defaults=True, gc=False):
    author: Counts | None = None
    thread: Counts | None = None


class Verdict(Struct, omit_defaults=True, kw_only=True, gc=False):
    """Stored as JSON, so a change to it or its parts is a change of the database's format."""

    action: Literal["allow", "review", "hide"]
    version: Annotated[int, Meta(ge=0, le=2**62)] = 1
    deleted: bool = False
    sampled: bool = False
    sample: Annotated[float, Meta(ge=0, le=1)] | None = None
    scores: dict[str, float | None] = field(default_factory=dict)
    thresholds: dict[str, Threshold] = field(default_factory=dict)
    reasons: tuple[Reason, ...] = ()
    spans: tuple[Span, ...] = ()
    history: History | None = None
    model: str = ""
    policy: str = ""
    truncated: bool = False
    received_at: float = 0.0

    @property
    def needs_review(self) -> bool:
        return not self.deleted and (self.action != "allow" or self.sampled)

    @property
    def labels(self) -> set[str]:
        """The scores that flagged the comment."""
        return {reason.label for reason in self.reasons if reason.label}


class Arrival(Verdict, kw_only=True, gc=False):
    """A record of the review topic, as far as the desk reads it."""

    id: Id
    text: str = ""
    author_id: Id | None = None
    thread_id: Id | None = None
    community: Id | None = None
    language: Name | None = None
    copies: Name | None = None
    created_at: Annotated[float, Meta(ge=0, le=2**35)] | None = None
    fields: dict[str, Any] | None = None


class Item(Struct, kw_only=True, gc=False):
    """A row of `tables.items`, which describes the fields."""

    id: int
    comment_id: str
    digest: str
    current: bool = False
    verdicts: list[Verdict]
    received_at: float
    created_at: float | None = None
    author_id: str | None = None
    thread_id: str | None = None
    community: str | None = None
    language: str | None = None
    text: str | None = None
    fields: dict[str, Any] | None = None
    copies: str | None = None
    stratum: int | None = None
    share: float = 0.0
    decision_id: str | None = None

    @property
    def verdict(self) -> Verdict:
        return self.verdicts[-1]

    @property
    def reviewable(self) -> bool:
        return self.current and self.copies is not None

    @property
    def waiting(self) -> bool:
        return self.reviewable and self.decision_id is None

    @property
    def hidden(self) -> bool:
        """By the worker's verdict, with no moderator's word on it yet."""
        return self.verdict.action == "hide" and self.decision_id is None


def latest_first(texts: Iterable[Item]) -> list[Item]:
    return sorted(texts, key=lambda one: (one.current, one.verdict.version, one.id), reverse=True)


def in_force(texts: Iterable[Item]) -> Item | None:
    """Of one comment's items, the only one whose fate a moderator may change.

    The platform acts on the whole comment, so an appeal about an older text would override it.
    """
    for item in latest_first(texts):
        is_still_hidden = item.hidden and (item.current or item.digest == ERASED)
        if item.decision_id or item.waiting or is_still_hidden:
            return item
    return None
