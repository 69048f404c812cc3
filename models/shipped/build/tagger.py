"""The span tagger: a logistic regression on each token's features, from marked-up comments."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from features.markup.rendered import Span
from features.text.reader import Reader
from features.text.rows import token_rows
from features.text.tokens import Tokens
from models.linear.weights import WeightTable
from models.training.sgd import fit_map

_FROM_TOXIC = 0.05  # the prior's mean is this share of the toxic weight, for words not seen here
_VARIANCE = 0.02  # for each unit of mass
_CUT = -0.8  # the logit above which a word is marked


def characters(spans: Iterable[Span]) -> set[int]:
    return {at for start, end in spans for at in range(start, end)}


def span_f1(found: Sequence[Sequence[Span]], marked: Sequence[Sequence[Span]]) -> float:
    """SemEval-2021 Task 5's measure: F1 on characters, averaged over comments."""
    pairs = zip(map(characters, found), map(characters, marked), strict=True)
    return float(np.mean([2 * len(a & b) / (len(a) + len(b)) if a or b else 1.0 for a, b in pairs]))


def tags(tokens: Tokens, spans: Iterable[Span]) -> Iterator[bool]:
    marked = characters(spans)
    return (start in marked for start in tokens["start"].tolist())


def fit_tagger(
    reader: Reader, table: WeightTable, texts: Sequence[str], spans: Sequence[Sequence[Span]]
) -> None:
    """Fill `table.tagger`."""
    parts: list[csr_array] = []
    labels: list[bool] = []
    costs: list[NDArray[np.float64]] = []
    for rows, reading in reader.read(texts):
        parts.append(token_rows(reader, reading))
        for marked, (start, end) in zip(spans[rows], pairwise(reading.token_ends), strict=True):
            found = list(tags(reading.tokens[start:end], marked))
            labels += found
            # The measure weighs comments alike, so one with many marked words must not count more.
            costs.append(np.where(found, 1 / max(1, sum(found)) ** 0.5, 1.0))
    features = vstack(parts, format="csr").astype(np.float32)
    count = features.shape[0]
    features += csr_array(
        (
            np.ones(count, np.float32),
            np.zeros(count, np.int32),
            np.arange(count + 1, dtype=np.int32),
        ),
        features.shape,
    )
    features.indices = features.indices.astype(np.int32)
    mean = _FROM_TOXIC * table.values[:, 0]
    variances = _VARIANCE * table.masses
    variances[0] = 1
    columns = labels, np.concatenate(costs), variances, features @ mean
    change = fit_map(features, *(np.array(column, np.float32)[:, None] for column in columns))
    table.tagger[:] = mean + change[:, 0]
    table.tagger[0] -= _CUT
