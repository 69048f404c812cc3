import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from models.storage import DEFAULT_MODEL, ModelFileError, load_model, save_model
from worker.assessment import Assessor

FORMAT_1 = Path(__file__).with_name("formats") / "1.flagline"


def rewrite(path, **changes):
    with np.load(FORMAT_1) as archive, path.open("wb") as file:
        np.savez(file, **{**archive, **changes})


def test_a_version_1_file_gives_the_scores_that_it_always_gave():
    """If this fails, the kernel's meaning has changed: that needs a new format version."""
    model = load_model(FORMAT_1)
    expected = json.loads(FORMAT_1.with_suffix(".json").read_text(encoding="utf-8"))
    texts, communities = (
        [case[name] for case in expected["cases"]] for name in ("text", "community")
    )
    assessment = Assessor(model).assess(texts, communities)
    assert (model.id, model.evidence) == (expected["id"], expected["evidence"])
    for case, scores, spans in zip(
        expected["cases"],
        assessment.scores.values,
        assessment.spans(range(len(texts))),
        strict=True,
    ):
        assert scores.tolist() == pytest.approx(case["scores"], rel=1e-4)
        assert list(map(list, sorted(spans))) == case["spans"]


def test_saving_keeps_everything(tmp_path):
    model = load_model(FORMAT_1).with_evidence({"author": 2, "thread": 0, "usual_share": 0.1})
    save_model(model, tmp_path / "a")
    loaded = load_model(tmp_path / "a")
    assert replace(loaded).id == loaded.id == model.id != load_model(FORMAT_1).id
    save_model(loaded, tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


def test_the_shipped_model_is_small():
    assert DEFAULT_MODEL.stat().st_size < 15_000_000


@pytest.mark.parametrize("share", [0.001, 0.5, 0.999])
def test_a_truncated_file(tmp_path, share):
    whole = FORMAT_1.read_bytes()
    (tmp_path / "m").write_bytes(whole[: int(len(whole) * share)])
    with pytest.raises(ModelFileError, match="truncated or damaged"):
        load_model(tmp_path / "m")


def test_a_changed_byte_is_noticed_or_harmless(tmp_path):
    whole, good, random = FORMAT_1.read_bytes(), load_model(FORMAT_1), np.random.default_rng(0)
    refused = 0
    for at in [*random.integers(len(whole), size=20), *-random.integers(1, 600, size=40)]:
        damaged = bytearray(whole)
        damaged[at] ^= 0x55
        (tmp_path / "m").write_bytes(damaged)
        try:
            assert load_model(tmp_path / "m").id == good.id
        except ModelFileError:
            refused += 1
    assert refused >= 20


def test_a_changed_array_fails_the_checksum(tmp_path):
    rewrite(tmp_path / "m", buckets=np.zeros(3, np.int32))
    with pytest.raises(ModelFileError, match="checksum"):
        load_model(tmp_path / "m")


def test_incomplete_weights_for_history_are_refused(tmp_path):
    save_model(load_model(FORMAT_1).with_evidence({"author": 2}), tmp_path / "m")
    with pytest.raises(ModelFileError, match="history"):
        load_model(tmp_path / "m")


def test_a_newer_file(tmp_path):
    rewrite(tmp_path / "m", flagline=np.frombuffer(b'{"version": 3, "more": 1}', np.uint8))
    with pytest.raises(ModelFileError, match=r"version 3.*upgrade Flagline"):
        load_model(tmp_path / "m")


@pytest.mark.parametrize("content", [b"", b"id,text\n", pickle.dumps({"weights": 1}), None])
def test_a_foreign_file(tmp_path, content):
    path = tmp_path / "m.npz"
    np.savez(path, weights=np.zeros(3)) if content is None else path.write_bytes(content)
    with pytest.raises(ModelFileError, match="not a Flagline model"):
        load_model(path)


def test_paths_that_cannot_be_used(tmp_path):
    with pytest.raises(ModelFileError, match=r"cannot read.*No such file"):
        load_model(tmp_path / "missing")
    with pytest.raises(ModelFileError, match="cannot write"):
        save_model(load_model(FORMAT_1), tmp_path / "missing" / "m")
