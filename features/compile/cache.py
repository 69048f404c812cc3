"""Moved."""

from features.compile.internals import *  # noqa: F403
