"""The old name of `events`, until its importers have switched."""

from worker.inputs.events import MAX_SECONDS_AHEAD, Comment, RejectedError

__all__ = ["MAX_SECONDS_AHEAD", "Comment", "RejectedError"]
