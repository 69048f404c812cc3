"""Records and data files to comments and labelled examples."""

from worker.inputs.files.labelled import merge_repeats, read_examples
from worker.inputs.files.options import BadRow, DataError, FileOptions
from worker.inputs.files.reader import read_comments
from worker.inputs.times import parse_time

__all__ = [
    "BadRow",
    "DataError",
    "FileOptions",
    "merge_repeats",
    "parse_time",
    "read_comments",
    "read_examples",
]
