"""A comment's life: how each text, delete and decision changes what is known of the comment.

A platform keeps, per id, the verdict with the highest version. A delete wins a tie, and otherwise
the later verdict does. The versions chosen here leave it with the verdict for the latest text.
Applying an entry again changes nothing more, which makes redelivery harmless.
"""

from typing import NamedTuple, Self

import msgspec
from msgspec import Struct

from worker.history.entries import (
    DECISION,
    DELETE,
    NO_SUBJECT,
    NO_TEXT,
    NO_VERSION,
    PARTIAL_TEXT,
    TOMBSTONE,
    Entry,
    Position,
)
from worker.inputs.events import MAX_SECONDS_AHEAD

KEEP_STRIKE, SET_STRIKE, CLEAR_STRIKE = range(3)
_UNKNOWN_TEXT = -1


class Ruling(Struct, array_like=True, gc=False):
    """The latest decision of a moderator."""

    time: float
    upheld: bool
    strike: bool
    text: int
    """The text that it is about, where that is known."""
    names_text: bool
    """Whether the decision itself gave the text or its version."""
    is_current: bool
    """Whether it covers the comment's latest text."""
    version: int = NO_VERSION
    """As the decision gave it."""


class Seen(Struct, array_like=True, gc=False):
    """The history that got a text flagged. Kept, since counters expire long before likes stop."""

    counts: list[list[int]]
    author_rate: dict[int, int]
    copies: dict[int, int]
    copy_group: int


class Outcome(NamedTuple):
    """What the verdict for one entry needs. `Histories` has a column for each of the fields."""

    version: int
    approved: bool = False
    supersedes: bool = False
    outdated: bool = False
    no_allow: bool = False


