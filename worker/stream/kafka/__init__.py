"""kafka-python as we use it: safe defaults, errors that name their cause, records in columns."""
