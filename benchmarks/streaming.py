"""The worker, with history on and the default config."""

import time
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice

import numpy as np
from confluent_kafka import Producer
from kafka import TopicPartition

from benchmarks.measuring import (
    MILLION,
    PASSES,
    Bench,
    Row,
    against,
    at_most,
    cpu_seconds,
    flagline,
    peak_mb,
)
from benchmarks.site import PARTITIONS, Cost, Site, running
from benchmarks.traffic import records
from examples.servers.process import wait_for

# noida-db answers a fetch with the whole backlog, where Kafka heeds the client's limit of 6 MB.
_SLICE = 20_000
_A_DAY = 100 * MILLION
_WINDOW_DAYS = 7


def worker(bench: Bench) -> Iterator[Row]:
    for kind, texts in bench.traffic.kinds.items():
        rates: dict[str, list[float]] = {"flagline": [], "peer": []}
        for group in [*rates] * PASSES:
            with running(group) as site:
                rates[group].append(site.work_off(records(texts)).rate)
        yield against(f"The worker, {kind}: peer worker", 3, *map(np.median, rates.values()))


def everything(bench: Bench) -> Iterator[Row]:
    rates = []
    for publish in ("all", "flagged"):
        with running(publish=publish) as site:
            rates.append(site.work_off(records(bench.traffic.kinds["ordinary"])).rate)
    yield against('The worker, `publish = "all"`: only flags', None, *rates)


def latency(bench: Bench) -> Iterator[Row]:
    with running() as site:
        delays = _delays(site, list(records(bench.traffic.mixed, 20_000)), rate=1000)
        median, p99 = np.percentile(delays, [50, 99]) * 1000
        note = f" (median {median:.1f})"
        yield at_most("Comment produced to flag consumed at 1,000/s, p99", 20, p99, "ms", note)


def idle(_: Bench) -> Iterator[Row]:
    with running() as site:
        time.sleep(3)
        before = cpu_seconds(site.worker.pid)
        time.sleep(10)
        yield at_most("An idle worker's CPU", 2, (cpu_seconds(site.worker.pid) - before) * 10, "%")


def million(bench: Bench) -> Iterator[Row]:
    with running() as site:
        empty, costs, peaks = site.redis_bytes(), [], []
        comments = records(bench.traffic.mixed, MILLION)
        while backlog := list(islice(comments, _SLICE)):
            costs.append(site.work_off(backlog))
            peaks.append(peak_mb(site.worker.pid))
        cost = Cost(*np.sum(costs, axis=0))
        stored = (site.redis_bytes() - empty) / MILLION
        site.worker.stop()
        replay = flagline("replay", "--config", site.config, "--report", site.folder / "r.html")

    note = f" ({peaks[len(peaks) // 4]:.0f} after a quarter)"
    yield at_most("The worker's peak memory over a million", 300, peaks[-1], "MB", note)
    yield at_most("Redis per comment in the window", 120, stored, "bytes")
    for name, cpu in {"Worker": cost.worker_cpu, "Redis": cost.redis_cpu}.items():
        cores = cpu / MILLION * _A_DAY / 86_400
        measured = f"{cpu / MILLION * 1e6:.1f} µs; {cores:.1%} of a core"
        yield Row(f"{name} CPU per comment; for 100 million a day", "", measured)
    # Receipts last for the window and the rest of the day on which they were written.
    gigabytes = stored * _A_DAY * (_WINDOW_DAYS + 1) / 1e9
    yield Row("Redis memory for 100 million a day", "", f"{gigabytes:.0f} GB")
    yield at_most("`replay` and its report, a million", 60, replay.seconds, "s")
    yield against("The same, start-up included: the worker", 1, MILLION / replay.seconds, cost.rate)


def scaling(bench: Bench) -> Iterator[Row]:
    """Time may grow as the input does: tenfold for length and backlog, and less for authors."""
    texts, count = bench.traffic.mixed, _SLICE
    clean = (text for text, toxic in texts.items() if not toxic)
    padding = list(zip(*[clean] * 9, strict=False))
    longer = {
        "\n".join([text, *more]): toxic
        for (text, toxic), more in zip(texts.items(), padding, strict=False)
    }
    cases = {
        "usual": records(texts, count),
        "comment length": records(longer, count),
        "authors": records(texts, count, authors=count),
        "backlog": records(texts, 10 * count),
    }
    figures = {}
    for name, backlog in cases.items():
        with running() as site:
            figures[name] = np.array([site.work_off(backlog).seconds, peak_mb(site.worker.pid)])
    usual = figures.pop("usual")
    for name, grown in figures.items():
        slower, larger = grown / usual
        measured = f"time {slower:.1f}×, memory {larger:.1f}×"
        yield Row(f"The worker at ten times the {name}", "10×", measured, max(slower, larger) <= 10)


def _delays(site: Site, comments: list[bytes], rate: float) -> list[float]:
    """Seconds from when each flagged comment was due, at random times, to reading its flag."""
    # noida-db answers an empty fetch at once, so confluent-kafka's consumer would spin and starve
    # Redis. This one asks once a turn, and its pauses count against the worker.
    with (
        Producer(site.client | {"linger.ms": 0}) as producer,
        closing(site.broker.consumer(auto_offset_reset="earliest")) as flags,
    ):
        producer.list_topics("comments")
        flags.assign([TopicPartition("flags", number) for number in range(PARTITIONS)])
        wait_for(lambda: flags.poll(timeout_ms=100), "the first flags")
        gaps = np.random.default_rng(0).exponential(1 / rate, len(comments))
        due = (time.perf_counter() + gaps.cumsum()).tolist()
        delays, sent = [], 0
        while (now := time.perf_counter()) < due[-1] + 1:
            while sent < len(due) and due[sent] <= now:
                producer.produce("comments", comments[sent], partition=sent % PARTITIONS)
                sent += 1
            time.sleep(0.0005)
            for flag in chain.from_iterable(flags.poll(timeout_ms=0).values()):
                if flag.key.startswith(b"c"):
                    delays.append(time.perf_counter() - due[int(flag.key[1:])])
    if site.broker.lag("flagline", "comments"):
        raise RuntimeError("the worker did not keep up")
    return delays
