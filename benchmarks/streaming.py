"""The worker on Apache Kafka, with history on and the default config unless a row says more."""

import os
import time
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from random import Random
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import msgspec
import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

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
    seconds,
)
from benchmarks.site import PARTITIONS, Cost, Site, kafka, running
from benchmarks.traffic import Labelled, records
from examples.servers.process import wait_for
from examples.servers.worker import CHECKOUT

_BACKLOG = 50_000
_A_DAY = 100 * MILLION
_WINDOW_DAYS = 7
_USUAL_EDITS = 0.02


def worker(bench: Bench) -> Iterator[Row]:
    kinds = bench.traffic.kinds
    with kafka() as broker:
        with running(broker, peer=True) as site:
            theirs = {kind: _rate(site, texts, kind) for kind, texts in kinds.items()}
        with running(broker) as site:
            for kind, texts in kinds.items():
                ours = _rate(site, texts, kind)
                yield against(f"The worker, {kind}: peer worker", 4, ours, theirs[kind])
        with running(broker, kafka={"publish": "all"}) as site:
            ours = _rate(site, kinds["ordinary"])
            yield against('The worker, `publish = "all"`: peer worker', 2, ours, theirs["ordinary"])


def variants(bench: Bench) -> Iterator[Row]:
    texts = bench.traffic.kinds["ordinary"]
    example = tomllib.loads((CHECKOUT / "deploy/config/flagline.toml").read_text())
    with kafka() as broker:
        with running(broker) as site:
            plain = _rate(site, texts)
            for times in (1, 10):
                share = times * _USUAL_EDITS
                edited = _rate(site, texts, f"e{times}", partial(_with_edits, share=share))
                yield against(f"The worker, {share:.0%} edits: no edits", None, edited, plain)
        with running(broker, rules=example["rules"]) as site:
            yield against("The worker, the starter rules: no rules", 0.5, _rate(site, texts), plain)


def light(bench: Bench) -> Iterator[Row]:
    with running() as site:
        time.sleep(2)
        yield at_most("An idle worker's CPU", 2, _cpu_share(site, partial(time.sleep, 8))[0], "%")
        comments = list(records(bench.traffic.mixed, 15_000))
        share, delays = _cpu_share(site, partial(_delays, site, comments, rate=1000))
        yield at_most("The worker's CPU at 1,000 comments a second", 15, share, "%")
        median, p99 = np.percentile(delays, [50, 99]) * 1000
        measured = f"median {median:.0f} ms, p99 {p99:.0f} ms"
        yield Row("From a comment to its flag at that rate", "", measured)


def models(bench: Bench) -> Iterator[Row]:
    """The first worker starts with nothing compiled. Each is stopped amid the longest texts."""
    longest = {
        " ".join(islice(bench.traffic.mixed, n, n + 3000))[:250_000]: False for n in range(9)
    }
    with (
        kafka() as broker,
        TemporaryDirectory() as cold,
        patch.dict(os.environ, NUMBA_CACHE_DIR=cold),
    ):
        for name, count, limit in [("default", _BACKLOG, 350), ("deep", 1500, 500)]:
            with running(broker, model={"path": name}) as site:
                rate = site.work_off(records(bench.traffic.mixed, count)).rate
                done = site.committed()
                site.send(value.replace(b'"c', b'"long', 1) for value in records(longest, 200))
                while site.worker.running and site.committed() < done + 4:
                    time.sleep(0.05)
                peak, stopping = peak_mb(site.worker.pid), seconds(site.worker.stop)
            peak = max(peak, site.starting_mb)
            yield Row(f"The worker with `{name}`", "", f"{rate:,.0f}/s")
            yield at_most("Its peak memory, first start included", limit, peak, "MB")
            yield at_most("Its time to stop amid the longest comments", 30, stopping, "s")


