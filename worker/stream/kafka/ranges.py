"""A former name, until `replay` imports it from `clients`."""

from worker.stream.kafka.clients import explaining_errors

__all__ = ["explaining_errors"]
