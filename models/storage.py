"""The model file: a NumPy archive of plain arrays and JSON, with a version and a checksum."""

import os
import re
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np
from numpy.typing import NDArray

from features.errors import FlaglineError
from features.text.alphabet import CODE_POINTS, FOLDED_PLANES, Alphabet
from features.text.lexicon import Lexicon
from models.deep import shared_encoder
from models.labels import LABELS, MOST_SCORES, SCORE_NAME
from models.linear.weights import Weights
from models.model import Model, Settings, content_hash
from models.papers.recipe import PaperRecipe, simplest
from models.scorer import Scorer

FORMAT_VERSION = 2
LARGEST = 1 << 30
"""Bytes, unpacked."""
DEFAULT_MODEL = Path(__file__).with_name("shipped") / "default.flagline"

_Arrays = dict[str, NDArray[Any]]
_FORMAT_1_SCORES = 6
_EVIDENCE = {"author", "thread", "usual_share"}
_HEADER = "flagline"
_ZIP_MAGIC = b"PK\x03\x04"


class ModelFileError(FlaglineError):
    pass


class _Header(msgspec.Struct):
    version: int
    checksum: str = ""


def save_model(model: Model, path: Path) -> None:
    """A reader sees the old file or the whole new one, also after a crash."""
    contents = model.contents()
    header = msgspec.json.encode(_Header(FORMAT_VERSION, content_hash(contents)))
    arrays: dict[str, Any] = {_HEADER: np.frombuffer(header, np.uint8), **contents}
    unfinished = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with unfinished.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **arrays)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    except OSError as error:
        raise ModelFileError(f"cannot write the model {path}: {error.strerror}") from error
    finally:
        unfinished.unlink(missing_ok=True)


def load_scorer(source: str | Path | None = None) -> Scorer:
    """One of `NAMED_MODELS`, by default the first, or a model file. Raises `FlaglineError`."""
    source = source or "default"
    if str(source) in NAMED_MODELS and not (isinstance(source, Path) and source.is_file()):
        return NAMED_MODELS[str(source)]()
    return _load_file(Path(source))


def load_model(source: str | Path | None = None) -> Model:
    """As `load_scorer`, for callers that need the weights."""
    model = load_scorer(source)
    if not isinstance(model, Model):
        raise ModelFileError(f"the model {source} only gives scores; it has no weights to train")
    return model


def _load_file(path: Path) -> Model:
    try:
        with path.open("rb") as file:
            header, arrays = _read(file, path)
        if content_hash(arrays) != header.checksum:
            raise ValueError("its checksum does not match")
        model = _from_contents(arrays, header.version)
        _check(model)
    except OSError as error:
        raise ModelFileError(f"cannot read the model {path}: {error.strerror}") from error
    except (
        ValueError,
        LookupError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
        msgspec.DecodeError,
    ) as error:
        raise ModelFileError(
            f"the model {path} is truncated or damaged ({error}); copy or train it again"
        ) from error
    if isinstance(model.recipe, PaperRecipe):
        from models.papers.resources import check_resources

        check_resources(model.recipe)
    vars(model)["id"] = header.checksum  # as it was saved, whatever defaults later releases add
    return model


def _read(file: BinaryIO, path: Path) -> tuple[_Header, _Arrays]:
    foreign = ModelFileError(f"{path} is not a Flagline model; `flagline train` makes one")
    if file.read(len(_ZIP_MAGIC)) != _ZIP_MAGIC:
        raise foreign
    file.seek(0)
    with np.load(file, allow_pickle=False) as archive:
        if _HEADER not in archive:
            raise foreign
        if sum(entry.file_size for entry in archive.zip.infolist()) > LARGEST:
            raise ModelFileError(f"the model {path} unpacks to more than {LARGEST >> 20} MiB")
        header = msgspec.json.decode(archive[_HEADER].tobytes(), type=_Header)
        if header.version > FORMAT_VERSION:
            raise ModelFileError(
                f"the model {path} has format version {header.version}, and this Flagline reads "
                f"up to version {FORMAT_VERSION}; upgrade Flagline"
            )
        return header, {name: archive[name] for name in archive if name != _HEADER}


def _from_contents(arrays: _Arrays, version: int) -> Model:
    settings = msgspec.json.decode(arrays["settings"].tobytes(), type=Settings)
    if version == 1:
        arrays, settings = _upgrade_format_1(arrays, settings)
    elif settings.evidence and settings.evidence.keys() != _EVIDENCE:
        raise ValueError("its weights for history are incomplete")
    encoder = None
    if "encoder" in arrays:
        encoder = shared_encoder(arrays.pop("encoder").data, arrays.pop("encoder_tokenizer").data)
    return Model(
        recipe=simplest(msgspec.convert(settings.recipe, PaperRecipe)),
        alphabet=Alphabet(*(arrays[name] for name in Alphabet._fields)),
        lexicon=Lexicon(arrays["words"].tobytes().decode(), arrays["traits"], settings.classes),
        weights=Weights(*(arrays[name] for name in Weights._fields)),
        calibrations=settings.calibrations,
        thresholds=settings.thresholds,
        communities=settings.communities,
        evidence=settings.evidence,
        encoder=encoder,
        community_calibrations=settings.community_calibrations,
    )


def _upgrade_format_1(arrays: _Arrays, settings: Settings) -> tuple[_Arrays, Settings]:
    """Its `values` have a column for each of six scores, given or not, and then the extras."""
    values, columns = arrays["values"], [LABELS.index(label) for label in settings.calibrations]
    arrays = {**arrays, "values": values[:, columns], "extras": values[:, _FORMAT_1_SCORES:]}
    recipe = {**settings.recipe, "tokeniser_version": 1}
    return arrays, msgspec.structs.replace(settings, recipe=recipe)


def _check(model: Model) -> None:
    """The kernel checks no bounds, so the tables must have the sizes that it assumes."""
    buckets, values, extras = model.weights
    sound = (
        [len(table) for table in model.alphabet] == [CODE_POINTS, FOLDED_PLANES, FOLDED_PLANES]
        and model.lexicon.lines.count("\n") == len(model.lexicon.traits)
        and len(buckets) == len(values)
        and extras.shape == (len(buckets), 2)
        and buckets.max(initial=0) < model.buckets
        and np.isfinite(values).all()
        and np.isfinite(extras).all()
        and "toxic" in model.labels
        and len(model.labels) <= MOST_SCORES
        and all(re.fullmatch(SCORE_NAME, label) for label in model.labels)
    )
    if not sound:
        raise ValueError("its parts do not fit together")


NAMED_MODELS: dict[str, Callable[[], Scorer]] = {
    "default": partial(_load_file, DEFAULT_MODEL),
    "deep": partial(_load_file, DEFAULT_MODEL.with_stem("deep")),
}
"""What users can name in place of a file. Any `Scorer` may be added."""
