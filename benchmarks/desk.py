"""The desk with a million items stored and 100,000 waiting: its pages, and its intake."""

import re
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import count, islice
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

import httpx
import msgspec
from sqlalchemy import select

from benchmarks.measuring import (
    MILLION,
    OTHER_CORE,
    OUR_CORE,
    Bench,
    Row,
    at_most,
    cpu_seconds,
    on,
    peak_mb,
    seconds,
)
from examples.servers.desk import DeskProcess
from examples.servers.kafka import Broker, noida_kafka
from examples.servers.postgresql import PostgresServer
from examples.servers.process import wait_for
from examples.servers.worker import write_config
from worker.config.desk import DeskConfig
from worker.desk import decisions, intake, queue
from worker.desk.items import Arrival
from worker.desk.storage import tables
from worker.desk.storage.database import Database
from worker.desk.totals import DAY

WAITING = 100_000
ARRIVING = 50_000
DAYS = 84
COMMUNITIES = 200
REQUESTS = 9
PAGES = {
    "queue": "queue",
    "queue, a rare community": f"queue?community=community{COMMUNITIES - 1}",
    "queue, filters that match nothing": "queue?score=spam&language=de&rule=blocked_phrase",
    "queue, a raid of 5,000": "queue?score=spam",
    "record": "record",
    "a comment": "record?comment=c500",
    "the busiest author": "record?author=u0",
    "overview": "overview",
    "overview of a community": "overview?community=community0",
    "counts": "counts?period=day",
    "counts as CSV": "counts.csv?period=day",
}

_BATCH = 2000
_SCORES = "toxic insult obscene threat identity_attack severe_toxic spam self_harm".split()


def desk(bench: Bench) -> Iterator[Row]:
    yield from _measure(bench, "SQLite", f"sqlite:///{bench.folder}/desk.db")


def desk_postgresql(bench: Bench) -> Iterator[Row]:
    with on(OTHER_CORE), PostgresServer(bench.folder / "postgresql", fsync="on") as server:
        yield from _measure(bench, "PostgreSQL", server.url)


def review_items(texts: list[str], seed: int = 0) -> Iterator[dict[str, Any]]:
    """A seventh are sampled, and one in twenty belongs to a raid. Some names are far busier."""
    random = Random(seed)
    thresholds = {name: {"review": 0.6, "hide": 0.97} for name in _SCORES}
    for number in count():
        is_raid, is_sampled = number % 20 == 0, number % 20 in (1, 2, 3)
        label = "spam" if is_raid else random.choices(_SCORES[:5], [70, 15, 8, 3, 4])[0]
        score = 0.05 if is_sampled else round(random.uniform(0.6, 1), 6)
        reason = {"rule": "threshold", "label": label, "score": score, "threshold": 0.6}
        yield {
            "id": f"c{random.getrandbits(60) if number % 500 or seed else number}",
            "author_id": f"u{int(200_000 ** random.random()) - 1}",
            "thread_id": f"t{number // 30}",
            "community": f"community{int((COMMUNITIES + 1) ** random.random()) - 1}",
            "language": random.choices(["en", "de", "es"], [90, 5, 5])[0],
            "action": "allow" if is_sampled else "hide" if score >= 0.97 else "review",
            "scores": {name: round(random.random() / 2, 6) for name in _SCORES} | {label: score},
            "thresholds": thresholds,
            "reasons": [] if is_sampled else [reason],
            "spans": [] if is_sampled else [{"start": 0, "end": 4}],
            "history": {"author": {"comments": 12, "flagged": 3}, "thread": None},
            "model": "1ed72d4967e658a7",
            "policy": "22c02856def49be3",
            "text": f"{texts[number % len(texts)]} {seed}.{number}",
            "copies": f"raid{number // WAITING}" if is_raid else None,
            "sampled": is_sampled,
            "sample": 0.005,
        }


