"""A check that stops a broken model from going live: it must allow plainly harmless comments."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from features.errors import FlaglineError
from models.model import Model
from models.scorer import Scorer

MOST_FLAGGED = 1 / 3
_MOST_COMMUNITIES = 100


def check_harmless(model: Scorer, name: str, remedy: str, communities: Sequence[str] = ()) -> None:
    """Raises `FlaglineError` if its own thresholds flag many, in general or in a community.

    `name` and the sentence `remedy`, which says how to insist, are for the message.
    """
    texts = Path(__file__).with_suffix(".txt").read_text("utf-8").splitlines()
    own = model.communities if isinstance(model, Model) else ()
    places = list(dict.fromkeys([None, *communities, *own]))[:_MOST_COMMUNITIES]
    scores = model.score(texts * len(places), [place for place in places for _ in texts])
    levels = [
        min((level for level in model.thresholds[label] if level is not None), default=np.inf)
        for label in scores.names
    ]
    hits = (scores.values >= levels).reshape(len(places), len(texts), -1)
    for place, found in zip(places, hits, strict=True):
        if (flagged := np.flatnonzero(found.any(axis=1))).size > MOST_FLAGGED * len(texts):
            where = f" in the community {place!r}" if place else ""
            label = scores.names[found.sum(axis=0).argmax()]
            raise FlaglineError(
                f"{name} flags {flagged.size} of {len(texts)} plainly harmless comments{where}, "
                f'such as "{texts[flagged[0]]}", mostly for {label}. Were its labels inverted, or '
                f"were few of them harmless? 1 means {label} and 0 harmless. {remedy}"
            )
