"""The one kind of error that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class FlaglineError(Exception):
    """A problem that the user can mend. The message names the cause, the place and the fix.

    The command line prints it without a traceback. It never holds comment text or a secret.
    """


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Wrap the import of an optional library, so that the user learns what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise FlaglineError(
            f"{purpose} needs Flagline's '{extra}' extra. In Flagline's folder, run: "
            f'pip install ".[{extra}]"'
        ) from error
