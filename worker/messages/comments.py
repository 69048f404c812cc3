"""What comes in: comments, from records laid out as the config says."""

from models.data.comment import (
    MAX_ID_CHARS,
    MAX_RECORD_BYTES,
    MAX_TEXT_CHARS,
    MAX_VERSION,
    REASONS,
    Comment,
    Rejection,
)
from models.data.records import RecordParser
from worker.config.input import InputConfig

__all__ = [
    "MAX_ID_CHARS",
    "MAX_RECORD_BYTES",
    "MAX_TEXT_CHARS",
    "MAX_VERSION",
    "REASONS",
    "Comment",
    "Parser",
    "Rejection",
]


class Parser(RecordParser):
    """Parses the comments topic or, with `labelled`, the decisions topic."""

    def __init__(self, config: InputConfig, *, labelled: bool = False) -> None:
        paths = {field: tuple(path.split(".")) for field, path in config.fields}
        super().__init__(paths, labelled=labelled)
