"""Records and data files to events: comments, decisions and labelled examples."""

from worker.inputs.events import (
    Comment,
    Decision,
    Forget,
    RegistryUnavailableError,
    Rejection,
    Skipped,
)
from worker.inputs.files.chunks import BadRow
from worker.inputs.files.columns import FileOptions
from worker.inputs.files.examples import merge_repeats, read_examples
from worker.inputs.files.reader import read_comments
from worker.inputs.files.source import DataError
from worker.inputs.parser import Parser
from worker.inputs.times import parse_time

__all__ = [
    "BadRow",
    "Comment",
    "DataError",
    "Decision",
    "FileOptions",
    "Forget",
    "Parser",
    "RegistryUnavailableError",
    "Rejection",
    "Skipped",
    "merge_repeats",
    "parse_time",
    "read_comments",
    "read_examples",
]
