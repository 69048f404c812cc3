"""Records to comments: the one definition of a valid comment, for topics, requests and files."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from itertools import count, repeat
from typing import Any

from msgspec import DecodeError

from worker.inputs.comment import MAX_SECONDS_AHEAD, Comment, RejectedError, Rejection
from worker.inputs.decoding import SURELY_WITHIN_LIMITS, Record, as_object, check_limits
from worker.inputs.shapes import FieldPaths, usual_decoder
from worker.inputs.times import DateOrder, epoch_seconds, read_time
from worker.inputs.values import read_flag, read_id, read_label, read_text, read_version

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = _EPOCH.replace(tzinfo=None)


class RecordParser:
    """Never raises for bad input: a record that is not a comment gives a `Rejection`."""

    def __init__(
        self, paths: FieldPaths, *, labelled: bool = False, date_order: DateOrder | None = None
    ) -> None:
        """With `labelled`, a record needs a label. Without, one that makes no sense is ignored."""
        self.names = {field: ".".join(path) for field, path in paths.items()}
        """What the records call each field."""
        self._outer_keys = [path[0] for path in paths.values()]
        self._inner_keys = [(field, key) for field, path in paths.items() for key in path[1:]]
        self._labelled = labelled
        self._date_order = date_order
        self._decode_usual = None if labelled else usual_decoder(paths)

    def parse(self, value: bytes, default_time: float) -> Comment | Rejection:
        return self.parse_batch((value,), (default_time,))[0]

    def parse_batch(
        self, values: Iterable[Record], default_times: Iterable[float], first_row: int | None = None
    ) -> list[Comment | Rejection]:
        """A result for each value. With `first_row`, one without an id gets its row number.

        This loop is a shortcut for records of the usual shape, written out for speed.
        `convert` is the definition, and takes every other record.
        """
        decode = self._decode_usual
        rows: Iterable[int | None] = repeat(None) if first_row is None else count(first_row)
        results: list[Comment | Rejection] = []
        for value, default_time, row in zip(values, default_times, rows, strict=False):
            usual = None
            if decode and type(value) is bytes:
                try:
                    if len(value) > SURELY_WITHIN_LIMITS:
                        check_limits(value)
                    if not value.isascii():
                        value.decode()  # the decoder does not check the fields that it skips
                    usual = decode(value)
                except (DecodeError, ValueError, RejectedError):
                    pass
            if (
                usual is None
                or (id_ := row if usual.id == "" else usual.id) is None
                or usual.text is None
                or usual.deleted
            ):
                results.append(self.convert(value, default_time, row))
                continue
            author, thread, community = usual.author_id, usual.thread_id, usual.community
            when = usual.created_at
            if when is None:
                time = default_time
            else:
                if isinstance(when, datetime):
                    time = (when - (_EPOCH if when.tzinfo else _NAIVE_EPOCH)).total_seconds()
                else:
                    time = epoch_seconds(when)
                if not 0.0 <= time <= default_time:
                    time = plausible_time(time, default_time)
            results.append(
                Comment(
                    f"{id_}",
                    usual.text,
                    None if author is None else f"{author}" or None,
                    None if thread is None else f"{thread}" or None,
                    None if community is None else f"{community}" or None,
                    time,
                    usual.version,
                    False,
                    usual.label,
                )
            )
        return results

    def convert(
        self, record: Record, default_time: float, row: int | None = None
    ) -> Comment | Rejection:
        try:
            return self._comment(as_object(record), default_time, row)
        except RejectedError as error:
            return error.rejection

    def values(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """Each field's value in a record, or `None`."""
        values = dict(zip(self.names, map(record.get, self._outer_keys), strict=False))
        for field, key in self._inner_keys:
            outer = values[field]
            values[field] = outer.get(key) if isinstance(outer, dict) else None
        return values

    def _comment(self, record: Mapping[str, Any], default_time: float, row: int | None) -> Comment:
        names, values = self.names, self.values(record)
        id_ = read_id(names["id"], values["id"])
        if id_ is None and row is None:
            raise RejectedError("missing_field", f"{names['id']} is missing or empty")
        deleted = read_flag(names["deleted"], values["deleted"])
        time = read_time(names["created_at"], values["created_at"], self._date_order)
        return Comment(
            id_ or str(row),
            "" if deleted else read_text(names["text"], values["text"]),
            read_id(names["author_id"], values["author_id"]),
            read_id(names["thread_id"], values["thread_id"]),
            read_id(names["community"], values["community"]),
            default_time if time is None else plausible_time(time, default_time),
            read_version(names["version"], values["version"]),
            deleted,
            self._decision(names["label"], values["label"]),
        )

    def _decision(self, name: str, value: object) -> int | None:
        try:
            label = read_label(name, value)
        except RejectedError:
            if self._labelled:
                raise
            return None
        if label is None and self._labelled:
            raise RejectedError("missing_field", f"{name} is missing")
        return None if label is None else int(label >= 0.5)


def plausible_time(time: float, default_time: float) -> float:
    """One absurd timestamp must not be able to move a window of history."""
    return float(min(max(time, 0), default_time + MAX_SECONDS_AHEAD))
