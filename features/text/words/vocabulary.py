"""Moved."""

from features.text.vocabulary import *  # noqa: F403
