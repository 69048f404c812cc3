"""Moved."""

from features.text.alphabet import *  # noqa: F403
