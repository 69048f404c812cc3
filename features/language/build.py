"""Makes weights.npz: `python -m features.language.build`. It needs the extra `rebuild`.

The training texts are a few words each, drawn at random by their frequency in one language.
"""

import unicodedata

import numba
import numpy as np
import wordfreq
from numpy.typing import NDArray

from features.compile import entry_point
from features.language import BUCKETS, LEARNED, UNIT, WEIGHTS, Tables, new_tables, read_features
from features.text.hashing import Chars, to_chars

_TEXTS, _WORDS, _ROUNDS = 100_000, 60_000, 30
_SOURCES = {"hr": "sh", "sr": "sh", "no": "nb", "tl": "fil"}
# How much more often a language is met, which decides short texts.
_PRIORS = {"en": 8} | dict.fromkeys("es pt de fr ru it id tr pl nl ar".split(), 2)
_SERBIAN = str.maketrans("abvgdđežzijklmnoprstćufhcčš", "абвгдђежзијклмнопрстћуфхцчш")


def _words(language: str) -> tuple[list[str], NDArray[np.float64]]:
    """Its words, and their cumulative shares. Rare words get more than their due."""
    frequencies = wordfreq.get_frequency_dict(_SOURCES.get(language, language))
    words = [word for word in frequencies if word.replace("'", "").isalpha()][:_WORDS]
    shares = np.cumsum(np.array([frequencies[word] for word in words]) ** 0.85)
    if language == "sr":
        words = [w.replace("lj", "љ").replace("nj", "њ").translate(_SERBIAN) for w in words]
    return words, shares / shares[-1]


def _without_accents(text: str) -> str:
    return unicodedata.normalize("NFD", text.replace("ı", "i").replace("ł", "l"))


@entry_point
def _features(tables: Tables, text: Chars) -> int:
    return read_features(tables, text)[0]


@numba.njit(fastmath=True)  # type: ignore[untyped-decorator]
def _step(
    weights: NDArray[np.float32], buckets: NDArray[np.int32], label: int, rate: float
) -> None:
    logits = np.zeros(weights.shape[1], np.float32)
    for bucket in buckets:
        logits += weights[bucket]
    errors = np.exp(logits - logits.max())
    errors /= errors.sum()
    errors[label] -= 1
    errors *= rate
    for bucket in buckets:
        weights[bucket] -= errors


def main() -> None:
    random, tables = np.random.default_rng(0), new_tables()
    sources = list(map(_words, LEARNED))
    priors = np.array([_PRIORS.get(language, 1) for language in LEARNED])
    weights = np.zeros((BUCKETS, len(LEARNED)), np.float32)
    for done in range(_ROUNDS):
        for label in random.choice(len(LEARNED), _TEXTS, p=priors / priors.sum()).tolist():
            words, shares = sources[label]
            chosen = shares.searchsorted(random.random(random.integers(1, 6))).tolist()
            text = " ".join([*(words[number] for number in chosen), ""])
            text = _without_accents(text) if random.random() < 0.2 else text
            count = _features(tables, to_chars(text))
            _step(weights, tables.features[:count], label, 0.1 * (1 - done / _ROUNDS))
    # Small weights are noise, and the file is far smaller without them.
    rounded = (weights * UNIT).round().clip(-127, 127)
    np.savez_compressed(WEIGHTS, weights=(rounded * (abs(rounded) > 1)).astype(np.int8))


if __name__ == "__main__":
    main()
