"""A file or standard input as blocks of text, and as lines of bounded length."""

import codecs
import gzip
import io
import os
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from features.errors import FlaglineError
from worker.inputs.events import MAX_RECORD_BYTES

BLOCK_BYTES = 2**18
_GZIP = b"\x1f\x8b"
ENCODING_HINT = "if the file has another encoding, name it with --encoding (cp1252, utf-16, ...)"


class DataError(FlaglineError):
    """A file cannot be read, or not beyond some point."""


class Source:
    """Line ends become `\\n`. Undecodable bytes become surrogates, for their rows to report."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self._is_stdin = str(path) == "-"
        self.name = "standard input" if self._is_stdin else str(path)
        self._encoding = encoding or "utf-8"
        if self._is_stdin and sys.stdin is None:
            raise DataError("standard input is closed")
        try:
            "".encode(self._encoding)
            self._file: Any = sys.stdin.buffer if self._is_stdin else path.open("rb")
        except LookupError:
            raise DataError(f"unknown encoding {encoding}; try cp1252 or utf-16") from None
        except OSError as error:
            raise DataError(f"cannot read {path}: {error.strerror}") from None
        self.size: int | None = None
        """Bytes on disk; `None` for a pipe."""
        with suppress(OSError):
            status = os.fstat(self._file.fileno())
            self.size = status.st_size if stat.S_ISREG(status.st_mode) else None

    def close(self) -> None:
        if not self._is_stdin:
            self._file.close()

    def share_read(self) -> float | None:
        return self._file.tell() / self.size if self.size else None

    def blocks(self) -> Iterator[str]:
        """A pipe's text is passed on as it arrives."""
        decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder(self._encoding)("surrogateescape"), translate=True
        )
        try:
            gzipped = self._file.peek(2).startswith(_GZIP)
            stream = gzip.GzipFile(fileobj=self._file) if gzipped else self._file
            read = stream.read if self.size else stream.read1
            while data := read(BLOCK_BYTES):
                yield decoder.decode(data)
            yield decoder.decode(b"", final=True)
        except UnicodeError:
            raise DataError(f"{self.name} is not {self._encoding}; check --encoding") from None
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise DataError(f"{self.name} is a damaged or incomplete gzip file") from None
        except OSError as error:
            raise DataError(f"cannot read {self.name}: {error.strerror}") from None


def whole_lines(blocks: Iterable[str]) -> Iterator[str]:
    """Blocks cut again at line ends, less the last `\\n`.

    A line past the record limit is cut short, but left long enough to be refused.
    """
    partial = ""
    for block in blocks:
        lines, newline, rest = block.rpartition("\n")
        if newline:
            yield partial + lines
            partial = rest
        elif len(partial) <= MAX_RECORD_BYTES:
            partial += rest
    if partial:
        yield partial
