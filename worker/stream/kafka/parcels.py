"""A former name, until `replay` imports it from `fetching`."""

from worker.stream.kafka.fetching import MAX_BATCH_BYTES as MAX_PARCEL_BYTES

__all__ = ["MAX_PARCEL_BYTES"]
