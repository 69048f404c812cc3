"""A small transformer that reads a comment for its meaning, run with ONNX Runtime.

A comment is cut into windows of tokens. Each head's logit is the highest of any window, so friendly
text around an attack cannot hide it. What this module computes is part of the model format.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import parent_process
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.errors import FlaglineError, needs_extra

WINDOW = 96
"""Tokens that are read at once, the two that mark the start and the end included."""
START, END = 0, 2
LONGEST = 4000
"""Characters of a text that are read. This bounds the cost of a comment."""

_TEXT_TOKENS = WINDOW - 2
_OVERLAP = 14  # tokens, so that a short sentence stands whole in some window
_MOST_THREADS = 8  # beyond that, tokenising is the limit
_BATCH_TOKENS = 256  # so that a layer's values stay in the processor's cache


class Encoding(NamedTuple):
    logits: NDArray[np.float32]
    """A row for each text, and a column for each of the encoder's `heads`."""
    embeddings: NDArray[np.float32]
    """Of each text's window with the highest first logit. Each column has a variance of about 1."""


class Encoder:
    def __init__(self, graph: bytes, tokenizer: bytes) -> None:
        """`graph` is an ONNX model, and `tokenizer` the JSON of the `tokenizers` library."""
        with needs_extra("deep", "A deep model"):
            import onnxruntime
            import tokenizers

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the matrices are too small to share out
        # The graph is optimised already, and the library's own fusions would slow it down.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            parsed = tokenizers.Tokenizer.from_str(tokenizer.decode())
            # Version 1 must compile it. `transformers` still holds many installs at 0.x.
            self._tokenizer = parsed.compile() if hasattr(parsed, "compile") else parsed
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # the libraries' errors share no narrower class
            raise FlaglineError(f"The model's encoder cannot be loaded: {error}") from error
        self.heads = tuple(self._session.get_modelmeta().custom_metadata_map["heads"].split())
        self.width: int = self._session.get_outputs()[1].shape[1]

    def encode(self, texts: Sequence[str]) -> Encoding:
        """A text's result never depends on the others: only windows of one length share a batch."""
        windows: list[list[int]] = []
        starts = []
        for text in texts:
            starts.append(len(windows))
            windows += self._windows(text)
        logits = np.empty((len(windows), len(self.heads)), np.float32)
        embeddings = np.empty((len(windows), self.width), np.float32)

        def run(rows: list[int]) -> None:
            tokens = np.array([windows[row] for row in rows], np.int64)
            logits[rows], embeddings[rows] = self._session.run(None, {"tokens": tokens})

        _on_all_cores(run, list(_batches(windows)))
        if len(windows) == len(texts):
            return Encoding(logits, embeddings)
        parts = np.split(logits[:, 0], starts[1:])
        worst = np.add(starts, [part.argmax() for part in parts])
        return Encoding(np.maximum.reduceat(logits, starts), embeddings[worst])

    def _windows(self, text: str) -> list[list[int]]:
        """As few as cover the text, all of one length."""
        valid = text[:LONGEST].encode(errors="replace").decode()  # without lone surrogates
        tokens = self._tokenizer.encode(valid).ids[: LONGEST // 2]
        count = max(1, -((_OVERLAP - len(tokens)) // (_TEXT_TOKENS - _OVERLAP)))
        step = -((_OVERLAP - len(tokens)) // count)
        size = step + _OVERLAP
        firsts = (min(number * step, len(tokens) - size) for number in range(count))
        return [[START, *tokens[first : first + size], END] for first in firsts]


def _on_all_cores(run: Callable[[list[int]], None], batches: list[list[int]]) -> None:
    """ONNX Runtime releases the GIL. A child process keeps to one core, since it has siblings."""
    if len(batches) < 2 or parent_process() or (cores := _cores()) < 2:
        for batch in batches:
            run(batch)
    else:
        with ThreadPoolExecutor(min(cores, _MOST_THREADS)) as pool:
            list(pool.map(run, batches))


def _cores() -> int:
    from joblib import cpu_count  # it heeds CPU affinity and a container's quota

    return int(cpu_count())


def _batches(windows: Sequence[Sequence[int]]) -> Iterator[list[int]]:
    by_length = defaultdict(list)
    for row, window in enumerate(windows):
        by_length[len(window)].append(row)
    for length, rows in by_length.items():
        size = _BATCH_TOKENS // length
        yield from (rows[at : at + size] for at in range(0, len(rows), size))
