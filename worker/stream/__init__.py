"""The worker itself: from the comments topic to the flags topic, at least once. See `loop`."""
