"""The shipped models keep the figures of the model card."""

import pytest

from benchmarks.quality import english, languages, sets_for, spans, verdicts
from models.storage import load_model

AT_LEAST = {
    # 0.2.0 had .839 on the five sites. Learning 14 languages and two more scores cost .002.
    "AUC, five sites": {"default": 0.835, "deep": 0.855},
    "Recall at 3% false flags": {"default": 0.41, "deep": 0.445},
    "NoisyHate, plain": {"default": 0.37, "deep": 0.455},
    "NoisyHate, disguised": {"default": 0.335, "deep": 0.42},
    "HateCheck, hate": {"default": 0.55, "deep": 0.615},
    "AUC, seven languages": {"default": 0.725, "deep": 0.76},
    "Verdicts, abuse flagged": {"default": 0.4, "deep": 0.445},
    "Spam, YouTube's flagged": {"default": 0.6, "deep": 0.69},
    "Span F1": {"default": 0.66, "deep": 0.635},
}
AT_MOST = {
    "HateCheck, harmless identity sentences": {"default": 0.024, "deep": 0.03},
    "Verdicts, clean flagged": {"default": 0.03, "deep": 0.03},
    "Verdicts, clean hidden": {"default": 0.001, "deep": 0.001},
    "Spam, the four sites' rows flagged": {"default": 0.003, "deep": 0.003},
}


@pytest.mark.parametrize("name", ["default", "deep"])
def test_figures(name, data):
    model = load_model(name).for_training()  # which encodes each text only once
    sets = sets_for(model, data)
    found = dict([*english(sets), *languages(sets), *verdicts(sets, model), *spans(sets, model)])
    assert {key: found[key] for key, least in AT_LEAST.items() if found[key] < least[name]} == {}
    assert {key: found[key] for key, most in AT_MOST.items() if found[key] > most[name]} == {}


def test_ten_folds_on_impermium(cli, data):
    [result] = cli("evaluate", data / "impermium/train.jsonl.gz", "--folds", 10, "--json").lines()
    assert result["accuracy"] >= 0.875
