"""A record's fields to a comment or a decision: the one definition of what is valid."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self, cast

from features.markup import Markup
from worker.config.input import InputConfig
from worker.inputs.debezium import UNCHANGED
from worker.inputs.events import Comment, Decision, Record, RejectedError, Rejection, Skipped
from worker.inputs.formats.json import KeyPath, as_object, lookup
from worker.inputs.shortcut import Shortcut
from worker.inputs.times import DateOrder, plausible_time, read_deleted, read_time
from worker.inputs.values import (
    read_id,
    read_label,
    read_share,
    read_text,
    read_version,
    spelled,
    writable,
)

TEXT_SEPARATOR = "\n\n"

Result = Comment | Skipped | Rejection


@dataclass(frozen=True)
class Layout:
    """Where the records of one topic or file keep things, and how to read them."""

    paths: Mapping[str, KeyPath]
    """For each field of a comment."""
    texts: tuple[KeyPath, ...] = ()
    """Takes the place of `paths["text"]` where there are several text fields."""
    kept: Mapping[str, KeyPath] = field(default_factory=dict)
    """What goes into `Comment.fields`, by its name there."""
    only: Mapping[KeyPath, frozenset[str]] = field(default_factory=dict)
    anonymous_authors: frozenset[str] = frozenset()
    envelope: str | None = None
    unchanged: str | None = UNCHANGED
    """What stands in for a text that a change left as it was."""
    date_order: DateOrder | None = None
    markup: Markup | None = None

    @classmethod
    def of(cls, config: InputConfig, record_paths: Iterable[str] = ()) -> Self:
        def split(path: str) -> KeyPath:
            return tuple(path.split("."))

        texts = config.fields.text
        return cls(
            paths={field: split(path) for field, path in config.fields.paths().items()},
            texts=tuple(map(split, texts)) if len(texts) > 1 else (),
            kept={path: split(path) for path in record_paths},
            only={split(path): frozenset(map(spelled, ok)) for path, ok in config.only.items()},
            anonymous_authors=frozenset(config.anonymous_authors),
            envelope=config.envelope,
        )


class FieldReader:
    """Reads the records of one layout. An optional field that cannot be read is left out."""

    def __init__(self, layout: Layout, dropped: Counter[str] | None = None) -> None:
        self.layout = layout
        self.names = {field: ".".join(path) for field, path in layout.paths.items()}
        """What the records call each field."""
        self.dropped = Counter[str]() if dropped is None else dropped
        self.why_dropped: dict[str, str] = {}
        """For each field, what was wrong the first time."""
        self._texts = {".".join(path): path for path in layout.texts}
        self._shortcut = None
        with suppress(ValueError):
            # Of several text fields, the last is the body, which most records have.
            paths = {**layout.paths, "text": (layout.paths["text"], *layout.texts)[-1]}
            self._shortcut = Shortcut(paths, layout.anonymous_authors, layout.unchanged)
        self._optional: dict[str, Callable[[str, Any], Any]] = {
            "author_id": self._author,
            "thread_id": read_id,
            "community": read_id,
            "created_at": partial(read_time, order=layout.date_order),
            "version": read_version,
            "deleted": read_deleted,
        }

    def comments(
        self, records: Sequence[Record], default_times: list[float], first_row: int | None = None
    ) -> list[Result]:
        """A result for each record. With `first_row`, one without an id gets its row number."""

        def by_definition(row: int) -> Result:
            number = None if first_row is None else first_row + row
            return self.comment(records[row], default_times[row], number)

        if self._shortcut is None:
            return list(map(by_definition, range(len(records))))
        comments, unusual = self._shortcut.comments(records, default_times, first_row)
        results = cast(list[Result], comments)
        if self._texts or self.layout.only or self.layout.kept or self.layout.markup:
            for row in set(range(len(records))).difference(unusual):
                results[row] = self._completed(comments[row], records[row])
        for row in unusual:
            results[row] = by_definition(row)
        return results

    def comment(self, record: Record, default_time: float, row: int | None = None) -> Result:
        if not isinstance(record, bytes | dict):
            return record
        try:
            return self._comment(as_object(record), default_time, row)
        except RejectedError as error:
            return error.rejection

    def decision(self, record: dict[str, Any], default_time: float) -> Decision:
        """Raises `RejectedError`."""
        id_ = self._id(record, None)
        if (label := self.read(read_label, "label", record)) is None:
            raise RejectedError("missing_field", f"{self.names['label']} is missing")
        values, _ = self.optional(record)
        taken = {"sample", "ground", *self.names, *(path[0] for path in self.layout.paths.values())}
        return Decision(
            id_,
            int(label >= 0.5),
            text=None if values.pop("deleted") else self._text_if_any(record),
            created_at=plausible_time(values.pop("created_at"), default_time),
            sample=self._or_drop(read_share, "sample", record),
            ground=self._or_drop(read_id, "ground", record),
            scores={
                key: None if value is None else float(value)
                for key, value in record.items()
                if key not in taken and (value is None or _is_share(value))
            },
            **values,
        )

    def read(self, reader: Callable[[str, object], Any], field: str, record: object) -> Any:
        return reader(self.names[field], lookup(record, self.layout.paths[field]))

    def optional(self, record: dict[str, Any]) -> tuple[dict[str, Any], tuple[str, ...]]:
        """The value of each optional field, or `None`, and the fields that could not be read."""
        values, dropped = dict.fromkeys(self._optional), []
        for name, reader in self._optional.items():
            if (value := lookup(record, self.layout.paths[name])) is not None:
                try:
                    values[name] = reader(self.names[name], value)
                except RejectedError as error:
                    self._drop(name, error)
                    dropped.append(name)
        return values, tuple(dropped)

    def text(self, record: dict[str, Any]) -> tuple[str, tuple[tuple[str, int], ...]]:
        """The text, and where each field starts if there are several. Raises `RejectedError`."""
        if not self.layout.texts:
            return self.read(read_text, "text", record), ()
        names, values = self._texts, [lookup(record, path) for path in self._texts.values()]
        parts, starts, start = [], [], 0
        for name, value in zip(names, values, strict=True):
            if isinstance(value, str) and value and value != self.layout.unchanged:
                parts.append(value)
                starts.append((name, start))
                start += len(value) + len(TEXT_SEPARATOR)
        if not parts and self.layout.unchanged in filter(None, values):
            return UNCHANGED, ()
        found = TEXT_SEPARATOR.join(parts) if parts or "" in values else values[-1]
        return read_text(" + ".join(names), found), tuple(starts)

    def is_wanted(self, record: dict[str, Any], *, deleted: bool = False) -> bool:
        """Does it pass `input.only`? A delete need not repeat the fields that are tested."""
        for path, wanted in self.layout.only.items():
            value = lookup(record, path)
            is_absent = value is None or (deleted and value == "")  # as Protobuf leaves a string
            if not (deleted if is_absent else spelled(value) in wanted):
                return False
        return True

    def kept(self, record: dict[str, Any]) -> dict[str, Any] | None:
        if not self.layout.kept:
            return None
        return {
            name: writable(value)
            for name, path in self.layout.kept.items()
            if (value := lookup(record, path)) is not None
        }

    def _comment(self, record: dict[str, Any], default_time: float, row: int | None) -> Result:
        if not self.is_wanted(record, deleted=True):
            return Skipped("filtered")
        values, dropped = self.optional(record)
        deleted = bool(values.pop("deleted"))
        if not self.is_wanted(record, deleted=deleted):
            return Skipped("filtered")
        id_ = self._id(record, row)
        text, text_fields = ("", ()) if deleted else self.text(record)
        if text == self.layout.unchanged:
            return Skipped("text_unchanged")
        return Comment(
            id_,
            text,
            created_at=plausible_time(values.pop("created_at"), default_time),
            deleted=deleted,
            label=self._label_if_any(record),
            partial=not deleted and self._is_partial(record),
            text_fields=text_fields,
            fields=self.kept(record),
            dropped=dropped,
            markup=self.layout.markup,
            **values,
        )

    def _completed(self, comment: Comment, record: Record) -> Result:
        """Adds what the shortcut does not read."""
        try:
            whole = as_object(record)
            if not self.is_wanted(whole):
                return Skipped("filtered")
            if self._texts:
                comment.text, comment.text_fields = self.text(whole)
                comment.partial = self._is_partial(whole)
        except RejectedError as error:
            return error.rejection
        comment.fields, comment.markup = self.kept(whole), self.layout.markup
        return Skipped("text_unchanged") if comment.text == self.layout.unchanged else comment

    def _is_partial(self, record: dict[str, Any]) -> bool:
        return UNCHANGED in [lookup(record, path) for path in self.layout.texts]

    def _id(self, record: dict[str, Any], row: int | None) -> str:
        id_: str | None = self.read(read_id, "id", record)
        if id_ is None and row is None:
            raise RejectedError("missing_field", f"{self.names['id']} is missing or empty")
        return id_ or str(row)

    def _author(self, name: str, value: object) -> str | None:
        author = read_id(name, value)
        return None if author in self.layout.anonymous_authors else author

    def _label_if_any(self, record: dict[str, Any]) -> int | None:
        """On a comment, `label` may well mean something else, so a strange one is no fault."""
        try:
            label = self.read(read_label, "label", record)
        except RejectedError:
            return None
        return None if label is None else int(label >= 0.5)

    def _text_if_any(self, record: dict[str, Any]) -> str | None:
        try:
            return self.text(record)[0]
        except RejectedError as error:
            if error.rejection.reason != "missing_field":
                self._drop("text", error)
            return None

    def _or_drop(
        self, reader: Callable[[str, object], Any], key: str, record: dict[str, Any]
    ) -> Any:
        try:
            return reader(key, record.get(key))
        except RejectedError as error:
            self._drop(key, error)
            return None

    def _drop(self, field: str, error: RejectedError) -> None:
        self.dropped[field] += 1
        self.why_dropped.setdefault(field, error.rejection.detail)


def _is_share(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value <= 1
