"""Several models as one scorer: each text goes to its community's model."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from features.markup.rendered import Span
from models.scorer import Communities, Scorer, Scores


class CommunityModels:
    """It has every score that any of its models gives. All else is the usual model's."""

    def __init__(self, usual: Scorer, own: Mapping[str | None, Scorer]) -> None:
        self._usual, self._own = usual, own
        self.id, self.reader = usual.id, usual.reader
        self.thresholds, self.evidence = usual.thresholds, usual.evidence
        models = [usual, *own.values()]
        self.labels = tuple(dict.fromkeys(label for model in models for label in model.labels))

    def score(self, texts: Sequence[str], communities: Communities = None) -> Scores:
        values = np.full((len(texts), len(self.labels)), np.nan)
        ids = np.empty(len(texts), object)
        for model, rows, names in self._groups(communities or [None] * len(texts)):
            scores = model.score([texts[row] for row in rows], names)
            values[np.ix_(rows, list(map(self.labels.index, scores.names)))] = scores.values
            ids[rows] = model.id
        return Scores(self.labels, values, ids.tolist())

    def spans(
        self,
        texts: Sequence[str],
        communities: Communities = None,
        causes: Sequence[Sequence[str]] | None = None,
    ) -> list[list[Span]]:
        spans: dict[int, list[Span]] = {}
        for model, rows, names in self._groups(communities or [None] * len(texts)):
            its_causes = causes and [causes[row] for row in rows]
            found = model.spans([texts[row] for row in rows], names, its_causes)
            spans.update(zip(rows, found, strict=True))
        return [spans[row] for row in range(len(texts))]

    def _groups(
        self, communities: Sequence[str | None]
    ) -> Iterator[tuple[Scorer, list[int], Communities]]:
        groups: dict[Scorer, list[int]] = defaultdict(list)
        for row, community in enumerate(communities):
            groups[self._own.get(community, self._usual)].append(row)
        for model, rows in groups.items():
            yield model, rows, [communities[row] for row in rows]
