"""The files that a command writes. A fault shows before the work if it can, and has its cause."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from features.errors import FlaglineError


def check_output(path: Path, inputs: Iterable[Path | str | None]) -> None:
    """Raises `FlaglineError` if `path` cannot be written, or is one of the files being read."""
    files = [Path(name) for name in inputs if name]
    with _explaining_errors(path):
        if path.is_dir():
            raise FlaglineError(f"cannot write {path}: it is a folder. Name a file in it.")
        if path.exists() and any(file.exists() and file.samefile(path) for file in files):
            raise FlaglineError(f"cannot write {path}: it is also an input. Choose another name.")
        if path.is_file() or not path.exists():
            tempfile.TemporaryFile(dir=path.resolve().parent).close()


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    """An existing file is replaced only once the new one is whole, and keeps its permissions."""
    with _explaining_errors(path):
        if path.exists() and not path.is_file():  # such as a pipe or /dev/stdout
            with path.open("wb") as stream:
                yield stream
            return
        target = path.resolve()
        with tempfile.TemporaryDirectory(prefix=".flagline-", dir=target.parent) as folder:
            partial = Path(folder, target.name)
            with partial.open("wb") as file:
                yield file
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)


def write_page(path: Path, template: str, **values: Any) -> None:
    """Fill a Jinja template of HTML. Every value is escaped unless the template says otherwise."""
    import jinja2

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    page = environment.from_string(template).render(values)
    with writing(path) as file:
        file.write(page.encode(errors="replace"))


@contextmanager
def _explaining_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FlaglineError(f"cannot write {path}: {error.strerror}") from None
