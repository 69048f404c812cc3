"""Data files as examples, for training and evaluation."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from features.markup import Markup
from models.examples import Examples
from models.labels import LABELS
from worker.inputs.events import Comment, RejectedError, Rejection, Skipped
from worker.inputs.fields import FieldReader
from worker.inputs.files.chunks import ChunkParser, Faults
from worker.inputs.files.columns import FileOptions, label_field
from worker.inputs.files.reader import DataFile, open_data
from worker.inputs.files.source import DataError
from worker.inputs.formats.json import as_object
from worker.inputs.times import plausible_time
from worker.inputs.values import read_id, read_label
from worker.output.terminal import note

_SHOWN_ROWS, _SHOWN_CHARS = 10, 20
_NOT_RATED = -1.0
"""As in Jigsaw's test set."""


class _Row(Struct, gc=False):
    text: str
    labels: tuple[float | None, ...]
    id: str | None
    community: str | None
    author: str | None
    thread: str | None
    time: float
    fields: dict[str, Any] | None
    markup: Markup | None
    dropped: tuple[str, ...]


def read_examples(
    paths: Iterable[Path],
    options: FileOptions | None = None,
    *,
    need_text: bool = True,
    need_label: bool = True,
    scores: Sequence[str] = LABELS,
) -> Examples:
    """The rows of all the files, in order. Any bad row raises `DataError`, which lists them.

    Repeats are merged, as by `merge_repeats`. A row without labels is kept, with NaN for them.
    A delete without text is left out. Fields that could not be read are noted on stderr.
    """
    parts = []
    for path in paths:
        with open_data(path, options or FileOptions(), need_text=need_text, scores=scores) as file:
            rows = _without_deleted(_read_rows(file, scores, need_text=need_text))
        if not rows:
            raise DataError(f"{file.source.name} holds no comments")
        examples = _without_unrated(_examples(rows, scores), file)
        if need_label and np.isnan(examples.labels).all():
            raise file.no_labels
        parts.append(examples)
    return merge_repeats(Examples.join(parts))


def merge_repeats(examples: Examples) -> Examples:
    """Rows that share an id and a text become one, so that none is both trained on and held out.

    It has the first one's place and the last labels: a moderator changed their mind.
    """
    labels, kept = examples.labels.copy(), np.ones(len(examples), bool)
    firsts: dict[tuple[str, str], int] = {}
    for row, (id_, text) in enumerate(zip(examples.ids, examples.texts, strict=True)):
        if id_ is not None and (first := firsts.setdefault((id_, text), row)) != row:
            np.copyto(labels[first], labels[row], where=~np.isnan(labels[row]))
            kept[row] = False
    return replace(examples, labels=labels).take(kept)


def _without_deleted(rows: Iterator[_Row | Comment]) -> list[_Row]:
    """A delete erases the texts of its comment that came before it."""
    found = list(rows)
    ends: dict[str | None, int] = {
        row.id: at for at, row in enumerate(found) if isinstance(row, Comment)
    }
    return [
        row for at, row in enumerate(found) if isinstance(row, _Row) and at > ends.get(row.id, -1)
    ]


def _read_rows(
    file: DataFile, scores: Sequence[str], *, need_text: bool
) -> Iterator[_Row | Comment]:
    """A `Comment` is a delete."""
    chunks, faults = ChunkParser(file.layout), Faults()
    parser, labels, now = chunks.parser, list(map(label_field, scores)), file.layout.opened_at
    for chunk in file.chunks:
        records = parser.rows(chunk.records, list(repeat(now, len(chunk.records))))
        for line, record in zip(chunk.lines, records, strict=True):
            row: _Row | Comment | Skipped | Rejection
            try:
                if isinstance(record, bytes | dict):
                    row = _row(as_object(record), parser.reader, labels, now, need_text)
                else:
                    row = record
            except RejectedError as error:
                row = error.rejection
            if isinstance(row, _Row):
                chunks.count_dropped(line, row.dropped, faults)
                yield row
            elif isinstance(row, Comment):
                yield row
            else:
                chunks.count_unread(line, row, faults)
                if len(faults.bad_rows) > _SHOWN_ROWS:
                    raise DataError("\n".join([*map(str, faults.bad_rows[:-1]), "and more"]))
    if faults.bad_rows:
        raise DataError("\n".join(map(str, faults.bad_rows)))
    for line_of_text in faults.notes():
        note(line_of_text)


def _row(
    record: dict[str, Any], reader: FieldReader, labels: list[str], now: float, need_text: bool
) -> _Row | Comment | Skipped:
    values, dropped = reader.optional(record)
    if not reader.is_wanted(record, deleted=bool(values["deleted"])):
        return Skipped("filtered")
    try:
        text = reader.text(record)[0]
    except RejectedError as error:
        if error.rejection.reason != "missing_field" or (need_text and not values["deleted"]):
            raise
        text = ""
    if text == reader.layout.unchanged:
        return Skipped("text_unchanged")
    if values["deleted"] and not text:
        return Comment(reader.read(read_id, "id", record) or "", "", deleted=True)
    time = values["created_at"]
    return _Row(
        text=text,
        labels=tuple([reader.read(_label, field, record) for field in labels]),
        id=reader.read(read_id, "id", record),
        community=values["community"],
        author=values["author_id"],
        thread=values["thread_id"],
        time=math.nan if time is None else plausible_time(time, now),
        fields=reader.kept(record),
        markup=reader.layout.markup,
        dropped=dropped,
    )


def _label(name: str, value: object) -> float | None:
    if value is None:
        return None
    if value in (-1, "-1", "-1.0"):
        return _NOT_RATED
    try:
        return read_label(name, value)
    except RejectedError as error:
        detail = f"unknown label {str(value)[:_SHOWN_CHARS]!r}: {error.rejection.detail}"
        raise RejectedError("invalid_value", detail) from None


def _without_unrated(examples: Examples, file: DataFile) -> Examples:
    labels = examples.labels
    unrated = labels == _NOT_RATED
    if unrated.any() and (labels == 1).any() and not ((labels >= 0) & (labels < 1)).any():
        raise DataError(
            f"{file.source.name} has the labels -1 and 1 but no 0. -1 means that a row was not "
            "rated; write 0 for one that is not toxic"
        )
    labels[unrated] = np.nan
    return examples


def _examples(rows: list[_Row], scores: Sequence[str]) -> Examples:
    return Examples(
        texts=np.array([row.text for row in rows], object),
        labels=np.array([row.labels for row in rows], np.float32).reshape(-1, len(scores)),
        ids=np.array([row.id for row in rows], object),
        communities=np.array([row.community for row in rows], object),
        authors=np.array([row.author for row in rows], object),
        threads=np.array([row.thread for row in rows], object),
        times=np.array([row.time for row in rows], np.float64),
        names=tuple(scores),
        fields=np.array([row.fields for row in rows], object),
        markups=np.array([row.markup for row in rows], object),
    )
