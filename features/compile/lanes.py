"""Moved."""

from features.compile import simd

LANES, Table, load, store = simd.WIDTH, simd.Matrix, simd.load, simd.store
lane, larger, smaller = simd.element, simd.maximum, simd.minimum
root, spread = simd.sqrt, simd.broadcast
