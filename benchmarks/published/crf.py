"""A linear-chain CRF that marks offending words, to measure the linear spans against.

It follows DEIM Forum 2016, C8-6: a token's features are its spelling, its first and last one to
four characters, its case, digits and symbols, and the dictionaries that hold it, and it sees four
tokens on either side. The kernel cuts the tokens, and the lexicon's classes are the dictionaries.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path
from time import process_time
from typing import NamedTuple

import pycrfsuite
import typer

from features.markup.rendered import Span
from features.text.lexicon import BAD, CLASS, COMMON
from features.text.reader import Reader
from models.shipped.build.corpora import read
from models.shipped.build.tagger import characters, span_f1
from models.storage import load_model

_REACH = 4
_AFFIXES = range(1, 5)
_MARKED, _PLAIN = "marked", "plain"
_SETTINGS = {"c1": 1.0, "c2": 1.0, "max_iterations": 60, "feature.minfreq": 2}
_LIKELY = 0.45  # chosen on a held-out part of the training set


class _Token(NamedTuple):
    span: Span
    own: list[str]
    shown: list[str]
    """The features that its neighbours see too."""


class CrfTagger:
    """Learns from texts and their marked spans. Not thread-safe."""

    def __init__(
        self, reader: Reader, texts: Sequence[str], spans: Sequence[Sequence[Span]]
    ) -> None:
        self._reader = reader
        trainer = pycrfsuite.Trainer(params=_SETTINGS, verbose=False)
        for tokens, marked in zip(self._tokens(texts), map(characters, spans), strict=True):
            tags = [_MARKED if token.span[0] in marked else _PLAIN for token in tokens]
            trainer.append(_in_context(tokens), tags)
        with tempfile.TemporaryDirectory() as folder:
            trainer.train(f"{folder}/crf")
            self._model = Path(folder, "crf").read_bytes()  # the tagger borrows these bytes
        self._tagger = pycrfsuite.Tagger()
        self._tagger.open_inmemory(self._model)

    def spans(self, texts: Sequence[str]) -> list[list[Span]]:
        """The words that are likely to be marked, else the likeliest one.

        The best whole path marks nothing in many toxic comments, so this takes the marginals.
        """
        return [self._spans(tokens) if tokens else [] for tokens in self._tokens(texts)]

    def _spans(self, tokens: list[_Token]) -> list[Span]:
        self._tagger.set(_in_context(tokens))
        chances = [self._tagger.marginal(_MARKED, at) for at in range(len(tokens))]
        least = min(_LIKELY, max(chances))
        runs = groupby(range(len(tokens)), lambda at: chances[at] >= least)
        marked = (list(run) for wanted, run in runs if wanted)
        return [(tokens[run[0]].span[0], tokens[run[-1]].span[1]) for run in marked]

    def _tokens(self, texts: Sequence[str]) -> Iterator[list[_Token]]:
        for rows, reading in self._reader.read(texts):
            for text, (first, last) in zip(texts[rows], pairwise(reading.token_ends), strict=True):
                found = reading.tokens[first:last][["slot", "start", "end"]].tolist()
                yield [self._token(slot, text, (start, end)) for slot, start, end in found]

    def _token(self, slot: int, text: str, span: Span) -> _Token:
        word, traits = self._reader.spelling(slot), int(self._reader.words["traits"][slot])
        written = text[slice(*span)]
        dictionaries = {
            f"in:{self._reader.lexicon.classes[traits & CLASS]}": traits & CLASS,
            "in:bad": traits & BAD,
            "in:common": traits & COMMON,
        }
        shapes = {
            "upper": written.isupper(),
            "title": written.istitle(),
            "digit": any(map(str.isdigit, written)),
            "symbol": not written.isalnum(),
        }
        affixes = [part for n in _AFFIXES for part in (f"^{word[:n]}", f"{word[-n:]}$")]
        shown = [f"={word}", *(name for name, holds in (dictionaries | shapes).items() if holds)]
        return _Token(span, ["bias", *affixes], shown)


def _in_context(tokens: list[_Token]) -> list[list[str]]:
    return [
        token.own
        + [
            f"{other - at}{feature}"
            for other in range(max(0, at - _REACH), min(len(tokens), at + _REACH + 1))
            for feature in tokens[other].shown
        ]
        for at, token in enumerate(tokens)
    ]


app = typer.Typer(add_completion=False)


@app.command()
def spans(data: Path, model: str = "default") -> None:
    """Compare the CRF's spans with the linear ones. DATA holds train/ and eval/."""
    linear = load_model(model)
    training, test = read(data, "train/toxic_spans"), read(data, "eval/toxic_spans")
    crf = CrfTagger(
        linear.reader, [row["text"] for row in training], [row["spans"] for row in training]
    )
    taggers: dict[str, Callable[[list[str]], list[list[Span]]]] = {
        "linear": linear.spans,
        "CRF": crf.spans,
    }
    texts, marked = [row["text"] for row in test], [row["spans"] for row in test]
    print(f"{'Spans':8}{'F1':>8}{'Comments a second':>20}")
    for name, tag in taggers.items():
        tag(texts[:1])  # loads the kernel
        start = process_time()
        found = tag(texts)
        speed = len(texts) / (process_time() - start)
        print(f"{name:8}{span_f1(found, marked):8.4f}{speed:20,.0f}")


if __name__ == "__main__":
    app()
