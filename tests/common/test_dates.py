from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadvane.common.dates import parse_date, unix_seconds

NOON = datetime(2024, 1, 31, 12, 34, 56, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31T12:34:56Z",
        "2024-01-31 13:34:56+01:00",
        "2024-01-31 12:34:56 UTC",
        "2024/01/31 12:34:56Z",
        "31/01/2024 12:34:56Z",
        "1/31/2024, 7:34:56 AM -05:00",
        "31.01.24 12:34:56Z",
        "Wed Jan 31 12:34:56 UTC 2024",
        "Wed Jan 31 2024 13:34:56 GMT+0100",
    ],
)
def test_dates(text):
    assert parse_date(text) == NOON


def test_a_date_without_a_zone_is_local_and_one_with_points_has_the_day_first():
    assert parse_date("01.02.2024 08:15") == datetime(2024, 2, 1, 8, 15).timestamp()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/02/2024 08:15", "ambiguous"),
        ("Jan 31 12:00", "not a full date"),
        ("12:00:15", "not a full date"),
        ("2024-01-31 12:00 CST", "not a full date"),
        ("2024-02-30", "not a full date"),
    ],
)
def test_doubtful_dates_are_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_date(text)


def test_epochs_of_any_unit():
    assert {unix_seconds(NOON * 1000**power) for power in range(4)} == {NOON}


@given(st.text("0123456789.,:/- eE%TZ+ai\u0130\u212a", max_size=25))
def test_any_text_gives_a_float_or_a_value_error(text):
    with suppress(ValueError):
        assert isinstance(parse_date(text), float)
