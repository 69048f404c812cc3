"""Readings as sparse rows, for training."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from features.compile import compiled, entry_point
from features.text.buckets import RESERVED, Buckets
from features.text.reader import Reader
from features.text.walk import Reading


class _ByToken(NamedTuple):
    buckets: Buckets
    ends: NDArray[np.int64]
    """Token i has `buckets[ends[i] : ends[i + 1]]`."""


class RowBuilder:
    """Sums each text's features by bucket. Not thread-safe."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._places = np.zeros(reader.buckets, np.int32)

    def rows(self, reading: Reading) -> csr_array:
        """A row for each of the reading's texts. Echoes do not count."""
        texts = len(reading.whole_values)
        own, context = _token_buckets(self._reader, reading)
        most = len(own.buckets) + len(context.buckets) + 2 * RESERVED * texts
        values, buckets = np.empty(most, np.float32), np.empty(most, np.int32)
        ends = np.zeros(texts + 1, np.int32)
        _sum_rows(reading, own, context, self._places, values, buckets, ends)
        return csr_array(
            (values[: ends[-1]].copy(), buckets[: ends[-1]].copy(), ends),
            (texts, self._reader.buckets),
        )


def token_rows(reader: Reader, reading: Reading) -> csr_array:
    """A row for each token of the reading."""
    shape = len(reading.tokens), reader.buckets
    own, context = (
        csr_array((np.ones(len(buckets), np.float32), buckets, ends), shape)
        for buckets, ends in _token_buckets(reader, reading)
    )
    return own + context


def compact(rows: csr_array) -> tuple[NDArray[np.intp], csr_array]:
    """The columns in use, those of the whole text always among them, and the rows over them."""
    used = np.zeros(rows.shape[1], np.bool_)
    used[:RESERVED] = used[rows.indices] = True
    columns = np.cumsum(used, dtype=np.int32) - 1
    shape = (rows.shape[0], columns[-1] + 1)
    ends = rows.indptr.astype(np.int32)
    return np.flatnonzero(used), csr_array((rows.data, columns[rows.indices], ends), shape)


def _token_buckets(reader: Reader, reading: Reading) -> tuple[_ByToken, _ByToken]:
    """Those of each token's word, and those of its contexts."""
    buckets, owners = reading.contexts
    order = owners.argsort(kind="stable")
    ends = owners[order].searchsorted(np.arange(len(reading.tokens) + 1))
    own = reader.word_buckets(reader.words[reading.tokens["slot"]])
    return _ByToken(*own), _ByToken(buckets[order], ends)


@compiled
def _add(
    found: Buckets,
    value: np.float32,
    places: NDArray[np.int32],
    values: NDArray[np.float32],
    buckets: Buckets,
    start: int,
    end: int,
) -> int:
    """Add to the row in `start:end`. A bucket's place may be left over from another row."""
    for bucket in found:
        place = places[bucket]
        if start <= place < end and buckets[place] == bucket:
            values[place] += value
        else:
            places[bucket], buckets[end], values[end] = end, bucket, value
            end += 1
    return end


@entry_point
def _sum_rows(
    reading: Reading,
    own: _ByToken,
    context: _ByToken,
    places: NDArray[np.int32],
    values: NDArray[np.float32],
    buckets: Buckets,
    ends: NDArray[np.int32],
) -> None:
    end, one = 0, np.float32(1)
    for text in range(len(ends) - 1):
        start = end
        for at in range(2 * RESERVED):
            whole, value = (
                reading.whole_buckets[text, at : at + 1],
                reading.whole_values[text, at % RESERVED],
            )
            if whole[0] >= 0 and value:
                end = _add(whole, value, places, values, buckets, start, end)
        for at in range(reading.token_ends[text], reading.token_ends[text + 1]):
            if not reading.tokens[at].echo:
                for part in (own, context):
                    found = part.buckets[part.ends[at] : part.ends[at + 1]]
                    end = _add(found, one, places, values, buckets, start, end)
        ends[text + 1] = end
