"""A trained model: everything that decides a text's scores."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from features.markup.rendered import Span
from features.recipe import Recipe
from features.text.alphabet import Alphabet
from features.text.buckets import REGIONS
from features.text.lexicon import Lexicon
from features.text.reader import Reader
from models.calibration import Calibration, to_scores
from models.deep import DeepWeigher, EncoderBlock
from models.labels import Threshold
from models.linear.spans import find_spans
from models.linear.weights import Columns, Weigher, Weights, WeightTable
from models.papers.recipe import PaperRecipe
from models.scorer import Communities, Scores

_SENTENCE = re.compile(r"(?:[^\s.!?。！？]++[ \t]*+|[.!?](?=\w)){1,40}[.!?。！？]*")
_MOST_SENTENCES = 40
_WORDS_SAW_IT = 1.0  # logits that the words must add to a deep model's score, to be marked


class Settings(msgspec.Struct, frozen=True):
    """All of a model that is not an array."""

    recipe: dict[str, Any]
    classes: tuple[str, ...]
    calibrations: dict[str, Calibration]
    thresholds: dict[str, Threshold]
    communities: tuple[str, ...]
    evidence: dict[str, float]
    community_calibrations: dict[str, dict[str, Calibration]] = {}


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    recipe: Recipe
    alphabet: Alphabet
    lexicon: Lexicon
    weights: Weights
    calibrations: Mapping[str, Calibration]
    """An entry for each score that the model gives, in the order of the weights' columns."""
    thresholds: Mapping[str, Threshold]
    communities: tuple[str, ...] = ()
    """Those with weights of their own. Any other gets the shared part."""
    evidence: Mapping[str, float] = field(default_factory=dict)
    """Weights for history as evidence."""
    encoder: EncoderBlock | None = None
    community_calibrations: Mapping[str, Mapping[str, Calibration]] = field(default_factory=dict)
    """They replace `calibrations` in a community that was trained by itself."""

    def __post_init__(self) -> None:
        if self.weights.values.shape[1] != len(self.calibrations):
            raise ValueError("each score needs a column of weights and a calibration")

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.calibrations)

    @cached_property
    def id(self) -> str:
        """A hash of the content."""
        return content_hash(self.contents())

    def __getstate__(self) -> dict[str, Any]:
        """For a process that is spawned, not forked. It makes a weigher and caches of its own."""
        return {"id": self.id, **{f.name: getattr(self, f.name) for f in fields(self)}}

    def with_evidence(self, evidence: Mapping[str, float]) -> Self:
        return replace(self, evidence=evidence)

    def with_thresholds(self, thresholds: Mapping[str, Threshold]) -> Self:
        return replace(self, thresholds=thresholds)

    def with_scores(self, labels: Sequence[str]) -> Self:
        """With just these scores, in this order. A new one has no weights and no thresholds."""
        values = np.zeros((len(self.weights.buckets), len(labels)), np.float16)
        for column, label in enumerate(labels):
            if label in self.labels:
                values[:, column] = self.weights.values[:, self.labels.index(label)]
        return replace(
            self,
            weights=self.weights._replace(values=values),
            calibrations={label: self.calibrations.get(label, Calibration()) for label in labels},
            thresholds={name: self.thresholds.get(name, Threshold(None, None)) for name in labels},
        )

    def for_training(self) -> Self:
        """The same model, but its encoder, and that of any model trained from it, remembers."""
        return replace(self, encoder=self.encoder.remembering()) if self.encoder else self

    @property
    def reader(self) -> Reader:
        return self.weigher.reader.unfiltered

    def score(self, texts: Sequence[str], communities: Communities = None) -> Scores:
        numbers = self.community_numbers(communities)
        return self.calibrate(self.weigher.logits(texts, numbers), numbers)

    def logits(self, texts: Sequence[str], communities: Communities = None) -> Columns:
        return self.weigher.logits(texts, self.community_numbers(communities))

    def calibrate(self, logits: Columns, numbers: Sequence[int] | None = None) -> Scores:
        """`numbers` are the rows' `community_numbers`."""
        scores, communities = np.empty(logits.shape), np.zeros(len(logits), np.int64)
        if numbers and self.community_calibrations:
            communities[:] = numbers
        to_scores(logits, communities, self._calibration_array, scores)
        return Scores(self.labels, scores, [self.id] * len(logits))

    def calibrations_in(self, community: str | None) -> dict[str, Calibration]:
        own = self.community_calibrations.get(community or "", {})
        return {label: own.get(label, shared) for label, shared in self.calibrations.items()}

    def spans(
        self,
        texts: Sequence[str],
        communities: Communities = None,
        causes: Sequence[Sequence[str]] | None = None,
    ) -> list[list[Span]]:
        """Where only an encoder saw the harm, no word is to blame, so its sentence is marked."""
        weigher, numbers = self.weigher, self.community_numbers(communities)
        spans = find_spans(weigher, self.labels, texts, numbers, causes)
        if isinstance(weigher, DeepWeigher):
            slopes = self._calibration_array[0, :, 0]
            from_words = (weigher.word_logits(texts, numbers) - weigher.table.values[0]) * slopes
            for row, text in enumerate(texts):
                names = ["toxic"] if causes is None else causes[row]
                columns = [self.labels.index(name) for name in names if name in self.labels]
                if columns and not (spans[row] and from_words[row, columns].max() > _WORDS_SAW_IT):
                    spans[row] = self._worst_sentences(
                        text, numbers[row] if numbers else 0, columns
                    )
        return spans

    def _worst_sentences(self, text: str, community: int, columns: list[int]) -> list[Span]:
        found = list(islice(_SENTENCE.finditer(text), _MOST_SENTENCES))
        if len(found) > 1:
            logits = self.weigher.logits([match[0] for match in found], [community] * len(found))
            found = [found[at] for at in dict.fromkeys(logits[:, columns].argmax(axis=0).tolist())]
        return [(match.start(), match.start() + len(match[0].rstrip())) for match in found]

    def community_numbers(self, names: Sequence[str | None] | None) -> list[int] | None:
        if names is None or not self.communities:
            return None
        numbers = self._community_numbers
        return [numbers.get(name, 0) for name in names]

    def contents(self) -> dict[str, NDArray[Any]]:
        """All of the model as arrays, which `models.storage` writes and reads."""
        settings = Settings(
            msgspec.to_builtins(self.recipe),
            self.lexicon.classes,
            {label: Calibration(*map(float, self.calibrations[label])) for label in self.labels},
            dict(self.thresholds),
            self.communities,
            {name: float(weight) for name, weight in self.evidence.items()},
            {name: dict(own) for name, own in self.community_calibrations.items()},
        )
        arrays = {
            "settings": np.frombuffer(msgspec.json.encode(settings), np.uint8),
            "words": np.frombuffer(self.lexicon.lines.encode(), np.uint8),
            "traits": self.lexicon.traits,
            **self.alphabet._asdict(),
            **self.weights._asdict(),
        }
        if self.encoder:
            arrays["encoder"] = np.frombuffer(self.encoder.graph, np.uint8)
            arrays["encoder_tokenizer"] = np.frombuffer(self.encoder.tokenizer, np.uint8)
        return arrays

    @property
    def buckets(self) -> int:
        """The rows of its weight table."""
        block = self.encoder.size * (1 + len(self.communities)) if self.encoder else 0
        return (REGIONS << self.recipe.bits) + block

    @property
    def table(self) -> WeightTable:
        return self.weigher.table

    @cached_property
    def weigher(self) -> Weigher:
        table = self.weights.table(self.buckets)
        if isinstance(self.recipe, PaperRecipe):
            from models.papers.documents import paper_weigher
            from models.papers.reader import FilteredReader

            return paper_weigher(FilteredReader(self.recipe, self.alphabet, self.lexicon), table)
        reader = Reader(self.recipe, self.alphabet, self.lexicon)
        return DeepWeigher(reader, table, self.encoder) if self.encoder else Weigher(reader, table)

    @cached_property
    def _community_numbers(self) -> dict[str | None, int]:
        return {name: number for number, name in enumerate(self.communities, start=1)}

    @cached_property
    def _calibration_array(self) -> NDArray[np.float64]:
        each = map(self.calibrations_in, (None, *self.communities))
        return np.array([list(calibrations.values()) for calibrations in each], np.float64)


def content_hash(arrays: Mapping[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]
