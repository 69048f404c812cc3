"""What history costs the worker and Redis: `python -m benchmarks.history DATA [COMMENTS]`."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
from redis import Redis

from benchmarks.measuring import Bench, Row, at_most
from benchmarks.traffic import records
from examples.servers.redis import RedisServer
from worker.config import Config
from worker.history.entries import NO_WINDOWS, SECONDS_PER_DAY, Entries, Position, Windows
from worker.history.redis.ledger import RedisLedger
from worker.inputs import Comment, Parser

_CHUNK, _CHUNKS_IN_FLIGHT = 2500, 4
_FLAG_SHARE, _USUAL_EDITS = 1 / 13, 0.01
_STARTER = Windows(author_rate={60: 10}, copies={600: 5})


def measure(bench: Bench, count: int = 500_000) -> Iterator[Row]:
    lines = list(records(bench.traffic.mixed, count))
    events = Parser(Config()).comments(lines, [time.time()] * count)
    comments = [event for event in events if isinstance(event, Comment)]
    with RedisServer(bench.folder / "history") as server:
        cases = {
            "1% edits": (_edited(comments, _USUAL_EDITS), NO_WINDOWS),
            "10% edits": (_edited(comments, 10 * _USUAL_EDITS), NO_WINDOWS),
            "`author_rate` and `copies`": (comments[: count // 5], _STARTER),
        }
        for name, (traffic, windows) in cases.items():
            worker, redis, size = _cost(server, traffic, windows)
            times = f"; worker {worker:.1f} µs, Redis {redis:.1f} µs"
            row = at_most(f"Redis per comment, {name}", 120, size, "bytes", times)
            yield row if name == "1% edits" else row._replace(target="", met=None)

        days = Random(0).sample(range(20_000), 20_000)
        scattered = [Comment(f"c{day}", "", "u", created_at=day * SECONDS_PER_DAY) for day in days]
        _, redis, _ = _cost(server, scattered, NO_WINDOWS, chunk=len(scattered))
        yield at_most("Redis for 20,000 scattered dates of one author", 0.5, redis * 0.02, "s")


def _edited(comments: Sequence[Comment], share: float) -> list[Comment]:
    """That share of the comments is followed, a little later, by an edit with a version."""
    random, traffic = Random(0), []
    for number, comment in enumerate(comments):
        traffic.append(comment)
        if random.random() < share:
            old = comments[max(0, number - random.randrange(5000))]
            traffic.append(msgspec.structs.replace(old, text=comment.text, version=number + 2))
    return traffic


def _cost(
    server: RedisServer, comments: Sequence[Comment], windows: Windows, chunk: int = _CHUNK
) -> tuple[float, float, float]:
    """For each comment: the worker's CPU and Redis's, in microseconds, and bytes of Redis."""
    strikes = np.random.default_rng(0).random(len(comments)) < _FLAG_SHARE
    config = Config.model_validate({"redis": {"url": server.url}})

    def entries(start: int) -> Entries:
        return Entries.of(
            comments[start : start + chunk],
            strikes[start : start + chunk],
            position_of=lambda row: Position(time.time(), 0, start + row),
            windows=windows,
        )

    with Redis.from_url(server.url) as admin, closing(RedisLedger(config)) as ledger:

        def used() -> list[float]:
            info = admin.info()
            redis_cpu = info["used_cpu_sys"] + info["used_cpu_user"]
            return [time.process_time() * 1e6, redis_cpu * 1e6, info["used_memory"]]

        entries(0)  # loads the kernel
        admin.flushall()
        before, starts = used(), range(0, len(comments), chunk)
        for first in range(0, len(starts), _CHUNKS_IN_FLIGHT):
            for wait in [ledger.begin(entries(it)) for it in starts[first:][:_CHUNKS_IN_FLIGHT]]:
                wait()
        worker, redis, size = np.subtract(used(), before) / len({it.id for it in comments})
    return worker, redis, size


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        for row in measure(Bench(Path(sys.argv[1]), Path(folder)), *map(int, sys.argv[2:])):
            print(f"{row.what}: {row.measured}")
