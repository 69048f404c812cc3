"""Talking to a person: progress, notes on stderr, and users' text made safe to print."""

import errno
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

from features.errors import FlaglineError

if TYPE_CHECKING:
    from rich.console import Console

_KILLED_BY_SIGPIPE = 141

# Control characters, line separators, direction overrides and lone surrogates.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text on one line, with nothing that a terminal would obey.

    Each character stays one character, so spans still apply.
    """
    return _UNSAFE.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)


def console(*, stderr: bool = False) -> "Console":
    """A Rich console that prints strings as they are. Style them with `rich.text.Text`."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def note(message: str) -> None:
    """Tell the user something that is not a result."""
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def write_results(data: bytes) -> None:
    """Write to stdout at once. If its reader has left, as `head` does, stop without a word."""
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except OSError as error:
        _give_up_writing(error)


@contextmanager
def explaining_a_full_disk() -> Iterator[None]:
    """For results that are printed as text."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        _give_up_writing(error)


def _give_up_writing(error: OSError) -> NoReturn:
    # Python would fail again, and say so, when it flushes at exit.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if isinstance(error, BrokenPipeError):
        sys.exit(_KILLED_BY_SIGPIPE)
    raise FlaglineError(f"cannot write the results: {error.strerror}") from None


@contextmanager
def progress(title: str, *, show: bool = True) -> Iterator[Callable[[str, float | None], None]]:
    """A bar on stderr if that is a terminal. Call what it gives with a stage and the share done."""
    if not (show and sys.stderr.isatty()):
        yield lambda _stage, _done: None
        return

    from rich import progress as bars

    with bars.Progress(
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        console=console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(printable(title), total=None)

        def update(stage: str, done: float | None) -> None:
            total = None if done is None else 1
            bar.update(task, description=printable(stage), completed=done, total=total)

        yield update
