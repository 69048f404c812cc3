"""From texts as they were received to scores: markup is rendered and phrases are found first."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from features.markup import Markup, render
from features.markup.rendered import Rendered, Span, blank
from features.phrases import Matches, PhraseHit, PhraseMatcher, Phrases
from models.file import load_model
from models.scorer import Communities, Scorer, Scores

MAX_SPANS = 500


@dataclass(slots=True)
class Assessment:
    model: Scorer
    texts: Sequence[str]
    """What was scored: the text that a reader sees, with allowed phrases blanked out."""
    communities: Communities
    rendered: dict[int, Rendered]
    """For the rows that have markup."""
    blocked: dict[int, list[PhraseHit]]
    scores: Scores
    own_scores: Scores
    """Without quotations. It is `scores` itself if no text has any."""

    def spans(
        self, rows: Sequence[int], causes: Sequence[Sequence[str]] | None = None
    ) -> list[list[Span]]:
        """The words behind these rows' scores, in the texts as received, the worst first."""
        texts = [self.texts[row] for row in rows]
        spans = self.model.spans(texts, _of_rows(self.communities, rows), causes)
        if self.rendered:
            for row, found in zip(rows, spans, strict=True):
                if rendered := self.rendered.get(row):
                    found[:] = (rendered.to_source(*span) for span in found)
        return spans


class Assessor:
    """A text gets its community's `phrases` if there are any, else those under `None`."""

    def __init__(
        self,
        model: Scorer,
        markup: Markup = "plain",
        phrases: Mapping[str | None, Phrases] | None = None,
    ) -> None:
        self._model, self._markup = model, markup
        self._phrases = phrases or {}

    def assess(self, texts: Sequence[str], communities: Communities = None) -> Assessment:
        rendered = self._render(texts)
        texts = _replaced(texts, {row: shown.text for row, shown in rendered.items()})

        matches = self._find_phrases(texts, communities)
        blocked = {
            row: _in_source(found.blocked, rendered.get(row))
            for row, found in matches.items()
            if found.blocked
        }
        allowed = {row: blank(texts[row], m.allowed) for row, m in matches.items() if m.allowed}
        texts = _replaced(texts, allowed)

        scores = own_scores = self._model.score(texts, communities)
        if quoting := [row for row, shown in rendered.items() if shown.quotations]:
            own_texts = [blank(texts[row], rendered[row].quotations) for row in quoting]
            own = self._model.score(own_texts, _of_rows(communities, quoting)).values
            # A friendly quotation must not soften the author's own words either.
            scores.values[quoting] = np.maximum(scores.values[quoting], own)
            own_scores = replace(scores, values=scores.values.copy())
            own_scores.values[quoting] = own
        return Assessment(self._model, texts, communities, rendered, blocked, scores, own_scores)

    def _render(self, texts: Sequence[str]) -> dict[int, Rendered]:
        if self._markup == "plain":
            return {}
        found = ((row, render(text, self._markup)) for row, text in enumerate(texts))
        return {row: shown for row, shown in found if shown}

    def _find_phrases(self, texts: Sequence[str], communities: Communities) -> dict[int, Matches]:
        if not (matchers := self._matchers):
            return {}
        groups: dict[PhraseMatcher | None, list[int]] = defaultdict(list)
        for row, community in enumerate(communities or [None] * len(texts)):
            groups[matchers.get(community) or matchers.get(None)].append(row)
        matches: dict[int, Matches] = {}
        for matcher, rows in groups.items():
            if matcher:
                found = matcher.find([texts[row] for row in rows])
                matches |= {rows[at]: match for at, match in found.items()}
        return matches

    @cached_property
    def _matchers(self) -> dict[str | None, PhraseMatcher]:
        """Communities with the same phrases share one."""
        wanted = {name: phrases for name, phrases in self._phrases.items() if phrases != Phrases()}
        if not wanted:
            return {}
        reader = self._model.reader or load_model().reader
        shared = {phrases: PhraseMatcher(reader, phrases) for phrases in set(wanted.values())}
        return {name: shared[phrases] for name, phrases in wanted.items()}


def worst_spans(text: str, spans: Sequence[Span]) -> list[Span]:
    """`MAX_SPANS` of spans that come worst first. One word, repeated, cannot push out the rest."""
    seen: Counter[str] = Counter()

    def times_seen(span: Span) -> int:
        words = text[slice(*span)].casefold()
        seen[words] += 1
        return seen[words]

    return sorted(spans, key=times_seen)[:MAX_SPANS]


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that overlap made one."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def _in_source(hits: list[PhraseHit], rendered: Rendered | None) -> list[PhraseHit]:
    if rendered is None:
        return hits
    own = blank(rendered.text, rendered.quotations)
    return [
        PhraseHit(phrase, *rendered.to_source(start, end), own[start:end].isspace())
        for phrase, start, end, _ in hits
    ]


def _replaced(texts: Sequence[str], changes: Mapping[int, str]) -> Sequence[str]:
    return [changes.get(row, text) for row, text in enumerate(texts)] if changes else texts


def _of_rows(communities: Communities, rows: Sequence[int]) -> Communities:
    return communities and [communities[row] for row in rows]
