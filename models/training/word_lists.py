"""Small files that people write, and word lists as they keep them: in lines, JSON or a sheet."""

import re
from pathlib import Path

from features.errors import FlaglineError

LARGEST = 1 << 20
"""Bytes."""


def read_text(path: Path, what: str) -> str:
    """`what` names the file's job in messages. Raises `FlaglineError`."""
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST + 1)
        if len(data) > LARGEST:
            raise FlaglineError(f"{what} {path} is larger than {LARGEST >> 20} MiB")
        text = data.decode("utf-8-sig")
        if "\0" not in text:  # UTF-16 with no byte order mark decodes, but to NULs
            return text
    except OSError as error:
        raise FlaglineError(f"cannot read {what} {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        pass
    raise FlaglineError(f"{what} {path} is not UTF-8 text. Save it as UTF-8.")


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
