"""Where the worker begins, and where it resumes."""

import json
import time
from contextlib import closing
from datetime import UTC, datetime

from kafka import OffsetAndMetadata, TopicPartition

from tests.fixtures.workers import RUDE, comment


def logged(log, event):
    entries = map(json.loads, log.splitlines())
    return [entry for entry in entries if entry["event"] == event]


def test_latest_skips_the_backlog_once_and_nothing_after(deploy, drain):
    site = deploy(partitions=3, start_from="latest")
    site.send(*[comment(f"old{n}", RUDE) for n in range(6)])
    drain(site)
    site.send(*[comment(n, RUDE) for n in range(6)])  # while no worker runs
    drain(site)
    assert sorted(site.flagged_ids()) == list("012345")


def test_a_partition_added_later_is_read_from_its_beginning(deploy, drain):
    site = deploy(start_from="latest")
    drain(site)
    with closing(site.broker.admin()) as admin:
        admin.create_partitions({site.kafka.comments_topic: 2})
    site.send(comment("a", RUDE), comment("b", RUDE))
    drain(site)
    assert sorted(site.flagged_ids()) == ["a", "b"]


def test_a_new_group_can_start_at_a_time(deploy, drain):
    start = int(time.time()) - 3600
    site = deploy(partitions=2, start_from=datetime.fromtimestamp(start, UTC).isoformat())
    with closing(site.broker.producer()) as producer:
        for name, partition, seconds in [("a", 0, -9), ("b", 0, 0), ("c", 0, 9), ("d", 1, -9)]:
            where = {"partition": partition, "timestamp_ms": 1000 * (start + seconds)}
            producer.send(site.kafka.comments_topic, comment(name, RUDE), **where)
    drain(site)
    assert (sorted(site.flagged_ids()), site.lag()) == (["b", "c"], 0)


def test_an_expired_offset_resumes_at_the_earliest_and_reports_the_gap(deploy, drain):
    site = deploy(start_from="latest")
    drain(site)
    site.send(*[comment(n, RUDE) for n in range(10)])
    with closing(site.broker.admin()) as admin:
        admin.delete_records({TopicPartition(site.kafka.comments_topic, 0): 7})
    worker = site.start_worker()
    worker.wait_for_records(3)

    assert site.flagged_ids() == ["7", "8", "9"]
    [entry] = worker.events("records expired before they were read")
    assert (entry["level"], entry["expired"], entry["resuming_at"]) == ("error", 7, 7)
    assert worker.metric("flagline_expired_records_total") == 7
    assert worker.metric("flagline_offset_resets_total") == 1


def test_a_topic_made_anew_is_read_from_its_beginning(deploy, drain):
    site = deploy()
    with closing(site.broker.consumer(group_id=site.kafka.group_id)) as consumer:
        consumer.commit({TopicPartition(site.kafka.comments_topic, 0): OffsetAndMetadata(500)})
    site.send(comment("a", RUDE))
    assert logged(drain(site), "the topic has become shorter")
    assert (site.flagged_ids(), site.lag()) == (["a"], 0)
