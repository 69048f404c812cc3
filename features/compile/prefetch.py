"""Moved."""

from features.compile.simd import *  # noqa: F403
