"""The deep model's speed on one core, beside Detoxify in the same run.

Detoxify needs torch and transformers, which no extra installs since they are so large.
"""

import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec

from benchmarks.detoxify import Detoxify
from benchmarks.measuring import OUR_CORE, Bench, Row, against, on
from models.storage import load_model

_KINDS = {"chat": (20, 2000), "ordinary": (15, 500), "long": (10, 60)}  # the target, and comments


def _rate(score: Callable[[list[str]], object], texts: list[str]) -> float:
    score(texts[:5])
    started = time.process_time()
    score(texts)
    return len(texts) / (time.process_time() - started)


def deep(bench: Bench) -> Iterator[Row]:
    if not (find_spec("torch") and find_spec("transformers")):
        yield Row("`deep`: Detoxify", "", "not run: install torch and transformers")
        return
    with on(OUR_CORE):
        model, detoxify = load_model("deep"), Detoxify()
        for kind, (target, count) in _KINDS.items():
            texts = list(bench.traffic.kinds[kind])[:count]
            ours, theirs = _rate(model.score, texts), _rate(detoxify.toxic, texts)
            yield against(f"`deep`, {kind}: Detoxify", target, ours, theirs)
        longest = ["".join(map(chr, range(0x4E00 + at, 0x8E00 + at))) for at in range(10)]
        yield Row(
            "`deep`, the costliest comment", "", f"{1000 / _rate(model.score, longest):.0f} ms"
        )
