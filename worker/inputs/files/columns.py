"""Which of a file's columns, or of its records' keys, holds each field."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from dataclasses import field as default

from models.labels import LABELS
from worker.inputs.fields import FIELDS
from worker.inputs.files.source import DataError
from worker.inputs.times import DateOrder

LABEL_FIELDS = ("label", *LABELS[1:])
"""The field that holds each of `LABELS`."""
COMMENT_FIELDS = tuple(field for field in FIELDS if field != "label")
ALL_FIELDS = COMMENT_FIELDS + LABEL_FIELDS

# A field's own name comes first, then these, best first. Names that share a string are equally
# good, so a file that has two of them is ambiguous.
_OTHER_NAMES = {
    "id": ("comment_id", "message_id"),
    "text": (
        "comment_text comment_body message_text",
        "comment body message content tweet",
        "comments",
    ),
    "author_id": ("user_id", "author", "user", "username"),
    "thread_id": ("thread", "conversation_id"),
    "community": ("community_id", "subreddit", "forum"),
    "created_at": ("created_utc", "created", "posted_at", "timestamp", "datetime", "date"),
    "label": ("toxic is_toxic", "labels toxicity target class abusive offensive"),
    "obscene": ("profanity",),
    "identity_attack": ("identity_hate",),
    "severe_toxic": ("severe_toxicity",),
}
_NOT_PART_OF_A_NAME = re.compile(r"[\s_\-\ufeff\u200b]+")
_SHOWN_NAMES, _SHOWN_CHARS = 12, 30


@dataclass(frozen=True)
class FileOptions:
    text_column: str | None = None
    label_column: str | None = None
    encoding: str | None = None
    date_order: DateOrder | None = None
    fields: Mapping[str, str] = default(default_factory=dict)
    """Dotted paths from the config. They apply to a file that has them."""


def plain(name: str) -> str:
    """`Author ID`, `authorId` and `author_id` are one name."""
    return _NOT_PART_OF_A_NAME.sub("", name).casefold()


class Columns:
    """The naming rules for one file."""

    def __init__(self, file: str, options: FileOptions, *, with_labels: bool) -> None:
        chosen = {"text": options.text_column, "label": options.label_column}
        self.file = file
        self._chosen = {field: name for field, name in chosen.items() if name}
        self._mapped = options.fields
        self._fields = ALL_FIELDS if with_labels else COMMENT_FIELDS
        self._text_tiers = self._tiers("text")
        self._known = {name for f in ALL_FIELDS for tier in self._tiers(f) for name in tier}

    def likeness(self, names: Sequence[str]) -> tuple[int, int]:
        """How much like a header a row is: the known names in it, and how good its text's is."""
        given = {plain(name) for name in names}
        ranks = [rank for rank, tier in enumerate(reversed(self._text_tiers), 1) if tier & given]
        return len(given & self._known), max(ranks, default=0)

    def assign(self, names: Sequence[str], *, is_json: bool) -> dict[str, str]:
        """The name of each field that the file has.

        Raises `DataError` if one is ambiguous, or was asked for by a name that is not there.
        """
        # A platform's own messages are read as the worker reads them, with no guesses.
        as_messages = is_json and all(self._mapped.get(f, f) in names for f in ("id", "text"))
        taken = {plain(name) for name in self._chosen.values()}
        known = [name for name in names if plain(name) in self._known]
        free = [name for name in known if plain(name) not in taken]
        found: dict[str, str] = {}
        for field in self._fields:
            choices = known if field in self._chosen or field in LABELS else free
            if name := self._find(field, choices, guess=field in LABEL_FIELDS or not as_messages):
                found[field] = name
            elif field in self._chosen and names:
                raise self.missing(field, names)
        if found.keys() & set(LABEL_FIELDS) == {"insult"}:
            found["label"] = found["insult"]
        return found

    def missing(self, field: str, names: Sequence[str]) -> DataError:
        shown = ", ".join(name[:_SHOWN_CHARS] for name in names[:_SHOWN_NAMES] if name)
        if field in self._chosen:
            return DataError(f"{self.file}: found no column {self._chosen[field]} among {shown}")
        return DataError(
            f"{self.file}: found no {field} column among {shown}. "
            f"Call it {field}, or name it with --{field}-column"
        )

    def _tiers(self, field: str, *, guess: bool = True) -> list[set[str]]:
        if field in self._chosen:
            return [{plain(self._chosen[field])}]
        own = [{plain(self._mapped.get(field, field))}]
        others = [field, *_OTHER_NAMES.get(field, ())] if guess else []
        return own + [{plain(name) for name in tier.split()} for tier in others]

    def _find(self, field: str, names: Sequence[str], *, guess: bool) -> str | None:
        if names.count(self._chosen.get(field)) == 1:
            return self._chosen[field]
        for tier in self._tiers(field, guess=guess):
            matches = [name for name in names if plain(name) in tier]
            if len(matches) > 1:
                can_choose = field in ("text", "label") and len(set(matches)) > 1
                fix = f"choose with --{field}-column" if can_choose else "rename one"
                listed = " and ".join(repr(name) for name in matches[:_SHOWN_NAMES])
                raise DataError(f"{self.file}: {field} is ambiguous between {listed}; {fix}")
            if matches:
                return matches[0]
        return None
