"""The shipped models keep the figures of the model card."""

from benchmarks.quality import english, sets_for


def test_five_sites(shipped, data):
    assert dict(english(sets_for(shipped, data)))["AUC, five sites"] >= 0.83
