"""How the shipped models are built. It is not part of the installed package.

`encoder` fine-tunes a transformer on the `corpora`. `teaching` has it label the same rows for the
`linear` model, and `assembly` makes the two model files from both.
"""
