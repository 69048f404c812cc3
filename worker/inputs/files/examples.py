"""Data files as examples, for training and evaluation."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from msgspec import Struct

from models.examples import Examples
from worker.inputs.events import Record, RejectedError
from worker.inputs.fields import plausible_time
from worker.inputs.files.columns import LABEL_FIELDS, FileOptions
from worker.inputs.files.reader import BadRow, ChunkParser, DataFile, open_data
from worker.inputs.files.source import DataError
from worker.inputs.formats.json import as_object
from worker.inputs.times import read_time
from worker.inputs.values import read_flag, read_id, read_label, read_text

_SHOWN_ROWS, _SHOWN_CHARS = 10, 20


class _Row(Struct, gc=False):
    text: str
    labels: tuple[float | None, ...]
    id: str | None
    community: str | None
    author: str | None
    thread: str | None
    time: float


def read_examples(
    paths: Iterable[Path],
    options: FileOptions | None = None,
    *,
    need_text: bool = True,
    need_label: bool = True,
) -> Examples:
    """The rows of all the files, in order. Any bad row raises `DataError`, which lists them.

    Repeats are merged, as by `merge_repeats`. A row without labels is kept, with NaN for them.
    A delete without text is left out.
    """
    options = options or FileOptions()
    rows: list[_Row] = []
    for path in paths:
        with open_data(path, options, need_text=need_text, with_labels=True) as file:
            its_rows = list(_read_rows(file, need_text=need_text))
        if not its_rows:
            raise DataError(f"{file.source.name} holds no comments")
        if need_label and all(label is None for row in its_rows for label in row.labels):
            raise file.no_labels
        rows += its_rows
    return merge_repeats(_examples(rows))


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


def _read_rows(file: DataFile, *, need_text: bool) -> Iterator[_Row]:
    parser = ChunkParser(file.layout)
    bad_rows: list[BadRow] = []
    for chunk in file.chunks:
        for line, record in zip(chunk.lines, chunk.records, strict=True):
            try:
                if row := _row(record, parser, need_text=need_text):
                    yield row
            except RejectedError as error:
                if len(bad_rows) == _SHOWN_ROWS:
                    raise DataError("\n".join([*map(str, bad_rows), "and more"])) from None
                bad_rows.append(parser.bad_row(line, error.rejection))
    if bad_rows:
        raise DataError("\n".join(map(str, bad_rows)))


def _row(record: Record, parser: ChunkParser, *, need_text: bool) -> _Row | None:
    names, values = parser.records.names, parser.records.values(as_object(record))
    text = values["text"]
    if not text and read_flag(names["deleted"], values["deleted"]):
        return None
    time = read_time(names["created_at"], values["created_at"], parser.layout.date_order)
    return _Row(
        "" if text is None and not need_text else read_text(names["text"], text),
        tuple([None if values[f] is None else _label(names[f], values[f]) for f in LABEL_FIELDS]),
        read_id(names["id"], values["id"]),
        read_id(names["community"], values["community"]),
        read_id(names["author_id"], values["author_id"]),
        read_id(names["thread_id"], values["thread_id"]),
        math.nan if time is None else plausible_time(time, parser.layout.opened_at),
    )


def _label(name: str, value: object) -> float | None:
    try:
        return read_label(name, value)
    except RejectedError as error:
        detail = f"unknown label {str(value)[:_SHOWN_CHARS]!r}: {error.rejection.detail}"
        raise RejectedError("invalid_value", detail) from None


def _examples(rows: list[_Row]) -> Examples:
    return Examples(
        texts=np.array([row.text for row in rows], object),
        labels=np.array([row.labels for row in rows], np.float32).reshape(-1, len(LABEL_FIELDS)),
        ids=np.array([row.id for row in rows], object),
        communities=np.array([row.community for row in rows], object),
        authors=np.array([row.author for row in rows], object),
        threads=np.array([row.thread for row in rows], object),
        times=np.array([row.time for row in rows], np.float64),
    )