class State(Struct, array_like=True, gc=False):
    """A comment whose first version is allowed has no state until something else happens to it."""

    author: int = NO_SUBJECT
    thread: int = NO_SUBJECT
    text: int = NO_TEXT
    version: int = 0
    """Of the verdict that the platform should hold."""
    given: int = 0
    """The highest version that the platform has sent."""
    text_version: int = 0
    """Of the first verdict for the latest text."""
    position: Position | None = None
    """Of the latest record."""
    published: bool = False
    """Whether the platform may hold a verdict, even if only flags are published."""
    ever_flagged: bool = False
    text_flagged: bool = False
    text_strike: bool = False
    earlier_strike: bool = False
    """Earned by an earlier text. Editing an insult away does not take it back."""
    edited_at: float | None = None
    deleted: bool = False
    deleted_version: int = NO_VERSION
    """Set by a delete that had a version, which only a higher one can undo."""
    ruling: Ruling | None = None
    seen: Seen | None = None
    forgotten: bool = False

    @staticmethod
    def decode(stored: bytes) -> "State":
        return _decode(stored) if stored else State()

    @classmethod
    def of_allowed_comment(cls, author: int, thread: int) -> Self:
        return cls(author, thread, text=_UNKNOWN_TEXT)

    def encode(self) -> bytes:
        return b"" if self.is_blank else _encode(self)

    @property
    def is_blank(self) -> bool:
        return self.text == NO_TEXT and not self.deleted and self.ruling is None

    @property
    def is_lasting(self) -> bool:
        """Whether it must outlive the history window."""
        superseded = self.edited_at is not None and self.published
        return self.ever_flagged or self.deleted or superseded or self.ruling is not None

    @property
    def _flag_stands(self) -> bool:
        ruling = self.ruling
        return self.text_flagged and not (ruling and ruling.is_current and not ruling.upheld)

    @property
    def strike_change(self) -> int:
        """A strike that is not known here is left alone: the receipt may be older than this."""
        ruling = self.ruling
        if self.earlier_strike or (
            ruling.strike if ruling and ruling.is_current else self.text_strike
        ):
            return SET_STRIKE
        return CLEAR_STRIKE if self.ever_flagged or ruling else KEEP_STRIKE

    def apply(self, entry: Entry, position: Position | None) -> Outcome:
        if entry.kind == DECISION:
            self._decide(entry)
            return Outcome(self.version, outdated=True)
        if self.is_blank and entry.kind < DELETE and not entry.flagged and abs(entry.version) == 1:
            return Outcome(1, no_allow=entry.kind == PARTIAL_TEXT)
        is_repeat = bool(position and self.position and position.is_before(self.position))
        if self._is_superseded(entry):
            self.earlier_strike |= entry.strike and not is_repeat and not self.ruling
            is_ruled = self.ruling is not None and self.ruling.text == entry.text
            is_change = entry.version > 1 or entry.kind == DELETE
            return Outcome(entry.version, supersedes=is_change, outdated=is_ruled)
        # A delete wins a tie, also against a text with a later time on another partition.
        wins_tie = entry.kind == DELETE and entry.version >= self.version
        if is_repeat and (self.deleted or (entry.version <= self.given and not wins_tie)):
            return Outcome(self.version, outdated=True)
        if entry.kind == PARTIAL_TEXT and not entry.flagged:
            return Outcome(max(self.version, entry.version, 1), no_allow=True)
        if entry.kind == PARTIAL_TEXT and self._flag_stands and entry.text != self.text:
            return Outcome(self.version, outdated=True)  # the whole text may have earned more
        if entry.kind == TOMBSTONE and self._ignores_tombstone(position):
            return Outcome(max(self.version, 1), no_allow=True)

        outcome = self._take_text(entry, position) if entry.kind < DELETE else self._delete(entry)
        self.position = position
        return outcome

    def forget(self, author: int) -> None:
        """What stays names nobody, and lets a later delete or edit end right."""
        if self.author == author:
            self.author, self.seen, self.forgotten = NO_SUBJECT, None, True

    def _is_superseded(self, entry: Entry) -> bool:
        """By its own version, which then loses on the platform too."""
        if entry.version == NO_VERSION:
            return False
        return entry.version < self.given or (
            entry.kind < DELETE and entry.version <= self.deleted_version
        )

    def _ignores_tombstone(self, position: Position | None) -> bool:
        if self.deleted:  # unless this is the very record that deleted it
            return position is None or position != self.position
        return self.text == NO_TEXT

    def _take_text(self, entry: Entry, position: Position | None) -> Outcome:
        had_text, is_new = self.text > NO_TEXT, entry.text != self.text
        if is_new:
            self._replace_text(entry, position)
        # Later on the topic would do, but a worker that has lost its partition can be later still.
        must_beat = self.deleted or (is_new and self.ever_flagged)
        given = 1 if entry.version == NO_VERSION else entry.version
        version = max(given, self.version + must_beat)
        self.published |= version > 1 or (had_text and version > self.version)
        self.text_version = version if is_new else self.text_version
        self.version, self.given = version, max(self.given, given)
        was_deleted, self.deleted, self.deleted_version = self.deleted, False, NO_VERSION
        self.author = NO_SUBJECT if self.forgotten else entry.author or self.author
        self.thread = entry.thread or self.thread

        ruling = self.ruling if self.ruling and self.ruling.is_current else None
        if ruling and NO_VERSION < ruling.version <= version:
            ruling.names_text = True
        approved = ruling is not None and not ruling.upheld
        self.text_strike = entry.strike
        if entry.flagged and not approved:
            self.text_flagged = self.ever_flagged = self.published = True
        elif was_deleted:  # the platform holds the delete, so there is no flag left to stand
            self.text_flagged = False
        is_ruled = ruling is not None and self.text_flagged
        return Outcome(version, approved, supersedes=self.published, no_allow=is_ruled)

    def _replace_text(self, entry: Entry, position: Position | None) -> None:
        is_anothers = entry.author and self.author and entry.author != self.author  # a reused id
        self.earlier_strike = self.strike_change == SET_STRIKE and not is_anothers
        if ruling := self.ruling:
            is_later = NO_VERSION < ruling.version < entry.version
            is_ahead = not is_later and self._was_ruled_ahead(ruling, position)
            ruling.is_current = entry.text == ruling.text or is_ahead
            if ruling.is_current:
                ruling.text = entry.text
        if self.text != NO_TEXT or entry.version > 1:  # an allowed first version left no text
            self.edited_at = position.time if position else 0.0
        self.text, self.text_flagged, self.seen = entry.text, False, None

    def _was_ruled_ahead(self, ruling: Ruling, position: Position | None) -> bool:
        """Whether a decision overtook the text that it is about, on its other topic."""
        if self.text == NO_TEXT and ruling.text == NO_TEXT:
            return position is None or position.time < ruling.time + MAX_SECONDS_AHEAD
        if ruling.names_text or position is None or self.position is None:
            return False
        # Some producers stamp every record of a comment with one time. Those prove nothing.
        return self.position.time < position.time < ruling.time

    def _delete(self, entry: Entry) -> Outcome:
        if entry.version == NO_VERSION:
            self.version = max(self.version, 1)
        else:
            self.given = self.deleted_version = entry.version
            self.version = max(self.version, entry.version)
        self.deleted = True
        self.published |= entry.kind == DELETE
        return Outcome(self.version, supersedes=self.published)

    def _decide(self, entry: Entry) -> None:
        if self.ruling and entry.time < self.ruling.time:
            return
        is_current = self._is_about_latest_text(entry)
        text = self.text if is_current and not entry.text else entry.text
        names_text = entry.text != NO_TEXT or NO_VERSION < entry.version <= self.version
        self.ruling = Ruling(
            entry.time, entry.flagged, entry.strike, text, names_text, is_current, entry.version
        )
        self.earlier_strike = entry.strike and not is_current

    def _is_about_latest_text(self, entry: Entry) -> bool:
        if self.edited_at is None:
            return True
        if entry.text != NO_TEXT:
            return entry.text == self.text
        # The version may be a verdict's or the platform's own, which can be lower.
        is_earlier = (
            NO_VERSION < entry.version < self.text_version and not 1 < entry.version == self.given
        )
        return entry.time >= self.edited_at and not is_earlier


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(State).decode
