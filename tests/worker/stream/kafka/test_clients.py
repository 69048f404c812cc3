from contextlib import closing

from tests.fixtures.kafka import kafka_section
from worker.config.kafka import KafkaConfig
from worker.stream.kafka.clients import open_consumer, partitions_of
from worker.stream.kafka.fetching import poll_batches


def test_a_quiet_topic_is_asked_seldom(broker, monkeypatch):
    """noida-db answers an empty fetch at once, and the library alone asks 500 times a second."""
    config = KafkaConfig(**kafka_section(broker))
    with closing(open_consumer(config)) as consumer:
        consumer.assign(partitions_of(consumer, [config.comments_topic]))
        consumer.seek_to_end()
        poll_batches(consumer, 1000)
        answers = []
        monkeypatch.setattr(consumer._manager, "_note_answer", answers.append)
        assert poll_batches(consumer, 1000) == {}
    assert len(answers) < 15
