"""The compiled kernel: one `walk` over a batch's characters, for training and scoring alike.

`cutting` finds a text's tokens, and `words` says what each means. They are then read in their
`language` and `context`. `buckets` says which rows of weights, or `lanes`, a word or a context
touches. `jit` is how it all is compiled.

What this package computes is part of the model format: see docs/architecture.md.
"""
