import pytest

from features.errors import FlaglineError
from worker.offline.replay.bounds import Range

NOW = 1_800_000_000.0
NEW_YEAR = 1_798_761_600.0


@pytest.mark.parametrize(
    ("text", "bound"),
    [
        ("7d", NOW - 7 * 86_400),
        (" 7 days ago ", NOW - 7 * 86_400),
        ("1.5H", NOW - 5400),
        ("30m", NOW - 1800),
        ("30mins", NOW - 1800),
        ("45s", NOW - 45),
        ("2w", NOW - 14 * 86_400),
        ("2027-01-01", NEW_YEAR),
        ("2027-01-01T01:00:00+01:00", NEW_YEAR),
        ("1 Jan 2027", NEW_YEAR),
        ("1798761600", NEW_YEAR),
        ("1798761600000", NEW_YEAR),
        ("0", {None: 0}),
        ("30000", {None: 30_000}),
        ("offset:5000000000", {None: 5_000_000_000}),
        ("offset:0=5, 2=7", {0: 5, 2: 7}),
    ],
)
def test_forms(text, bound):
    assert Range.parse(text, None, NOW) == (bound, None)


@pytest.mark.parametrize(
    "text", ["", "soon", "3M", "5ms", "3 months", "-7d", "-1", "1.5", "20270101", "01/02/2027"]
)
def test_what_could_be_misread_is_refused(text):
    with pytest.raises(FlaglineError, match=r"--until.*Give an age"):
        Range.parse(None, text, NOW)


@pytest.mark.parametrize(("since", "until"), [("1d", "2d"), ("5", "5")])
def test_a_range_runs_forward(since, until):
    with pytest.raises(FlaglineError, match="is not before"):
        Range.parse(since, until, NOW)
