"""A worker's place in its group, and in its partitions, on Apache Kafka."""

import time
from contextlib import closing
from pathlib import Path

import pytest
from kafka import OffsetAndMetadata, TopicPartition

from examples.servers.apache_kafka import apache_kafka
from examples.servers.process import wait_for
from tests.faults import saboteur
from tests.fixtures.kafka import require_java
from tests.fixtures.workers import RUDE, comment
from worker.stream import consumer as consuming
from worker.stream.consumer import GroupConsumer
from worker.stream.kafka.producing import Producer

BRISK = {"heartbeat_interval_ms": 200, "metadata_max_age_ms": 500}


def values_of(batch):
    return [value for records in batch.records.values() for value in records.values]


def test_a_join_for_added_partitions_completes_whenever_the_polls_end(
    real_broker, deploy, monkeypatch
):
    site = deploy(real_broker, consumer=BRISK)
    with closing(GroupConsumer(site.kafka)) as consumer, closing(real_broker.admin()) as admin:
        site.send(b"first")
        consumer.commit(wait_for(consumer.take, "the first record"))
        monkeypatch.setattr(consuming, "_POLL_MS", 1)
        for count in range(2, 6):
            admin.create_partitions({site.kafka.comments_topic: count})
            while len(consumer.partitions) <= count or not consumer.joined:
                assert (consumer.take(), consumer.trouble()) == (None, None)
        site.send(*[b"later"] * 5)
        taken = []
        while len(taken) < 5:
            consumer.commit(batch := wait_for(consumer.take, "the later records"))
            taken += values_of(batch)
    assert (taken, site.lag()) == ([b"later"] * 5, 0)


def test_a_static_member_that_another_has_replaced_exits(real_broker, deploy, cli):
    site = deploy(real_broker, consumer=BRISK | {"group_instance_id": "one"})
    first = site.start_worker()
    first.wait_for_status("ok")
    assert cli("check", "--config", site.path).code == 0
    assert cli("redrive", "--config", site.path).code == 0
    with closing(GroupConsumer(site.kafka)) as second:
        wait_for(lambda: second.take() or second.joined, "the second to join")
        assert first.child.wait(60) == 2
    assert "its own group_instance_id" in first.output()


def test_a_cooperative_group_moves_only_what_it_must(real_broker, deploy):
    settings = BRISK | {"partition_assignment_strategy": "cooperative-sticky"}
    site = deploy(real_broker, partitions=3, consumer=settings)
    first = site.start_worker()
    site.send(*[comment(n, RUDE) for n in range(30)])
    first.wait_for_records(30)
    second = site.start_worker()
    for worker in (second, first):
        worker.wait_until(lambda w=worker: w.metric("flagline_assigned_partitions") == 3, "a share")
    site.send(*[comment(n, RUDE) for n in range(30, 60)])
    second.wait_until(lambda: site.lag() == 0, "both to catch up")
    assert second.stop() == 0
    site.send(*[comment(n, RUDE) for n in range(60, 90)])
    first.wait_until(lambda: site.lag() == 0, "the first to take over")
    assert sorted(map(int, site.flagged_ids())) == list(range(90))
    with closing(real_broker.admin()) as admin:
        [group] = admin.describe_groups([site.kafka.group_id]).values()
    assert group["protocol_data"] == "cooperative-sticky"


def test_a_slow_model_stays_in_its_group_and_stops_after_a_short_batch(real_broker, deploy):
    """The one fetch of this backlog would take a minute to score."""
    site = deploy(real_broker, publish="all", consumer=BRISK | {"max_poll_interval_ms": 5000})
    site.send(*[comment(n) for n in range(3000)])
    worker = site.start_worker(**saboteur.program("slow_model"))
    worker.wait_for_records(400)
    assert worker.metric("flagline_commit_failures_total") == 0
    assert worker.metric("flagline_lag_records") > 2000
    assert worker.stop() == 0
    assert site.flagged_ids() == list(map(str, range(3000 - site.lag())))
    assert site.lag() > 2000


