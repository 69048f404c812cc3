"""A file or standard input as blocks of text, and as lines of bounded length."""

import codecs
import gzip
import io
import os
import stat
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from features.errors import FlaglineError
from worker.inputs.events import MAX_RECORD_BYTES, Record

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BLOCK_BYTES = 2**18
MAX_IN_MEMORY_BYTES = 2**30
_LONG_WINDOW = {zstd.DecompressionParameter.window_log_max: 31}  # as Reddit's dumps need
_COMPRESSED: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\x28\xb5\x2f\xfd": partial(zstd.open, options=_LONG_WINDOW),
}
ENCODING_HINT = "if the file has another encoding, name it with --encoding (cp1252, utf-16, ...)"

Part = tuple[list[int], Sequence[Record]]
"""Some records, after the numbers of the lines or rows that they start on."""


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

    @cached_property
    def stream(self) -> Any:
        """The bytes, decompressed. Read them inside `reading`."""
        start = self._file.peek(8)
        for magic, open_compressed in _COMPRESSED.items():
            if start.startswith(magic):
                return open_compressed(self._file)
        return self._file

    def start(self) -> bytes:
        """The first few bytes, which stay unread."""
        with self.reading():
            return bytes(self.stream.peek(512)[:512])

    def seekable(self) -> Any:
        """For formats that have their index at the end. A pipe or a .gz is read into memory."""
        if self.size and self.stream is self._file:
            return self._file
        with self.reading():
            data = self.stream.read(MAX_IN_MEMORY_BYTES + 1)
        if len(data) > MAX_IN_MEMORY_BYTES:
            raise DataError(f"{self.name} is over 1 GiB; save it as an uncompressed file first")
        return io.BytesIO(data)

    def blocks(self) -> Iterator[str]:
        """A pipe's text is passed on as it arrives."""
        decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder(self._encoding)("surrogateescape"), translate=True
        )
        with self.reading():
            read = self.stream.read if self.size else self.stream.read1
            while data := read(BLOCK_BYTES):
                yield decoder.decode(data)
            yield decoder.decode(b"", final=True)

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise DataError(f"{self.name} is not {self._encoding}; check --encoding") from None
        except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
            if cause := getattr(error, "strerror", None):
                raise DataError(f"cannot read {self.name}: {cause}") from None
            kind = "gzip" if isinstance(self.stream, gzip.GzipFile) else "zstd"
            raise DataError(f"{self.name} is a damaged or incomplete {kind} file") from None


def whole_lines(blocks: Iterable[str]) -> Iterator[str]:
    """Blocks cut again at line ends, less the last `\\n`.

    A line past the record limit is cut short, but left long enough to be refused.
    """
    begun = ""
    for block in blocks:
        lines, newline, rest = block.rpartition("\n")
        if newline:
            yield begun + lines
            begun = rest
        elif len(begun) <= MAX_RECORD_BYTES:
            begun += rest
    if begun:
        yield begun
