"""A comment, whichever way it came in, and what is said of a record that is not one."""

from typing import Literal, get_args

from msgspec import Struct

MAX_TEXT_CHARS = 250_000
MAX_RECORD_BYTES = 4 * 2**20  # room for the longest text, even if all of it is escaped emoji
MAX_DEPTH = 200
MAX_ID_CHARS = 512
MAX_VERSION = 2**53  # exact in Lua and JavaScript, and room for a timestamp
MAX_SECONDS_AHEAD = 300

Reason = Literal[
    "invalid_utf8",
    "invalid_json",
    "invalid_row",
    "missing_field",
    "wrong_type",
    "invalid_value",
    "too_large",
    "too_deep",
]
REASONS: tuple[Reason, ...] = get_args(Reason)


class Comment(Struct, gc=False):
    """Valid and within the limits. Every string can be encoded as UTF-8."""

    id: str
    text: str
    author_id: str | None = None
    thread_id: str | None = None
    community: str | None = None
    created_at: float = 0.0
    """Epoch seconds, never negative."""
    version: int = 1
    deleted: bool = False
    label: int | None = None
    """A moderator's decision: 1 is toxic, 0 is not."""


class Rejection(Struct, frozen=True):
    """Why a record is not a comment. The detail never quotes the record."""

    reason: Reason
    detail: str


class RejectedError(Exception):
    """Carries a rejection from the check that made it to the loop over records."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)
        self.rejection = Rejection(reason, detail)


RECORD_TOO_LARGE = f"the record is over the limit of {MAX_RECORD_BYTES:,} bytes"
