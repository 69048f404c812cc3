"""Logs on stderr: JSON lines, or text on a terminal. They hold no comment text and no secret."""

import logging
import re
import sys
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

from worker.config.root import LogConfig

_SECRET_KEY = re.compile(r"password|secret|token|api_?key", re.IGNORECASE)
_SECRET_IN_URL = re.compile(r"(?<=://)[^\s/]*(?=@)|(?:(?<=[?&]key=)|(?<=password=))[^\s&]+")
_REDACTED = "***"


def configure_logging(config: LogConfig) -> None:
    """Send our logs and the libraries' warnings to stderr, in one format.

    Libraries stay at warning whatever the level: below it, kafka-python logs whole records.
    """
    level = logging.getLevelNamesMapping()[config.level.upper()]
    steps: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        # Plain tracebacks: the pretty ones show local variables, which hold comments.
        structlog.processors.format_exc_info,
        _redact,
    ]
    renderer = _renderer(config)
    structlog.configure(
        processors=[*steps, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setLevel(max(level, logging.WARNING))
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[structlog.stdlib.add_logger_name, *steps],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, renderer],
        )
    )
    logging.basicConfig(handlers=[handler], level=handler.level, force=True)
    logging.captureWarnings(True)


def _renderer(config: LogConfig) -> Processor:
    on_terminal = sys.stderr.isatty()
    if config.format == "json" or (config.format == "auto" and not on_terminal):
        return structlog.processors.JSONRenderer()
    return structlog.dev.ConsoleRenderer(
        colors=on_terminal,
        repr_native_str=True,  # escapes control characters in ids
        exception_formatter=structlog.dev.plain_traceback,
    )


def _redact(_logger: Any, _method: str, event: EventDict) -> EventDict:
    """A last line of defence, for secrets that libraries put in their messages."""
    for key, value in event.items():
        if _SECRET_KEY.search(key):
            event[key] = _REDACTED
        elif isinstance(value, str | Exception):
            event[key] = _SECRET_IN_URL.sub(_REDACTED, str(value))
    return event
