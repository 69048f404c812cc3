"""The old name of `worker.inputs.events`, until its importers have switched."""

from worker.inputs.events import MAX_RECORD_BYTES, MAX_TEXT_CHARS, Comment

__all__ = ["MAX_RECORD_BYTES", "MAX_TEXT_CHARS", "Comment"]
