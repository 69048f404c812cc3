"""Compiling what a worker needs for the default recipe. Run as a module, it fills the cache."""

import os
import subprocess
import sys

from features.compile import is_worth_compiling_ahead, say_compiling
from features.phrases.search import find_phrases
from features.text.walk import walk
from models.file import load_scorer
from worker.config import Config
from worker.pipeline import Pipeline
from worker.stream.kafka import kernel, wire


def compile_apart() -> None:
    """Have another process fill a cold cache, since one that compiles never frees that memory.

    Whatever it fails to leave there is compiled here on first use.
    """
    if any(map(is_worth_compiling_ahead, (walk, find_phrases, kernel.find_records))):
        say_compiling()
        subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )


if __name__ == "__main__":
    Pipeline(Config.model_validate({"phrases": {"blocked": ["any"]}}), load_scorer(None)).warm_up()
    wire.warm_up()
