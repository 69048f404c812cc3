"""From texts as they were received to scores: markup is rendered and phrases are found first."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, count, repeat

import numpy as np

from features.language import identify
from features.links import Link, find_links, may_hold_a_link, target_host
from features.markup import Markup, render_all, render_parts
from features.markup.rendered import Rendered, Span, blank
from features.phrases import Matches, PhraseHit, PhraseMatcher, Phrases
from models.scorer import Communities, Scorer, Scores
from models.storage import load_model
from worker.inputs.events import Comment

MAX_SPANS = 500


@dataclass
class Assessment:
    model: Scorer
    visible: Sequence[str]
    """The text that a reader sees."""
    texts: Sequence[str]
    """What was scored: the same, with allowed phrases blanked out."""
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
        return list(map(self.in_source, rows, spans)) if self.rendered else spans

    def in_source(self, row: int, spans: list[Span]) -> list[Span]:
        """From places in the visible text to places in the text as received."""
        rendered = self.rendered.get(row)
        return [rendered.to_source(*span) for span in spans] if rendered else spans

    def is_quoted(self, row: int, spans: Iterable[Span]) -> bool:
        """Whether all these places in the text as received lie within quotations."""
        if not (rendered := self.rendered.get(row)) or not (quotations := rendered.quotations):
            return False
        edges = [edge for span in merge_spans(self.in_source(row, quotations)) for edge in span]
        return all(bisect_right(edges, at) % 2 for start, end in spans for at in (start, end - 1))

    def languages(self, rows: Sequence[int]) -> list[str | None]:
        return identify([self.visible[row] for row in rows])

    @cached_property
    def links(self) -> dict[int, list[Link]]:
        """Those that a reader sees and the targets in markup, placed in the text as received."""
        links: dict[int, list[Link]] = defaultdict(list)
        for row, rendered in self.rendered.items():
            for target, start, end in rendered.links:
                if (host := target_host(target)) or target.lower().startswith("mailto:"):
                    links[row].append(Link(start, end, host))
        for row in compress(count(), map(may_hold_a_link, self.visible)):
            # A link whose text is its own address is one link.
            targets = Counter(link.host for link in links.get(row, ()))
            for link in find_links(self.visible[row]):
                targets[link.host] -= 1
                is_allowed_phrase = self.texts[row][link.start : link.end].isspace()
                if targets[link.host] < 0 and not is_allowed_phrase:
                    [(start, end)] = self.in_source(row, [(link.start, link.end)])
                    links[row].append(link._replace(start=start, end=end))
        return dict(links)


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

    def assess_comments(self, comments: Sequence[Comment]) -> Assessment:
        texts, communities = [c.text for c in comments], [c.community for c in comments]
        markup = (comments and comments[0].markup) or self._markup  # a batch is from one file
        if markup != "plain" and any(comment.text_fields for comment in comments):
            return self._assess(texts, communities, _render_fields(comments, markup))
        return self._assess(texts, communities, render_all(texts, markup))

    def assess(self, texts: Sequence[str], communities: Communities = None) -> Assessment:
        return self._assess(texts, communities, render_all(texts, self._markup))

    def _assess(
        self, texts: Sequence[str], communities: Communities, rendered: dict[int, Rendered]
    ) -> Assessment:
        visible = _replaced(texts, {row: shown.text for row, shown in rendered.items()})

        matches = self._find_phrases(visible, communities)
        blocked = {
            row: _in_source(found.blocked, rendered.get(row))
            for row, found in matches.items()
            if found.blocked
        }
        allowed = {row: blank(visible[row], m.allowed) for row, m in matches.items() if m.allowed}
        texts = _replaced(visible, allowed)

        scores = own_scores = self._model.score(texts, communities)
        if quoting := [row for row, shown in rendered.items() if shown.quotations]:
            own_texts = [blank(texts[row], rendered[row].quotations) for row in quoting]
            own = self._model.score(own_texts, _of_rows(communities, quoting)).values
            # A friendly quotation must not soften the author's own words either.
            scores.values[quoting] = np.maximum(scores.values[quoting], own)
            own_scores = replace(scores, values=scores.values.copy())
            own_scores.values[quoting] = own
        return Assessment(
            model=self._model,
            visible=visible,
            texts=texts,
            communities=communities,
            rendered=rendered,
            blocked=blocked,
            scores=scores,
            own_scores=own_scores,
        )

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


def _render_fields(comments: Sequence[Comment], markup: Markup) -> dict[int, Rendered]:
    """A platform shows text fields apart, so markup that a title leaves open hides nothing."""
    starts = ([start for _, start in comment.text_fields] or [0] for comment in comments)
    found = map(render_parts, (comment.text for comment in comments), starts, repeat(markup))
    return {row: rendered for row, rendered in enumerate(found) if rendered}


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
