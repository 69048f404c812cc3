"""A small file that a person wrote, as text."""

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
