"""Word lists as people keep them: a word a line, with commas, in JSON or in a spreadsheet."""

import re
from pathlib import Path

from features.errors import FlaglineError
from models.papers.presets.text import read_text

_SEPARATOR = re.compile(r"[,;\t]")
_COMMENT = re.compile(r"(^\s*#|\s#\s|^sep=.$).*")
_HEADING = re.compile(r"(bad[ _-]?)?(word|term)s?", re.IGNORECASE)
_WRAPPING = " \xa0\"'“”‘’[]"


def read_word_list(path: Path) -> tuple[str, ...]:
    """The distinct entries, in order. Raises `FlaglineError` if none is a single word."""
    lines = (_COMMENT.sub("", line) for line in read_text(path, "the word list").splitlines())
    rows = [[cell.strip(_WRAPPING) for cell in _SEPARATOR.split(line)] for line in lines]
    rows = [row for row in rows if any(row)]
    entries = [entry for entry in _entries(rows) if any(map(str.isalpha, entry))]
    if all(" " in entry for entry in entries):
        raise FlaglineError(f"the word list {path} has no words. Put one word on each line.")
    return tuple(dict.fromkeys(entries))


def _entries(rows: list[list[str]]) -> list[str]:
    """The column under a heading such as "word" if there is one near the top, else every cell."""
    for number, row in enumerate(rows[:3]):
        for column, cell in enumerate(row):
            if _HEADING.fullmatch(cell):
                return [below[column] for below in rows[number + 1 :] if column < len(below)]
    return [cell for row in rows for cell in row]
