"""Moved."""

from features.text.lexicon import *  # noqa: F403
