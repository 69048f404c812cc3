"""What a token means, wherever it stands.

The first time that a token is seen, its `spelling` is normalised with the `alphabet` and looked up
in the `dictionary`, and any of the `disguises` is undone. The result gets a slot in the
`vocabulary`, so that afterwards the token costs one look-up.
"""
