"""The compiled kernel: one walk over a batch's characters, for training and scoring alike.

A `source` text is cut into tokens (`runs`, `tokens`, `links`, `mending`). The first time that a
token is seen, its spelling is normalised and any disguise is undone (`spelling`, `disguises`), and
the result gets a slot in the `vocabulary`; afterwards it costs one look-up. Tokens are then read in
their `language` and `context`. `buckets` says which weights a word or a context touches, and `walk`
runs it all.

What this package computes is part of the model format: see docs/architecture.md.
"""
