"""Grades of toxic, where the corpora know one.

Their labellers mark "holy shit" as they mark "you are a moron". Moderators do not, and an insult
aimed at the reader must still be flagged after a long friendly text has taken its leeway off.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.text.reader import Reader
from features.text.words.dictionary import CLASS
from models.labels import LABELS
from models.shipped.build.corpora import Rows

CASUAL = 0.8
"""Swearing at nobody counts this much as `toxic`."""
INSULTING = 1.0
"""A toxic row with an insulting word is fitted as if its `toxic` logit were this much lower..."""
AIMED = np.array([3.5, 5, 2.5, 7, 3.5, 2.5], np.float32)
"""...and abuse that is aimed at the reader or at a group by this much, for each of `LABELS`."""

_GENERATED_THREATS = 14.0  # times their usual cost: the corpora hold few threats without swearing
_GENERATED_HARMLESS = 0.25  # in `toxic` and `insult`, where real rows say it better
_SWEARING = {"profanity", "mild_profanity", "sexual", "sex"}
_ABUSE = {"insult", "vulgar_insult", "slur", "insulting", "violence"}
_INSULTS = {"insult", "insulting", "accusation", "negative"}
_READER = {"you", "yourself"}
_PERSONAL = _ABUSE | _READER | {"your", "identity"}
_NEAR = 4  # words
_ATTACKS = [LABELS.index(label) for label in ("insult", "threat", "identity_attack")]


class Graded(NamedTuple):
    """Each with a column for each of `LABELS`."""

    targets: NDArray[np.float32]
    costs: NDArray[np.float32]
    offsets: NDArray[np.float32]


def grade(reader: Reader, rows: Rows) -> Graded:
    casual, insulting, aimed = np.array(
        [
            (_is_casual(classes), not _INSULTS.isdisjoint(classes), _is_aimed(classes))
            for classes in _classes(reader, rows.texts)
        ]
    ).T
    targets = rows.targets.copy()
    targets[casual & ~(rows.labels[:, _ATTACKS] == 1).any(axis=1), 0] *= CASUAL
    targets[rows.labels[:, 0] == 0] = np.nan_to_num(targets[rows.labels[:, 0] == 0])
    generated = rows.corpora == "sentences"
    costs = ~np.isnan(targets) * rows.costs[:, None]
    costs[generated, LABELS.index("threat")] *= _GENERATED_THREATS
    costs[generated & (rows.labels[:, 0] < 1), :2] *= _GENERATED_HARMLESS
    margins = np.zeros_like(targets)
    margins[insulting, 0] = INSULTING
    margins[aimed | generated | (rows.labels[:, LABELS.index("identity_attack")] == 1)] = AIMED
    return Graded(np.nan_to_num(targets), costs, -margins * (rows.labels == 1))


def _classes(reader: Reader, texts: list[str]) -> Iterator[list[str]]:
    names = np.array(reader.lexicon.classes, object)
    for _, reading in reader.read(texts):
        classes = names[reader.words["traits"][reading.tokens["slot"]] & CLASS].tolist()
        yield from (classes[start:end] for start, end in pairwise(reading.token_ends))


def _is_casual(classes: list[str]) -> bool:
    return not _SWEARING.isdisjoint(classes) and _PERSONAL.isdisjoint(classes)


def _is_aimed(classes: list[str]) -> bool:
    return any(
        name in _ABUSE and not _READER.isdisjoint(classes[max(0, at - _NEAR) : at + _NEAR + 1])
        for at, name in enumerate(classes)
    )
