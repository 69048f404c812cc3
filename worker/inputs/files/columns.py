"""Which of a file's columns, or of its records' keys, holds each field."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from dataclasses import field as default

from worker.config import Config
from worker.inputs.files.source import DataError
from worker.inputs.shortcut import FIELDS
from worker.inputs.times import DateOrder

# A field's own name comes first, then these, best first. Names that share a string are equally
# good, so a file that has two of them is ambiguous.
_OTHER_NAMES = {
    "id": ("comment_id", "message_id", "cid"),
    "text": (
        "comment_text comment_body comment_content message_text",
        "comment body message content tweet",
        "comments",
    ),
    "author_id": (
        "user_id",
        "comment_user_id",
        "author.id",
        "user.id",
        "author",
        "user",
        "username",
        "author.username",
        "comment_author",
    ),
    "thread_id": (
        "thread",
        "thread.id",
        "conversation_id",
        "link_id",
        "post_id",
        "comment_post_id",
    ),
    "community": ("community_id", "subreddit", "forum"),
    "created_at": (
        "created_utc",
        "created",
        "posted_at",
        "timestamp",
        "datetime",
        "date",
        "time_parsed",
        "comment_date_gmt",
        "comment_date",
    ),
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
    config: Config = default(default_factory=Config)
    """Its field names and filter apply to a file that has those fields."""


def label_field(score: str) -> str:
    return "label" if score == "toxic" else score


def plain(name: str) -> str:
    """`Author ID`, `authorId` and `author_id` are one name."""
    return _NOT_PART_OF_A_NAME.sub("", name).casefold()


class Columns:
    """The naming rules for one file."""

    def __init__(self, file: str, options: FileOptions, scores: Sequence[str] = ()) -> None:
        """`scores` are those whose labels are wanted."""
        chosen = {"text": options.text_column, "label": options.label_column}
        config = options.config.input
        self.file = file
        self._chosen = {field: name for field, name in chosen.items() if name}
        self._mapped = config.fields.paths()
        self._texts = config.fields.text if len(config.fields.text) > 1 else ()
        if self._texts:
            self._mapped["text"] = "text"
        self._others = [*self._texts, *config.only, *options.config.record_paths]
        self._labels = [label_field(score) for score in scores]
        self._fields = [field for field in FIELDS if field != "label"] + self._labels
        self._text_tiers = [set(map(plain, self._texts)), *self._tiers("text")]
        every = {*self._fields, *_OTHER_NAMES, "insult", "threat"}
        self._known = {name for field in every for tier in self._tiers(field) for name in tier}
        self._known |= self._text_tiers[0]

    def likeness(self, names: Sequence[str]) -> tuple[int, int]:
        """How much like a header a row is: the known names in it, and how good its text's is."""
        given = {plain(name) for name in names}
        ranks = [rank for rank, tier in enumerate(reversed(self._text_tiers), 1) if tier & given]
        return len(given & self._known), max(ranks, default=0)

    def is_text(self, name: str) -> bool:
        return bool(self.likeness([name])[1])

    def assign(self, names: Sequence[str], *, is_json: bool = False) -> dict[str, str]:
        """The name of each field that the file has.

        Raises `DataError` if one is ambiguous, or was asked for by a name that is not there.
        """
        texts = [name for path, name in self.others(names).items() if path in self._texts]
        has_text = bool(texts) or self._mapped["text"] in names
        # A platform's own messages are read as the worker reads them, with no guesses.
        as_messages = is_json and has_text and self._mapped["id"] in names
        taken = {plain(name) for name in self._chosen.values()}
        known = [name for name in names if plain(name) in self._known]
        free = [name for name in known if plain(name) not in taken]
        found: dict[str, str] = {}
        if texts and len(texts) == len(self._texts) and "text" not in self._chosen:
            found["text"] = texts[0]
        for wanted in self._fields:
            is_label = wanted in self._labels
            choices = known if wanted in self._chosen or (is_label and wanted != "label") else free
            guess = is_label or not as_messages
            if name := found.get(wanted) or self._find(wanted, choices, guess=guess):
                found[wanted] = name
            elif wanted in self._chosen and names:
                raise self.missing(wanted, names)
        if texts:
            found.setdefault("text", texts[0])
        if found.keys() & set(self._labels) == {"insult"}:
            found["label"] = found["insult"]
        return found

    def texts(self, names: Sequence[str], found: Mapping[str, str]) -> dict[str, str]:
        """The part of `others` that holds the text, if the file has it in several fields."""
        texts = {path: name for path, name in self.others(names).items() if path in self._texts}
        return texts if found.get("text") in texts.values() and "text" not in self._chosen else {}

    def others(self, names: Sequence[str]) -> dict[str, str]:
        """For each further path that the config names and the file has, its name in the file."""
        spellings = {plain(name): name for name in reversed(names)}
        return {
            path: path if path in names else spellings[plain(path)]
            for path in self._others
            if plain(path) in spellings
        }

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
