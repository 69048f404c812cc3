"""The policy: what a comment's text earns, and what its history can add.

The text decides first. A score over a threshold or a blocked phrase flags it, but only the
author's own words, not a quotation, can hide it or earn a strike. History can then lift an allowed
comment to review, and no further, unless its text is clean.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from models.labels import Threshold
from models.linear.model import Model
from models.scoring import Assessment, Scores
from worker.config import Config
from worker.config.policy import CLEAN_BELOW
from worker.history.evidence import with_history
from worker.history.ledger import Histories
from worker.messages.comments import Comment
from worker.messages.verdicts import ALLOW, REVIEW, Reason
from worker.rules.rules import Rules
from worker.rules.thresholds import NEVER, levels

LETTER = re.compile(r"[^\W\d_]")


class Scored(NamedTuple):
    """A batch, and what its texts alone earned."""

    comments: Sequence[Comment]
    assessment: Assessment
    actions: NDArray[np.int8]
    strikes: NDArray[np.bool_]


class Policy:
    def __init__(self, config: Config, model: Model) -> None:
        """Raises `ConfigError` if the config does not fit the model."""
        self.model = model
        defaults = {label: model.thresholds[label] for label in model.labels}
        self._rules: dict[str | None, Rules] = {None: Rules.merge(defaults, [config])}
        for name, community in config.communities.items():
            self._rules[name] = Rules.merge(defaults, [config, community])
        self._numbers = {name: number for number, name in enumerate(self._rules)}
        self._levels = [[levels(t) for t in r.thresholds.values()] for r in self._rules.values()]
        self._flag_at, self._hide_at = np.array(self._levels).transpose(2, 0, 1).copy()

        phrases = {name: rules.phrases for name, rules in self._rules.items()}
        self.phrases = phrases if any(p.allowed or p.blocked for p in phrases.values()) else None
        self._has_repeat_rule = any(r.repeat_review != NEVER for r in self._rules.values())
        self.uses_history = self._has_repeat_rule or bool(model.evidence)
        """Whether history can change an action."""
        self.id = self._content_hash(config)

    def thresholds(self, community: str | None = None) -> Mapping[str, Threshold]:
        return self._rules_of(community).thresholds

    def levels_for(self, communities: Iterable[str | None]) -> tuple[Scores, Scores]:
        """The lowest scores that flag and that hide: a row for each comment, or one for all."""
        if len(self._rules) == 1:
            return self._flag_at, self._hide_at
        numbers = [self._numbers.get(community, 0) for community in communities]
        return self._flag_at[numbers], self._hide_at[numbers]

    def judge_text(self, comments: Sequence[Comment], assessment: Assessment) -> Scored:
        flag_at, hide_at = self.levels_for(comment.community for comment in comments)
        own = assessment.own_scores
        flagged = strikes = np.asarray((own >= flag_at).any(axis=1))
        if assessment.scores is not own:
            flagged = strikes | (assessment.scores >= flag_at).any(axis=1)
        actions = flagged.astype(np.int8)
        if rows := flagged.nonzero()[0].tolist():
            actions += (own >= hide_at).any(axis=1)
            for row in rows:
                if not LETTER.search(comments[row].text):
                    actions[row], strikes[row] = ALLOW, False
        if assessment.blocked:
            np.maximum(actions, self.phrase_actions(comments, assessment), out=actions)
            for row, hits in assessment.blocked.items():
                strikes[row] |= any(not hit.quoted for hit in hits)
        return Scored(comments, assessment, actions, strikes)

    def phrase_actions(
        self, comments: Sequence[Comment], assessment: Assessment
    ) -> NDArray[np.int8]:
        actions = np.zeros(len(comments), np.int8)
        for row, hits in assessment.blocked.items():
            action = self._rules_of(comments[row].community).blocked_action
            actions[row] = max((REVIEW if hit.quoted else action for hit in hits), default=ALLOW)
        return actions

    def text_reasons(self, scored: Scored, rows: Sequence[int]) -> Iterator[list[Reason]]:
        """Why the text of each row was flagged."""
        assessment, labels = scored.assessment, self.model.labels
        seen = own = assessment.scores[rows].tolist()
        if assessment.own_scores is not assessment.scores:
            own = assessment.own_scores[rows].tolist()
        for row, its_seen, its_own in zip(rows, seen, own, strict=True):
            its_levels = self._levels[self._numbers.get(scored.comments[row].community, 0)]
            reasons = []
            for label, score, own_score, (flag_at, hide_at) in zip(
                labels, its_seen, its_own, its_levels, strict=True
            ):
                if own_score >= flag_at:
                    level = hide_at if own_score >= hide_at else flag_at
                    reasons.append(Reason("threshold", label, own_score, level))
                elif score >= flag_at:
                    reasons.append(Reason("threshold", label, score, flag_at, quoted=True))
            if hits := assessment.blocked.get(row):
                quoted = {hit.phrase: True for hit in hits}
                quoted |= {hit.phrase: False for hit in hits if not hit.quoted}
                reasons += [Reason("blocked_phrase", phrase=p, quoted=q) for p, q in quoted.items()]
            yield reasons

    def history_reasons(self, scored: Scored, histories: Histories) -> dict[int, list[Reason]]:
        """The allowed rows that history lifts to review, and why."""
        toxic = scored.assessment.own_scores[:, 0]
        rows = np.flatnonzero((toxic >= CLEAN_BELOW) & (scored.actions == ALLOW))
        scores = chances = toxic[rows]
        if self.model.evidence:
            chances = with_history(scores, histories.counts[rows], self.model.evidence)
        columns = rows, scores, chances, histories.authors[rows, 1]
        lifted = {}
        for row, score, chance, strikes in zip(*(c.tolist() for c in columns), strict=True):
            comment = scored.comments[row]
            reasons = self._rules_of(comment.community).history_reasons(score, chance, strikes)
            if reasons and LETTER.search(comment.text):
                lifted[row] = reasons
        return lifted

    def _rules_of(self, community: str | None) -> Rules:
        return self._rules.get(community) or self._rules[None]

    def _content_hash(self, config: Config) -> str:
        """Of what is in force, so that layout, order and unrelated keys do not change it."""
        rules = {name: rules for name, rules in self._rules.items() if name is not None}
        window = config.history.window_days if self.uses_history else None
        content = [self._rules[None], rules, config.input.markup, window]
        return hashlib.sha256(msgspec.json.encode(content, order="sorted")).hexdigest()[:16]
