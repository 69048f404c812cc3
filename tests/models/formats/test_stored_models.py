"""Stored models keep their scores. If this fails, the change needs a new tokeniser version.

Each model has random weights, so that every feature shows in its scores, and tables of its own.
Release 0.2.0 wrote the models of tokeniser 1 and their expected values. Never write any of them
again. texts.py generated the texts, and mutants.py shows which changes they would not notice.
"""

import gzip
import json
import zlib
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from models.storage import load_model

HERE = Path(__file__).parent
MODELS = sorted(path.stem for path in HERE.glob("*.npz"))
TEXTS = json.loads(gzip.decompress((HERE / "texts.json.gz").read_bytes()))


def results(model, texts):
    """Each text's scores, and a checksum of where its tokens lie, which spans are made from."""
    places = [
        zlib.crc32(read.tokens["start"][a:b].tobytes() + read.tokens["end"][a:b].tobytes())
        for _, read in model.weigher.reader.read(texts)
        for a, b in pairwise(read.token_ends)
    ]
    communities = [None if number % 3 else "gaming" for number in range(len(texts))]
    return model.score(texts, communities).values, np.array(places, np.uint32)


def stored(name):
    return load_model(HERE / f"{name}.flagline"), dict(np.load(HERE / f"{name}.npz"))


def changed_rows(model, expected, texts):
    scores, places = results(model, texts)
    same = np.isclose(scores, expected["scores"][: len(texts)], rtol=1e-4, atol=0).all(axis=1)
    return np.flatnonzero(~same | (places != expected["places"][: len(texts)]))


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_model_gives_the_scores_that_it_always_gave(name):
    model, expected = stored(name)
    assert model.id == expected["id"]
    changed = [TEXTS[row][:200] for row in changed_rows(model, expected, TEXTS)]
    assert not changed, f"{len(changed)} of {len(TEXTS)} texts changed, first {changed[0]!r}"
