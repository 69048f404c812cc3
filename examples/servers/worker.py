"""The real worker as a child process, with a config of its own."""

import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from examples.servers.process import Process

CHECKOUT = Path(__file__).parents[2]


def environment() -> dict[str, str]:
    """For a child that runs this checkout."""
    # The user's own FLAGLINE_ variables would override the config, and aim at real servers.
    env = {key: value for key, value in os.environ.items() if not key.startswith("FLAGLINE_")}
    return env | {"PYTHONPATH": str(CHECKOUT)}


def write_config(path: Path, config: Mapping[str, Any]) -> Path:
    """Write nested tables as TOML, atomically, since a worker may be watching the file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    draft.write_text("".join(_toml_lines(config, "")))
    return draft.replace(path)


def _toml_lines(table: Mapping[str, Any], prefix: str) -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _toml_lines(value, f"{prefix}{json.dumps(key)}.")
        elif value is not None:
            yield f"{prefix}{json.dumps(key)} = {_toml_value(value)}\n"


def _toml_value(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{json.dumps(key)} = {_toml_value(inner)}" for key, inner in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml_value, value))}]"
    return json.dumps(value)


class WorkerProcess(Process):
    """`flagline run`. `program` is what follows `python`, for a test that wraps the worker."""

    def __init__(
        self, config: Path, folder: Path, *options: str, program: Sequence[str] = ("-m", "worker")
    ) -> None:
        command = [sys.executable, *program, "run", "--config", str(config), *options]
        super().__init__(command, folder, environment())

    def events(self, name: str) -> list[dict[str, Any]]:
        """The log's entries so far whose event is `name`."""
        entries = []
        for line in self.output().splitlines():
            with suppress(ValueError):
                entries.append(json.loads(line))
        return [entry for entry in entries if isinstance(entry, dict) and entry["event"] == name]
