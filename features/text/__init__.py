"""The compiled kernel, which turns texts into features for training and scoring alike.

Start at `reader`, which feeds batches to `walk`. For each text, `walk` does the following:

1. `tokens` cuts it up, with the help of `source`, `links` and `mending`.
2. A token that is new to the `vocabulary` is normalised with the `alphabet`, looked up in the
   `lexicon` and searched for `disguises`. It gets a *slot* there, so afterwards it costs one
   look-up.
3. `context` adds what depends on the neighbours, and `buckets` maps features to rows of weights.

What this package computes is part of the model format, so a change in it needs a new entry in
`versions`. tests/models/formats fails on any other change.
"""