def million(bench: Bench) -> Iterator[Row]:
    with running() as site:
        empty, costs, peaks = site.redis_bytes(), [], []
        comments = records(bench.traffic.mixed, MILLION)
        while backlog := list(islice(comments, 2 * _BACKLOG)):
            costs.append(site.work_off(backlog))
            peaks.append(peak_mb(site.worker.pid))
        cost = Cost(*np.sum(costs, axis=0))
        stored = (site.redis_bytes() - empty) / MILLION
        site.worker.stop()
        replay = flagline("replay", "--config", site.config, "--report", site.folder / "r.html")

    note = f" ({peaks[len(peaks) // 4]:.0f} after a quarter)"
    yield at_most("The worker's peak memory over a million", 350, peaks[-1], "MB", note)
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
    texts, count = bench.traffic.mixed, 20_000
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
    with kafka() as broker:
        for name, backlog in cases.items():
            with running(broker) as site:
                figures[name] = np.array([site.work_off(backlog).seconds, peak_mb(site.worker.pid)])
    usual = figures.pop("usual")
    for name, grown in figures.items():
        slower, larger = grown / usual
        measured = f"time {slower:.1f}×, memory {larger:.1f}×"
        yield Row(f"The worker at ten times the {name}", "10×", measured, max(slower, larger) <= 10)


def _rate(
    site: Site,
    texts: Labelled,
    name: str = "",
    change: Callable[[Iterable[bytes]], Iterable[bytes]] = iter,
) -> float:
    """The median of several backlogs, each with ids of its own."""
    backlog, rates = list(records(texts, min(len(texts), _BACKLOG))), []
    for number in range(PASSES):
        prefix = f'"id":"{name[:2]}{number}-'.encode()
        renamed = (value.replace(b'"id":"', prefix, 1) for value in backlog)
        rates.append(site.work_off(change(renamed)).rate)
    return float(np.median(rates))


def _with_edits(values: Iterable[bytes], share: float) -> Iterator[bytes]:
    """That share of the records is new text, with no version, for an earlier one's comment."""
    random, sent = Random(0), list[bytes]()
    for value in values:
        if random.random() < share and len(sent) > PARTITIONS:
            earlier = sent[-PARTITIONS * random.randint(1, len(sent) // PARTITIONS)]
            text = {"text": msgspec.json.decode(value)["text"]}
            sent.append(msgspec.json.encode(msgspec.json.decode(earlier) | text))
        else:
            sent.append(value)
        yield sent[-1]


def _cpu_share(site: Site, work: Callable[[], Any]) -> tuple[float, Any]:
    """The percentage of a core that the worker uses meanwhile, and the result."""
    started, before = time.perf_counter(), cpu_seconds(site.worker.pid)
    result = work()
    return 100 * (cpu_seconds(site.worker.pid) - before) / (time.perf_counter() - started), result


def _delays(site: Site, comments: list[bytes], rate: float) -> list[float]:
    """Seconds from when each flagged comment was due, at random times, to reading its flag."""
    with (
        Producer(site.client | {"linger.ms": 0}) as producer,
        closing(Consumer(site.client | {"group.id": "reader"})) as flags,
    ):
        producer.list_topics(site.comments)
        flags.assign([TopicPartition(site.flags, n, OFFSET_BEGINNING) for n in range(PARTITIONS)])
        wait_for(lambda: flags.poll(0.1), "the first flags")
        gaps = np.random.default_rng(0).exponential(1 / rate, len(comments))
        due = (time.perf_counter() + gaps.cumsum()).tolist()
        delays, sent = [], 0
        while (now := time.perf_counter()) < due[-1] + 0.1:
            while sent < len(due) and due[sent] <= now:
                producer.produce(site.comments, comments[sent], partition=sent % PARTITIONS)
                sent += 1
            if (flag := flags.poll(0.001)) and (key := flag.key() or b"").startswith(b"c"):
                delays.append(time.perf_counter() - due[int(key[1:])])
    if site.committed() < len(comments) - rate / 2:
        raise RuntimeError("the worker did not keep up")
    return delays
