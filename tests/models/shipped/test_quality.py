"""The shipped models keep the figures of the model card."""

import pytest

from benchmarks.quality import english, languages, sets_for, spans, verdicts
from models.storage import load_model

AT_LEAST = {
    "AUC, five sites": {"default": 0.838, "deep": 0.857},
    # One frequent chat line on either side of the threshold moves this by .01.
    "Recall at 3% false flags": {"default": 0.395, "deep": 0.44},
    "NoisyHate, plain": {"default": 0.375, "deep": 0.475},
    "NoisyHate, disguised": {"default": 0.34, "deep": 0.43},
    "HateCheck, hate": {"default": 0.58, "deep": 0.7},
    "AUC, seven languages": {"default": 0.74, "deep": 0.775},
    "Verdicts, abuse flagged": {"default": 0.4, "deep": 0.475},
    "Spam, YouTube's flagged": {"default": 0.6, "deep": 0.73},
    "Span F1": {"default": 0.66, "deep": 0.635},
}
AT_MOST = {
    "HateCheck, harmless identity sentences": {"default": 0.024, "deep": 0.024},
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
