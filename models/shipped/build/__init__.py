"""The shipped model, and how it is built: `python -m models.shipped.build build DATA`."""
