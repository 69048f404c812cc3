from datetime import UTC, datetime

import pytest

from worker.inputs.times import AmbiguousDateError, date_order_of, parse_time

MIDNIGHT = datetime(2026, 3, 14, tzinfo=UTC).timestamp()
EVENING = MIDNIGHT + 18 * 3600


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-14T18:00:00Z",
        "2026-03-14 18:00",
        "2026-03-14 18:00:00.000000000+00",
        "2026-03-14 18:00:00 UTC",
        "2026-03-14 13:00:00 -0500",
        "2026/03/14 18:00:00",
        "20260314180000Z",
        "14/03/2026 18:00",
        "14.03.2026 18:00",
        "3/14/26 6:00 PM",
        "14-Mar-2026 18:00",
        "March 14, 2026 at 6pm",
        "Sat, 14 Mar 2026 18:00:00 GMT",
        "Sat Mar 14 18:00:00 +0000 2026",
        "Sat Mar 14 2026 19:00:00 GMT+0100 (Central European Standard Time)",
        "46095.75",
        " 1773511200 ",
        "1773511200000",
    ],
)
def test_spellings_of_one_moment(text):
    assert parse_time(text) == EVENING


@pytest.mark.parametrize("text", ["2026-03-14", "20260314", "14 March 2026", "46095"])
def test_a_date_is_its_midnight(text):
    assert parse_time(text) == MIDNIGHT


@pytest.mark.parametrize(
    "text",
    [
        "yesterday",
        "18:00",
        "March 2026",
        "14 March",
        "2026-02-30",
        "2026-14-03",
        "2026-03-14 18:00 CST",
        "2026-03-14 18:00 +9999",
        "9" * 81,
    ],
)
def test_what_is_not_one_certain_moment_is_refused(text):
    with pytest.raises(ValueError, match="time"):
        parse_time(text)


def test_day_and_month_are_never_guessed():
    with pytest.raises(AmbiguousDateError):
        parse_time("01/02/2026")
    assert parse_time("01/02/2026", "dmy") == parse_time("01.02.2026") == parse_time("2026-02-01")
    assert parse_time("01/02/2026", "mdy") == parse_time("2026-01-02")
    assert parse_time("2026/01/02", "dmy") == parse_time("2026-01-02")
    with pytest.raises(ValueError, match="time"):
        parse_time("25/12/2026", "mdy")


def test_other_dates_can_prove_the_order():
    assert date_order_of(["01/02/2026", "13/02/2026", None, 5]) == "dmy"
    assert date_order_of(["01/02/2026", "1/13/26"]) == "mdy"
    assert date_order_of(["13/02/2026", "02/13/2026"]) is None
