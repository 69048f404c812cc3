"""From a file and the environment to a validated `Config`."""

import os
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from worker.config.base import ConfigError
from worker.config.root import Config
from worker.config.settings import (
    Setting,
    Watch,
    environment_settings,
    file_settings,
    nest,
    table_name,
)


def load_config(path: Path | None, watch: Watch = lambda _: None) -> Config:
    """The defaults, overridden by the file if there is one, then by `FLAGLINE_` variables.

    Raises `ConfigError`, which names each bad key and the file or variable that set it.
    """
    settings = file_settings(path, watch) if path else []
    communities = [s.keys[1] for s in settings if s.keys[0] == "communities" and s.keys[1:]]
    settings += environment_settings(os.environ, communities, watch)
    try:
        return Config.model_validate(nest(settings))
    except ValidationError as error:
        problems = dict.fromkeys(_describe(problem, settings) for problem in error.errors())
        raise ConfigError("\n".join(problems)) from None


def _describe(problem: ErrorDetails, settings: Sequence[Setting]) -> str:
    place = problem["loc"]
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if problem["type"] in ("model_type", "dict_type"):
        example = ", such as { review = 0.6, hide = 0.97 }" if "thresholds" in place[:-1] else ""
        message = f"must be a table{example}"
    if not place:
        return message
    for keys, value, source in reversed(settings):
        shared = min(len(keys), len(place))
        if keys[:shared] == place[:shared]:
            number, *inner = place[shared:] or [None]
            if keys[-1] == "rules" and isinstance(number, int):
                name = table_name(value[number], number)
                path = ".".join([*keys, name, *(key for key in inner if isinstance(key, str))])
                return f"{source}: {path}: {message}"
            return f"{source}: {'.'.join(keys[:shared])}: {message}"
    return f"{'.'.join(map(str, place))}: {message}"
