"""Know the corpus first: documents, words, their frequencies and lengths, in bounded memory."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

_SAMPLE_CHARACTERS = 10_000_000
_SAMPLE_DOCUMENTS = 100_000
_COMMONEST = 10
_WORD = re.compile(r"\w+(?:['’]\w+)*")
_SENTENCE = re.compile(r"\w(?:[^.!?。\n]++|\.(?=\w))*+")


@dataclass(frozen=True)
class Corpus:
    documents: int
    sampled: int
    """The documents that the fields below describe: all, or an even sample of a large corpus."""
    words: int
    distinct_words: int
    distinct_share: float
    words_per_sentence: float
    words_per_document: float
    commonest: dict[str, int]


class CorpusCounter:
    """Keeps every n-th text, and doubles n whenever those outgrow the sample's size."""

    def __init__(self) -> None:
        self._sample: list[str] = []
        self._characters = 0
        self._documents = 0
        self._stride = 1

    def add(self, texts: Sequence[str]) -> None:
        chosen = texts[-self._documents % self._stride :: self._stride]
        self._documents += len(texts)
        self._sample.extend(chosen)
        self._characters += sum(map(len, chosen))
        while len(self._sample) > 1 and (
            self._characters > _SAMPLE_CHARACTERS or len(self._sample) > _SAMPLE_DOCUMENTS
        ):
            self._sample = self._sample[::2]
            self._characters = sum(map(len, self._sample))
            self._stride *= 2

    def describe(self) -> Corpus:
        frequencies: Counter[str] = Counter()
        sentences = 0
        for text in self._sample:
            frequencies.update(_WORD.findall(text.lower()))
            sentences += len(_SENTENCE.findall(text))
        words = frequencies.total()
        return Corpus(
            documents=self._documents,
            sampled=len(self._sample),
            words=words,
            distinct_words=len(frequencies),
            distinct_share=len(frequencies) / max(words, 1),
            words_per_sentence=words / max(sentences, 1),
            words_per_document=words / max(len(self._sample), 1),
            commonest=dict(frequencies.most_common(_COMMONEST)),
        )
