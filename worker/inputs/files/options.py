"""What a user can say about a data file, and what can go wrong with one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from features.errors import FlaglineError
from worker.inputs.times import DateOrder

ENCODING_HINT = "if the file has another encoding, name it with --encoding (cp1252, utf-16, ...)"


@dataclass(frozen=True)
class FileOptions:
    text_column: str | None = None
    label_column: str | None = None
    encoding: str | None = None
    date_order: DateOrder | None = None
    fields: Mapping[str, str] = field(default_factory=dict)
    """Dotted paths from the config. They apply to a file that has them."""


class DataError(FlaglineError):
    """A file cannot be read, or not beyond some point."""


class BadRow(NamedTuple):
    file: str
    line: int
    detail: str

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}: {self.detail}"
