"""The compiled kernel, which turns texts into features for training and scoring alike.

Start at `reader`, which feeds batches to `walk`. For each text, `walk` does the following:

1. `cutting` finds its `tokens`, with the help of `links` and `mending`.
2. `new_words` normalises a token that is new to the `vocabulary`, with the `alphabet` and the rules
   for other `scripts`, looks it up in the `lexicon` and searches it for `disguises`. It gets a
   *slot* in the vocabulary, so afterwards it costs one look-up.
3. `context` adds what depends on the neighbours, and `buckets` maps features to rows of weights.

What this package computes is part of the model format, so a change in it needs a new entry in
`versions`. tests/models/formats fails on any other change.
"""
