"""What comes in: comments, from records laid out as the config says."""

from worker.config.input import InputConfig
from worker.inputs.events import (
    MAX_ID_CHARS,
    MAX_RECORD_BYTES,
    MAX_TEXT_CHARS,
    MAX_VERSION,
    REASONS,
    Comment,
    Rejection,
)
from worker.inputs.fields import FieldReader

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


class Parser(FieldReader):
    """Parses the comments topic or, with `labelled`, the decisions topic."""

    def __init__(self, config: InputConfig, *, labelled: bool = False) -> None:
        paths = {field: tuple(path.split(".")) for field, path in config.fields}
        super().__init__(paths, labelled=labelled)

    parse_batch = FieldReader.comments
    parse = FieldReader.convert
