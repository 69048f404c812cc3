"""Data files as operators have them: JSON Lines, a JSON array, CSV or TSV, gzipped or not."""
