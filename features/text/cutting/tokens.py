"""Moved."""

from features.text.tokens import *  # noqa: F403
