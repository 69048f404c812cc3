"""What a record can turn out to be, whichever way it came in, and the limits on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from msgspec import Struct

from features.errors import FlaglineError
from features.markup import Markup

MAX_TEXT_CHARS = 250_000
MAX_RECORD_BYTES = 4 * 2**20  # room for the longest text, even if all of it is escaped emoji
MAX_DEPTH = 200
MAX_ID_CHARS = 512
MAX_VERSION = 2**53  # exact in Lua and JavaScript, and room for a timestamp
MAX_SECONDS_AHEAD = 300
RECORD_TOO_LARGE = f"the record is over the limit of {MAX_RECORD_BYTES:,} bytes"
TOO_DEEP = f"the record is nested more than {MAX_DEPTH} levels deep"

Reason = Literal[
    "invalid_utf8",
    "invalid_json",
    "invalid_avro",
    "invalid_protobuf",
    "unknown_schema",
    "invalid_row",
    "missing_field",
    "wrong_type",
    "invalid_value",
    "too_large",
    "too_deep",
]
REASONS: tuple[Reason, ...] = get_args(Reason)
SkipReason = Literal["tombstone", "filtered", "text_unchanged", "not_a_row"]
SKIP_REASONS: tuple[SkipReason, ...] = get_args(SkipReason)


class Comment(Struct, gc=False):
    """A new, edited or deleted comment, within the limits. Every string is valid UTF-8."""

    id: str
    text: str
    author_id: str | None = None
    thread_id: str | None = None
    community: str | None = None
    created_at: float = 0.0
    """Epoch seconds, never negative."""
    version: int | None = None
    """`None` where the record had none."""
    deleted: bool = False
    label: int | None = None
    """In a labelled file, 1 is toxic and 0 is not."""
    tombstone: bool = False
    """A delete made from a record's key, which may be something other than a comment's id."""
    partial: bool = False
    """One of several text fields was left out as unchanged, so an `allow` proves nothing."""
    text_fields: tuple[tuple[str, int], ...] = ()
    """Where there are several text fields, the name of each and where it starts in `text`."""
    fields: dict[str, Any] | None = None
    """The record's values at `Config.record_paths`, of those that it has."""
    dropped: tuple[str, ...] = ()
    """The optional fields that could not be read."""
    markup: Markup | None = None
    """Set where the file's format fixes the markup, whatever the config says."""


class Decision(Struct):
    """A moderator's decision on a comment. Only `id` and `label` are sure to be there."""

    id: str
    label: int
    """1 is toxic, 0 is not."""
    text: str | None = None
    author_id: str | None = None
    thread_id: str | None = None
    community: str | None = None
    created_at: float = 0.0
    """The comment's own time if the decision repeats it, else the record's."""
    version: int | None = None
    sample: float | None = None
    """The share at which allowed comments were sampled, if this was one of them."""
    ground: str | None = None
    """Why the moderator removed the comment, such as "self_harm"."""
    scores: dict[str, float | None] = {}
    """The record's other keys that hold a number from 0 to 1, or null for "do not learn this"."""


class Forget(Struct, frozen=True):
    """A request to erase what is stored about an author."""

    author_id: str


class Skipped(Struct, frozen=True):
    """A record that is in order but calls for nothing. It is counted, and is no dead letter."""

    reason: SkipReason


class Rejection(Struct, frozen=True):
    """Why a record cannot be read. The detail never quotes the record."""

    reason: Reason
    detail: str


class RejectedError(Exception):
    """Carries a rejection from the check that made it to the loop over records."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)
        self.rejection = Rejection(reason, detail)


class RegistryUnavailableError(FlaglineError):
    """A schema could not be fetched. The records are not at fault, so parse them again later."""


Record = bytes | dict[str, Any] | Comment | Skipped | Rejection
"""JSON or a decoded object, or the outcome if that is already known."""


@dataclass(frozen=True)
class RecordColumns(Sequence[Record]):
    """Records that are held as columns of JSON's types, as the rows of a table are."""

    columns: Mapping[str, list[Any]]
    size: int
    rejections: Mapping[int, Rejection]
    """The rows that could not be read."""

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, row: int) -> Record:  # type: ignore[override]
        if row >= self.size:
            raise IndexError(row)
        return self.rejections.get(row) or {
            name: cells[row] for name, cells in self.columns.items()
        }