def test_a_commit_past_the_end_resumes_where_the_logs_differ(real_broker, deploy, drain):
    site = deploy(real_broker)
    partition = TopicPartition(site.kafka.comments_topic, 0)
    site.send(*[comment(n, RUDE) for n in range(10)])
    drain(site)
    with closing(real_broker.consumer(group_id=site.kafka.group_id)) as consumer:
        assert consumer.committed(partition, metadata=True) == OffsetAndMetadata(10, "", 0)
        consumer.commit({partition: OffsetAndMetadata(15, "", 0)})  # as if five had been lost
    assert "the topic has become shorter" in drain(site)
    site.send(comment(10, RUDE))
    drain(site)
    assert site.flagged_ids() == list(map(str, range(11)))


@pytest.mark.parametrize("count", [2, 20])
def test_a_topic_made_anew_under_a_consumer_is_read_from_its_beginning(real_broker, deploy, count):
    site = deploy(real_broker, start_from="latest", consumer=BRISK)
    topic = site.kafka.comments_topic
    with closing(GroupConsumer(site.kafka)) as consumer, closing(real_broker.admin()) as admin:
        wait_for(lambda: consumer.take() or consumer.is_caught_up(), "the group to start")
        site.send(*[b"old"] * 10, linger_ms=1000)
        consumer.commit(wait_for(consumer.take, "the old records"))
        admin.delete_topics([topic])
        real_broker.create_topics(topic)
        site.send(*(new := [b"%d" % number for number in range(count)]))
        taken = set()

        def has_taken_all():
            if batch := consumer.take():
                taken.update(values_of(batch))
                consumer.commit(batch)
            return taken == set(new)

        wait_for(has_taken_all, "the new records", 30)


def test_a_wrong_advertised_address_is_named(real_broker, deploy, cli):
    site = deploy(real_broker, bootstrap_servers=[real_broker.address_of("RELAYED")])
    checked = cli("check", "--config", site.path)
    assert checked.code == 1
    assert f"cannot be reached at 127.0.0.1:{real_broker.advertised['RELAYED']}" in checked.out
    assert "advertised.listeners" in checked.out


@pytest.mark.all_faults
def test_a_broker_with_the_limits_of_event_hubs(deploy, tmp_path):
    require_java()
    limits = {"socket.request.max.bytes": 1_046_528, "connections.max.idle.ms": 1500}
    with apache_kafka(tmp_path / "kafka", properties=limits) as broker:
        site = deploy(broker, partitions=8, publish="all")
        small = {"max_request_size": 500_000}
        site.send(*[comment(f"{n:0400}") for n in range(8000)], **small)
        worker = site.start_worker()
        worker.wait_for_records(8000)
        time.sleep(4)
        site.send(comment("after a pause"))
        worker.wait_for_records(8001)
        assert (len(site.flags()), worker.events("waiting for kafka")) == (8001, [])
        with closing(Producer(site.kafka)) as producer:
            refused = producer.write(site.kafka.flags_topic, [b"k"], [b"x" * 1_047_000], None)
        assert list(refused) == [0]


@pytest.mark.all_faults
def test_a_compressed_batch_of_250_megabytes_fits_the_memory_limit(real_broker, deploy):
    site = deploy(real_broker)
    whole = {"batch_size": 2**29, "max_request_size": 2**29, "linger_ms": 5000}
    values = [comment(n, "a lovely walk " * 17_800) for n in range(1000)]
    site.send(*values, compression_type="zstd", **whole)
    worker = site.start_worker()
    worker.wait_for_records(1000)
    status = Path(f"/proc/{worker.pid}/status").read_text()
    peak_kb = int(status.partition("VmHWM:")[2].split()[0])
    assert peak_kb < 400_000
