"""The shipped model, and how it is built: `python -m models.default build DATA`."""
