import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.labels import Threshold
from worker.config.policy import ThresholdsConfig
from worker.rules.thresholds import levels, resolve_thresholds

DEFAULTS = {
    "toxic": Threshold(0.6, 0.97),
    "insult": Threshold(0.7, 0.99),
    "threat": Threshold(0.5, 0.98),
}
OFF = (None, None)


def resolve(*layers):
    return resolve_thresholds(DEFAULTS, [ThresholdsConfig(**layer) for layer in layers])


@pytest.mark.parametrize(
    ("toxic", "expected"),
    [
        ({}, [(0.6, 0.97), (0.7, 0.99), (0.5, 0.98)]),
        ({"review": 0.4}, [(0.4, 0.97), (0.7, 0.99), (0.5, 0.98)]),
        ({"hide": 0.5}, [(0.5, 0.5), (0.7, 0.99), (0.5, 0.98)]),
        ({"review": 0.8}, [(0.8, 0.97), OFF, (0.5, 0.98)]),
        ({"review": 0.98}, [(0.98, 0.98), OFF, (0.5, None)]),
        ({"hide": "never"}, [(0.6, None), (0.7, None), (0.5, None)]),
        ({"review": "never"}, [OFF, OFF, (0.5, None)]),
        ({"review": "never", "hide": 0.99}, [(0.99, 0.99), OFF, (0.5, None)]),
    ],
)
def test_what_a_change_to_toxic_does_to_every_score(toxic, expected):
    assert list(resolve({"toxic": toxic}).values()) == expected


def test_what_the_config_sets_for_another_score_stays():
    resolved = resolve({"insult": {"review": 0.65}}, {"toxic": {"review": 0.9}})
    assert resolved["insult"] == (0.65, None)
    assert resolve({"threat": {"review": "never"}})["threat"] == OFF


def test_a_community_changes_only_what_it_sets():
    everywhere = {"toxic": {"review": 0.8, "hide": 0.9}}
    assert resolve(everywhere, {"toxic": {"review": 0.5}}) == DEFAULTS | {"toxic": (0.5, 0.9)}


def test_never_hiding_holds_even_if_toxic_never_did():
    defaults = DEFAULTS | {"toxic": Threshold(0.6, None)}
    resolved = resolve_thresholds(defaults, [ThresholdsConfig(toxic={"hide": "never"})])
    assert [threshold.hide for threshold in resolved.values()] == [None] * 3


@given(st.sampled_from(["review", "hide"]), st.floats(0, 1), st.floats(0, 1))
def test_raising_toxic_never_makes_anything_stricter(key, one, other):
    low, high = (resolve({"toxic": {key: level}}) for level in sorted([one, other]))
    for label in DEFAULTS:
        assert all(a <= b for a, b in zip(levels(low[label]), levels(high[label]), strict=True))
