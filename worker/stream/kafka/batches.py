"""Former names, until `replay` imports them from `fetching`."""

from worker.stream.kafka.fetching import RecordBatch as Batch
from worker.stream.kafka.fetching import Records, poll_batches, size_of

__all__ = ["Batch", "Records", "poll_batches", "size_of"]
