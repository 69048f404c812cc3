"""The encoder's run time, with the shipped encoder."""

import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from features.encoder import LONGEST, Encoder
from features.errors import FlaglineError
from models.storage import load_model

FRIENDLY = "Thanks for the notes on the garden, which helped me a lot last spring. "


@pytest.fixture(scope="module")
def block():
    return load_model("deep").encoder


@settings(max_examples=20)
@given(st.lists(st.text(st.characters(), max_size=12) | st.text(min_size=150), max_size=12))
def test_a_result_depends_on_no_other_text(block, texts):
    together = block.encoder.encode(texts + texts[::-1])
    for row, text in enumerate(texts):
        alone = block.encoder.encode([text])
        assert np.array_equal(alone.logits[0], together.logits[row])
        assert np.array_equal(alone.embeddings[0], together.embeddings[row])


def test_it_uses_the_cores_that_it_is_given_with_the_same_result(block, monkeypatch):
    texts, results, threads = ["Hello.", *(FRIENDLY * n for n in range(1, 12))], [], set()
    session = block.encoder._session

    def run(*arguments):
        threads.add(threading.get_ident())
        return session.run(*arguments)

    monkeypatch.setattr(block.encoder, "_session", SimpleNamespace(run=run))
    for cores in (1, 3):
        threads.clear()
        monkeypatch.setattr("joblib.cpu_count", lambda cores=cores: cores)
        results.append(block.encoder.encode(texts).logits)
        assert (len(threads) > 1) == (cores > 1)
    assert np.array_equal(*results)


@pytest.mark.parametrize("before", [0, 5, 11, 30])
def test_every_part_of_a_long_text_is_read(block, before):
    text = FRIENDLY * before + "You are a stupid, worthless idiot. " + FRIENDLY * (30 - before)
    rude, friendly = block.encoder.encode([text, FRIENDLY * 30]).logits[:, 0]
    assert rude > friendly + 3


def test_reading_stops_at_the_limit(block):
    start = (FRIENDLY * 100)[:LONGEST]
    first, second = block.encoder.encode([start, start + " You idiot." * 10_000]).logits
    assert np.array_equal(first, second)


def test_half_of_a_surrogate_pair_is_no_error(block):
    assert np.isfinite(block.encoder.encode(["", "cut \ud83d"]).logits).all()


def test_a_damaged_graph_is_a_clear_error(block):
    with pytest.raises(FlaglineError, match="encoder cannot be loaded"):
        Encoder(block.graph[:1000], block.tokenizer)


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(FlaglineError, match="'deep' extra"):
        Encoder(b"", b"")
