"""What a model makes of a batch of texts as they were received: markup, phrases and all."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from features.compile.lanes import Table
from features.markup import Markup, render
from features.markup.rendered import Rendered, Span, blank
from features.phrases import Matches, PhraseHit, PhraseMatcher, Phrases
from models.linear.spans import find_spans, merge
from models.linear.weights import Scorer

Scores = NDArray[np.float64]
_KEPT_MATCHERS = 1024


class Assessment:
    """Scores have a row for each text and a column for each of the model's labels."""

    def __init__(self, scorer: Scorer, texts: Sequence[str], communities: list[int] | None) -> None:
        self.scores: Scores
        """Of all that a reader sees, apart from allowed phrases."""
        self.own_scores: Scores
        """The same without quotations. It is `scores` itself if no text has any."""
        self.blocked: dict[int, list[PhraseHit]] = {}
        self.texts = texts
        """What was scored."""
        self._scorer, self._communities = scorer, communities
        self._rendered: dict[int, Rendered] = {}

    def spans(self, rows: Sequence[int]) -> list[list[Span]]:
        """The offending words and blocked phrases, in the texts as received."""
        spans = find_spans(self._scorer, [self.texts[row] for row in rows], self._of(rows))
        if self._rendered or self.blocked:
            for row, found in zip(rows, spans, strict=True):
                if rendered := self._rendered.get(row):
                    found[:] = (rendered.to_source(*span) for span in found)
                found[:] = merge(
                    [*found, *((hit.start, hit.end) for hit in self.blocked.get(row, ()))]
                )
        return spans

    def _of(self, rows: Sequence[int]) -> list[int] | None:
        return self._communities and [self._communities[row] for row in rows]

    def render(self, markup: Markup) -> None:
        found = ((row, render(text, markup)) for row, text in enumerate(self.texts))
        self._rendered = {row: rendered for row, rendered in found if rendered}
        self._replace({row: rendered.text for row, rendered in self._rendered.items()})

    def apply(self, matches: Mapping[int, Matches]) -> None:
        for row, (_, hits) in matches.items():
            if hits and (rendered := self._rendered.get(row)):
                own = blank(rendered.text, rendered.quotations)
                hits = [
                    PhraseHit(phrase, *rendered.to_source(start, end), own[start:end].isspace())
                    for phrase, start, end, _ in hits
                ]
            if hits:
                self.blocked[row] = hits
        self._replace(
            {row: blank(self.texts[row], m.allowed) for row, m in matches.items() if m.allowed}
        )

    def score(self, calibrate: Callable[[Table], Scores]) -> None:
        self.scores = self.own_scores = calibrate(
            self._scorer.logits(self.texts, self._communities)
        )
        own = {
            row: blank(self.texts[row], quotations)
            for row, rendered in self._rendered.items()
            if (quotations := rendered.quotations)
        }
        if own:
            rows = list(own)
            scores = calibrate(self._scorer.logits(list(own.values()), self._of(rows)))
            # A friendly quotation must not soften the author's own words either.
            self.scores[rows] = np.maximum(self.scores[rows], scores)
            self.own_scores = self.scores.copy()
            self.own_scores[rows] = scores

    def _replace(self, texts: Mapping[int, str]) -> None:
        if texts:
            self.texts = [texts.get(row, text) for row, text in enumerate(self.texts)]


class PhraseSearch:
    """Matches each text against its community's phrases."""

    def __init__(self, scorer: Scorer) -> None:
        self._matcher = lru_cache(_KEPT_MATCHERS)(partial(PhraseMatcher, scorer.reader.unfiltered))

    def find(
        self,
        texts: Sequence[str],
        communities: Sequence[str | None] | None,
        phrases: Mapping[str | None, Phrases],
    ) -> dict[int, Matches]:
        groups: dict[str | None, list[int]] = defaultdict(list)
        for row, community in enumerate(communities or [None] * len(texts)):
            groups[community if community in phrases else None].append(row)
        matches: dict[int, Matches] = {}
        for community, rows in groups.items():
            if phrases.get(community, Phrases()) != Phrases():
                found = self._matcher(phrases[community]).find([texts[row] for row in rows])
                matches |= {rows[at]: match for at, match in found.items()}
        return matches
