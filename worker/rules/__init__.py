"""Scores to actions, and the reason for each."""

from worker.rules.policy import Policy, Scored
from worker.rules.thresholds import resolve_thresholds

__all__ = ["Policy", "Scored", "resolve_thresholds"]
