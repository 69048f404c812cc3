"""Compiling what a worker needs for the default recipe. Run as a module, it fills the cache."""

import os
import subprocess
import sys

from features.compile import is_worth_compiling_ahead, say_compiling
from features.phrases.search import find_phrases
from features.text import reader
from features.text.walk import walk
from worker.stream.kafka.kernel import find_records


def compile_apart() -> None:
    """Have other processes fill a cold cache, since one that compiles never frees that memory.

    Call it before loading much else: the worker's memory limit covers them too. Whatever they fail
    to leave in the cache is compiled here on first use.
    """
    if any(map(is_worth_compiling_ahead, (walk, find_phrases, find_records))):
        say_compiling()
        for part in _PARTS:
            subprocess.run(
                [sys.executable, "-P", "-m", __name__, part],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=False,
            )


def _warm_up_worker() -> None:
    from models.storage import load_scorer
    from worker.config import Config
    from worker.pipeline import Pipeline
    from worker.stream.kafka import wire

    Pipeline(Config.model_validate({"phrases": {"blocked": ["any"]}}), load_scorer(None)).warm_up()
    wire.warm_up()


_PARTS = {"tokeniser": reader.warm_up, "worker": _warm_up_worker}

if __name__ == "__main__":
    sys.modules["scipy.linalg"] = None  # type: ignore[assignment]  # Numba would load its 40 MB
    for name in sys.argv[1:] or _PARTS:
        _PARTS[name]()
