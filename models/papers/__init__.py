"""The published methods: word filters, whole-document models, and studies that compare them.

The shipped models use none of this. `recipe` has the options, and `presets` reads them from TOML.
"""
