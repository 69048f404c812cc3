"""Records to events. This is the one place that sees a record's key, headers and value."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from worker.config import Config
from worker.config.input import InputConfig
from worker.inputs.events import (
    Comment,
    Decision,
    Forget,
    Record,
    RejectedError,
    Rejection,
    Skipped,
)
from worker.inputs.fields import FieldReader
from worker.inputs.formats import decoder_for

Values = Sequence[bytes | dict[str, Any] | None]
Keys = Sequence[bytes | None]
Headers = Sequence[Mapping[str, bytes]]


class Parser:
    """Gives one result for each value, and never raises because a record is bad.

    `times` are what the comments' own times default to, in epoch seconds. `keys` and `headers` are
    indexed only for the few records that need them.
    """

    def __init__(self, config: Config) -> None:
        paths = {field: tuple(path.split(".")) for field, path in config.input.fields}
        self._decoder = decoder_for(config.input)
        self._comments = FieldReader(paths)
        self._decisions = FieldReader(paths, labelled=True)
        self.dropped = Counter[str]()
        """How often each optional field could not be read. The caller may clear it."""

    @classmethod
    def flat(cls, config: Config) -> Self:
        """A parser for JSON with Flagline's own field names, whatever the topic holds."""
        return cls(config.model_copy(update={"input": InputConfig()}))

    def comments(
        self,
        values: Values,
        times: Iterable[float],
        keys: Keys | None = None,
        headers: Headers | None = None,
        first_row: int | None = None,
    ) -> list[Comment | Skipped | Rejection]:
        """With `first_row`, a comment without an id gets its row number."""
        return self._comments.comments(self._decode(values), times, first_row)

    def decisions(
        self,
        values: Values,
        times: Iterable[float],
        keys: Keys | None = None,
        headers: Headers | None = None,
    ) -> list[Decision | Forget | Skipped | Rejection]:
        return [
            Decision(
                c.id,
                c.label or 0,
                None if c.deleted else c.text,
                c.author_id,
                c.thread_id,
                c.community,
                c.created_at,
                c.version,
            )
            if isinstance(c, Comment)
            else c
            for c in self._decisions.comments(self._decode(values), times)
        ]

    def _decode(self, values: Values) -> list[Record]:
        records: list[Record] = []
        for value in values:
            try:
                if isinstance(value, bytes):
                    records.append(self._decoder.decode(value, {}))
                else:
                    records.append(Skipped("tombstone") if value is None else value)
            except RejectedError as error:
                records.append(error.rejection)
        return records
