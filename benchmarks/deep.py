"""The deep model's speed on one core, beside Detoxify in the same run.

`python -m benchmarks.deep DATA` needs torch and transformers, so `make bench` leaves it out.
"""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import typer

from benchmarks.detoxify import Detoxify
from benchmarks.measuring import OUR_CORE, Row, against, on
from benchmarks.traffic import Traffic
from models.storage import load_model

_KINDS = {"chat": (20, 2000), "ordinary": (15, 500), "long": (10, 60)}  # the target, and comments


def _rate(score: Callable[[list[str]], object], texts: list[str]) -> float:
    score(texts[:5])
    started = time.process_time()
    score(texts)
    return len(texts) / (time.process_time() - started)


def deep(traffic: Traffic) -> Iterator[Row]:
    with on(OUR_CORE):
        model, detoxify = load_model("deep"), Detoxify()
        for kind, (target, count) in _KINDS.items():
            texts = list(traffic.kinds[kind])[:count]
            ours, theirs = _rate(model.score, texts), _rate(detoxify.toxic, texts)
            yield against(f"`deep`, {kind}: Detoxify", target, ours, theirs)
        longest = ["".join(map(chr, range(0x4E00 + at, 0x8E00 + at))) for at in range(10)]
        yield Row(
            "`deep`, the costliest comment", "", f"{1000 / _rate(model.score, longest):.0f} ms"
        )


def main(data: Path) -> None:
    for what, target, measured, _, peer in deep(Traffic(data)):
        typer.echo(f"| {what} | {target} | {measured} | {peer} |")


if __name__ == "__main__":
    typer.run(main)
