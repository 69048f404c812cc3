"""The real worker with one mishap wrapped around a step of its loop, which has no hooks for it.

python -m tests.faults.saboteur MISHAP run --config FILE
"""

import os
import signal
import sys
import threading
import time
from functools import partial

from worker.cli.main import main
from worker.history.redis.ledger import RedisLedger
from worker.pipeline import Pipeline
from worker.stream import loop
from worker.stream.consumer import GroupConsumer
from worker.stream.producer import VerdictProducer
from worker.verdicts import Verdicts

# Each is the call that comes next.
STEPS = {
    "after_poll": (loop, "Judge"),
    "after_parse": (Pipeline, "begin"),
    "after_score": (RedisLedger, "begin"),
    "after_history": (Verdicts, "encode"),
    "after_decide": (VerdictProducer, "send_verdicts"),
    "after_verdicts": (VerdictProducer, "send_dead_letters"),
    "after_dead_letters": (GroupConsumer, "commit"),
    "after_commit": (loop.Loop, "_report"),
}


def program(mishap):
    return {"program": ["-m", __name__, mishap]}


def once_at(step, action):
    owner, name = STEPS[step]
    original = getattr(owner, name)

    def wrapped(*arguments, **options):
        setattr(owner, name, original)
        action()
        return original(*arguments, **options)

    setattr(owner, name, wrapped)


def commit_early():
    """The bug that the checker must catch."""
    take = GroupConsumer.take

    def take_and_commit(consumer):
        if batch := take(consumer):
            consumer.commit(batch)
        return batch

    GroupConsumer.take = take_and_commit
    MISHAPS["after_parse"]()


def slow_model():
    """Fifty comments a second, which is slower than `deep`."""
    score = Pipeline.score

    def score_slowly(pipeline, comments):
        time.sleep(len(comments) / 50)
        return score(pipeline, comments)

    Pipeline.score = score_slowly


def _signal_at(step, number):
    return partial(once_at, step, partial(os.kill, os.getpid(), number))


MISHAPS = {step: _signal_at(step, signal.SIGKILL) for step in STEPS} | {
    "freeze_before_send": _signal_at("after_decide", signal.SIGSTOP),
    "freeze_before_commit": _signal_at("after_dead_letters", signal.SIGSTOP),
    "sigterm_in_a_batch": _signal_at("after_parse", signal.SIGTERM),
    "hang": partial(once_at, "after_parse", threading.Event().wait),
    "slow_model": slow_model,
    "commit_early": commit_early,
}

if __name__ == "__main__":
    MISHAPS[sys.argv.pop(1)]()
    main()
