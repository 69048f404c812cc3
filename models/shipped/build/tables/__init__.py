"""Where the alphabet and the lexicon come from.

Only the build of the default model runs this; it needs the `rebuild` extra. Every other model
takes its tables from the default one.
"""