def fill(database: Database, texts: list[str], stored: int = MILLION) -> None:
    """Through the desk's own functions, as twelve weeks of work would have."""
    config, items, now = DeskConfig(), review_items(texts), time.time()
    for done in range(0, stored, _BATCH):
        at = now - DAYS * DAY * (1 - done / stored)
        batch = [item | {"received_at": at} for item in islice(items, _BATCH)]
        with database.write() as db:
            intake.take_in(db, config, msgspec.convert(batch, list[Arrival]), at)
            if done < stored - WAITING:
                ids = db.scalars(select(tables.queue.c.item_id)).all()
                for part, ground in enumerate([None, None, "insult", "hate", "spam"]):
                    choice = decisions.Choice(f"moderator{part}", int(bool(ground)), ground)
                    decisions.decide(db, config, ids[part::5], choice, at + 600)
                db.execute(tables.outbox.delete())


def _measure(bench: Bench, kind: str, url: str) -> Iterator[Row]:
    texts = list(bench.traffic.mixed)
    with closing(Database(url)) as database:
        fill(database, texts)
    yield from measure_filled(bench.folder / kind, kind, url, texts)


def measure_filled(folder: Path, kind: str, url: str, texts: list[str]) -> Iterator[Row]:
    with on(OTHER_CORE), noida_kafka(folder / "kafka") as kafka:
        kafka.create_topics("review", "decisions")
        topics = {"review_topic": "review", "decisions_topic": "decisions"}
        proxy = {"user_header": "x-user", "trusted_proxies": ["127.0.0.1"]}
        settings = {
            "kafka": {"bootstrap_servers": [kafka.address], **topics},
            "desk": {"database": url, **proxy},
        }
        process = DeskProcess(write_config(folder / "flagline.toml", settings), folder / "desk")
        with on(OUR_CORE):
            process.start()
        try:
            yield from _pages(kind, process)
            yield _intake(kind, url, process, kafka, texts)
            yield Row(f"desk on {kind}: memory", "", f"{peak_mb(process.pid):.0f} MB")
        finally:
            process.kill()


def _pages(kind: str, process: DeskProcess) -> Iterator[Row]:
    options: dict[str, Any] = {"trust_env": False, "follow_redirects": True, "timeout": 60}
    with httpx.Client(base_url=process.url, headers={"x-user": "ana"}, **options) as client:

        def get(path: str) -> float:
            return seconds(lambda: client.get(path).raise_for_status())

        def decide(path: str) -> float:
            shown = client.get(path).text.partition("<template")[0]
            form = {"csrf": client.cookies["flagline_csrf"], "action": "remove:spam"}
            items = {"items": re.findall(r'"items" value="(.*?)"', shown)}
            return seconds(lambda: client.post(path, data=form | items).raise_for_status())

        jobs = [(name, get, path) for name, path in PAGES.items()]
        jobs += [("a decision and the next page", decide, "queue")]
        jobs += [(f"deciding {queue.MAX_COPIES} copies", decide, "queue?score=spam")]
        for name, request, path in jobs:
            get(path)
            before = cpu_seconds(process.pid)
            times = [1000 * request(path) for _ in range(REQUESTS)]
            cpu = 1000 * (cpu_seconds(process.pid) - before) / REQUESTS
            note = f" (slowest {max(times):.0f}, CPU {cpu:.0f})"
            yield at_most(f"desk on {kind}: {name}", 100, median(times), "ms", note)


def _intake(kind: str, url: str, process: DeskProcess, kafka: Broker, texts: list[str]) -> Row:
    items = list(islice(review_items(texts, seed=time.time_ns()), ARRIVING))
    with closing(Database(url)) as database:

        def waiting() -> int:
            with database.read() as db:
                return queue.count_waiting(db, queue.Filters())

        goal = waiting() + ARRIVING
        process.stop()
        kafka.send("review", map(msgspec.json.encode, items))
        with on(OUR_CORE):
            process.start()
        wait_for(lambda: waiting() > goal - ARRIVING, "the first items")
        left, cpu = goal - waiting(), cpu_seconds(process.pid)
        rate = left / seconds(wait_for, lambda: waiting() == goal, "the last items", 900)
    by_cpu = left / (cpu_seconds(process.pid) - cpu)
    measured = f"{rate:,.0f}/s ({by_cpu:,.0f} a CPU second)"
    return Row(f"desk on {kind}: intake", "5,000/s", measured, rate >= 5000)
