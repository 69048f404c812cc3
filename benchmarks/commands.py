"""Commands as a user runs them, start-up included."""

import filecmp
from collections.abc import Iterator
from itertools import islice
from statistics import median

from benchmarks.measuring import CORES, MILLION, PASSES, Bench, Row, at_most, flagline
from benchmarks.traffic import records, write_lines

_TRAINING_ROWS = 240_000


def start(bench: Bench) -> Iterator[Row]:
    rude = write_lines(bench.folder / "rude.jsonl", records({"You stupid idiot.": True}))
    first = flagline("score", rude, env={"NUMBA_CACHE_DIR": str(bench.folder / "empty cache")})
    yield at_most("First start after an install", 20, first.seconds, "s")
    for what, limit, arguments in [
        ("Start to first verdict, warm", 2, ("score", rude)),
        ("`--help`", 0.3, ("--help",)),
    ]:
        yield at_most(what, limit, median(flagline(*arguments).seconds for _ in range(PASSES)), "s")


def train(bench: Bench) -> Iterator[Row]:
    model, path = bench.folder / "trained.flagline", bench.folder / "labels.jsonl"
    texts = bench.traffic.labelled("*/*")
    for prior in ("default", "scratch"):
        write_lines(path, records(texts, _TRAINING_ROWS, labels=True))
        run = flagline("train", path, "--from", prior, "--output", model)
        what = f"`train --from {prior}`, {_TRAINING_ROWS:,} comments"
        yield at_most(what, 60, run.seconds, "s")
        yield at_most(f"{what}: memory", 2, run.peak_mb / 1000, "GB")


def adapt(bench: Bench) -> Iterator[Row]:
    texts = dict(islice(bench.traffic.labelled("streams/code_review").items(), 300))
    path = write_lines(bench.folder / "labels.jsonl", records(texts, labels=True))
    model = bench.folder / "adapted.flagline"
    runs = [flagline("train", path, "--output", model) for _ in range(PASSES)]
    yield at_most("Adapting to 300 labels", 10, median(run.seconds for run in runs), "s")


def evaluate(bench: Bench) -> Iterator[Row]:
    for what, arguments in {
        "`evaluate` and its report": ("evaluate", "--report", bench.folder / "report.html"),
        "`tune`": ("tune", "--best", "f1"),
    }.items():
        run = flagline(*arguments, bench.million)
        yield at_most(f"{what}, a million", 60, run.seconds, "s", f", {run.peak_mb:.0f} MB")


def cores(bench: Bench) -> Iterator[Row]:
    alone, together = bench.folder / "alone.jsonl", bench.folder / "together.jsonl"
    one = flagline("score", bench.million, output=alone).seconds
    many = flagline("score", bench.million, output=together, cores=CORES).seconds
    same = filecmp.cmp(alone, together, shallow=False)
    yield Row(
        f"`score`, a million on {len(CORES)} cores: one core",
        "1.8×, the same bytes",
        f"{MILLION / many:,.0f}/s",
        same and one / many >= 1.8,
        f"{one / many:.2f}× {MILLION / one:,.0f}/s",
    )
