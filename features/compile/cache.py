"""Where compiled code is kept.

Numba's own cache does not notice a change in a function called from another file, ignores a warm
cache in a folder that is read-only, and raises if an earlier release has left its files there.
"""

import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching
from numba.core.registry import cpu_target


@cache
def _sources(folder: Path, pattern: str) -> bytes:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(folder.glob(pattern))))).digest()


def _shared_sources() -> bytes:
    """Of the code that any entry point may call."""
    here = Path(__file__).parent
    return _sources(here, "*.py") + _sources(here.with_name("text"), "**/*.py")


@cache
def say_compiling() -> None:
    logging.getLogger("flagline").warning(
        "Compiling Flagline's kernel for this machine. This takes some seconds, once."
    )


class _Files(caching.IndexDataCacheFile):  # type: ignore[misc]
    """What cannot be unpickled is missing. It is damaged, or names a class that has moved."""

    def _load_index(self) -> Any:
        with suppress(Exception):
            return super()._load_index()
        return {}

    def _load_data(self, name: str) -> Any:
        with suppress(Exception):
            return super()._load_data(name)
        return None

    def is_warm(self) -> bool:
        """Whether they hold code of these sources, for this processor."""
        machine = cpu_target.target_context.codegen().magic_tuple()
        return any(its_machine == machine for _, its_machine, _ in self._load_index())


class _Locator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """NUMBA_CACHE_DIR, else the package's folder if warm or writable, else the user's cache."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        super().__init__(function, file)
        source = Path(file)
        self._stamp = _shared_sources() + _sources(source.parent, "*.py")
        indexes = source.parent.glob(f"__pycache__/{source.stem}.{function.__name__}-*.nbi")
        warm = (_Files(str(index.parent), index.stem, self._stamp).is_warm() for index in indexes)
        if numba.config.CACHE_DIR:
            self._cache_path = caching.UserProvidedCacheLocator(function, file).get_cache_path()
        elif not (os.access(source.parent, os.W_OK) or any(warm)):
            self._cache_path = caching.UserWideCacheLocator(function, file).get_cache_path()

    def get_source_stamp(self) -> bytes:
        return self._stamp

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "_Locator":
        return cls(function, file)


class _Storage(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Storage

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _Files

    def load_overload(self, signature: object, context: object) -> object:
        # The public method first imports all that only compiling needs, some 40 MB.
        if found := self._load_overload(signature, context):
            return found
        say_compiling()
        return None

    def save_overload(self, signature: object, result: object) -> None:
        with suppress(OSError):  # with nowhere to write, the next start compiles again
            super().save_overload(signature, result)

    def is_fillable(self) -> bool:
        """Whether it is cold, and can be written."""
        with suppress(OSError):
            if not self._cache_file.is_warm():
                self._impl.locator.ensure_cache_path()
                return True
        return False
