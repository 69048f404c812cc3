"""Tune on one sample of real comments, then run the result in production on another."""

import tomllib

import numpy as np

from models.metrics.confusion import Confusion
from worker.config import Config
from worker.inputs import read_examples
from worker.messages.verdicts import ALLOW, REVIEW
from worker.offline.evaluate.runs import judge_examples
from worker.offline.tune.display import as_json
from worker.offline.tune.search import Goal, tune
from worker.offline.tune.setting import Setting
from worker.pipeline import Pipeline, load_pipeline

GOALS = [
    Goal("precision", 0.7),
    Goal("recall", 0.6),
    Goal("false_flag_rate", 0.04),
    Goal("f1"),
    Goal("kappa"),
    Goal("reviews_per_day", 60),
]
TRIALS, SIZE = 10, 1000


def test_a_tuned_threshold_meets_its_goal_on_new_comments_within_its_interval(data):
    pool = read_examples([data / "eval/reddit.jsonl.gz", data / "eval/game_chat.jsonl.gz"])
    pipeline, random = load_pipeline(None), np.random.default_rng(0)

    def sample(judge):
        examples = pool.take(random.choice(len(pool), SIZE))
        return judge_examples(judge, examples, lambda *_: None)

    inside = []
    for goal in GOALS:
        gaps = []
        for _ in range(TRIALS):
            stated = as_json(tune(sample(pipeline), goal, Setting(), 1, sample))
            config = Config.model_validate(tomllib.loads(stated["toml"]))
            new = sample(Pipeline(config, pipeline.model))
            counts = Confusion.of(new.abusive == 1, new.actions != ALLOW)
            real = counts.figure(goal.figure) if goal.needs_labels else sum(new.actions == REVIEW)
            low, high = stated["intervals"][goal.figure]
            inside.append(low <= real <= high)
            gaps.append((real - stated[goal.figure]) / (high - low))
            assert goal.met_by(np.array(stated[goal.figure]))
        assert abs(np.mean(gaps)) < 0.3, f"{goal} is missed on average"
    assert np.mean(inside) >= 0.88
