"""The models that come with Flagline."""
