"""A file to verdicts, in order, on one core or many."""

from worker.offline.score.scoring import score_file

__all__ = ["score_file"]
