"""Where compiled code is kept, tried on a kernel small enough to compile many times."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PART = "from features.compile import compiled\n@compiled\ndef part(x): return x + {}\n"
WHOLE = """
from features.compile import entry_point
from part import part
@entry_point
def whole(x): return part(x)
"""
# File permissions do not bind root, who runs the tests in CI, so the folder is made to refuse.
READ_ONLY = """
import os, tempfile
def refuse(folder): return str(folder).startswith(os.getcwd())
def temporary(dir, make=tempfile.TemporaryFile):
    if refuse(dir): raise PermissionError
    return make(dir=dir)
os.access, tempfile.TemporaryFile = lambda folder, mode: not refuse(folder), temporary
"""


@pytest.fixture
def start(tmp_path):
    """Runs the kernel in a new process. Gives its result, and whether it had to compile."""
    package = tmp_path / "package"
    package.mkdir()
    (package / "whole.py").write_text(WHOLE)

    def run(*, step=1, read_only=False, cache="cache"):
        (package / "part.py").write_text(PART.format(step))
        env = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA_")}
        env |= {"PYTHONPATH": str(ROOT), "XDG_CACHE_HOME": str(tmp_path / cache)}
        code = READ_ONLY * read_only + "from whole import whole; print(whole(1))"
        done = subprocess.run(
            [sys.executable, "-B", "-c", code],
            cwd=package,
            env=env,
            capture_output=True,
            check=True,
        )
        return int(done.stdout), b"Compiling" in done.stderr

    return run


def test_a_warm_install_stays_warm_when_read_only_and_notices_changes(start):
    assert start() == (2, True)
    assert start(read_only=True) == (2, False)
    assert start(step=5, read_only=True) == (6, True)
    assert start(step=5, read_only=True) == (6, False)


def test_a_cold_read_only_install_uses_the_users_cache_or_none(start):
    assert start(read_only=True, cache="package/whole.py/nowhere") == (2, True)
    assert start(read_only=True) == (2, True)
    assert start(read_only=True) == (2, False)


@pytest.mark.parametrize(
    ("kind", "pickled"),
    [("nbi", b"cmoved.away\nAlphabet\n."), ("nbc", b"")],
    ids=["an earlier release's index", "truncated code"],
)
def test_a_cache_that_cannot_be_read_is_made_again(start, tmp_path, kind, pickled):
    start()
    [path] = tmp_path.glob(f"package/__pycache__/*.{kind}")
    path.write_bytes(pickled)
    assert start() == (2, True)
    assert start() == (2, False)
