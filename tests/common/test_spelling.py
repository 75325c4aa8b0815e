import math
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadvane.common import spelling

NOON = datetime(2024, 1, 31, 12, 34, 56, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-1.5e3", -1500),
        ("1.234", 1.234),
        ("12,5", 12.5),
        ("0,125", 0.125),
        ("1,234.5", 1234.5),
        ("1,234,567", 1234567),
        ("1.234,5", 1234.5),
        ("1.234.567", 1234567),
        ("1\u00a0234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("1,5E+3", 1500),
        ("45 %", 0.45),
        ("1.5 GiB", 1.5 * 2**30),
        ("2 kB", 2000),
        ("\uff11\uff0c\uff12\uff13\uff14\uff0e\uff15", 1234.5),
        ("+Inf", math.inf),
    ],
)
def test_numbers(text, value):
    assert spelling.number(text) == value


@pytest.mark.parametrize("text", ["", " - ", "N/A", "NaN", "null", "undefined", "#DIV/0!", "#N/A"])
def test_blanks(text):
    assert math.isnan(spelling.number(text))


def test_the_files_decimal_mark_settles_what_a_cell_leaves_open():
    with pytest.raises(ValueError, match=r"'1,234' is ambiguous: write it as 1234 or 1\.234"):
        spelling.number("1,234")
    assert [spelling.number("1,234", mark) for mark in ".,"] == [1234, 1.234]
    assert [spelling.number("1.234", mark) for mark in ".,"] == [1.234, 1234]
    assert [spelling.decimal_mark(text) for text in ("0.5", "0,5", "1.234", "12", "a,b")] == [".", ",", "", "", ""]


@pytest.mark.parametrize("text", ["about 5", "1,2,3", "12 34", "5 apples", "1.2.3", "10²"])
def test_other_text_is_no_number(text):
    with pytest.raises(ValueError, match="is not a number"):
        spelling.number(text)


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
    assert spelling.date(text) == NOON


def test_a_date_without_a_zone_is_local_and_one_with_points_has_the_day_first():
    assert spelling.date("01.02.2024 08:15") == datetime(2024, 2, 1, 8, 15).timestamp()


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
        spelling.date(text)


def test_epochs_of_any_unit():
    assert {spelling.epoch(NOON * 1000**power) for power in range(4)} == {NOON}


@given(st.text("0123456789.,:/- eE%TZ+ai\u0130\u212a", max_size=25))
def test_any_text_gives_a_float_or_a_value_error(text):
    for read in (spelling.number, spelling.date):
        try:
            assert isinstance(read(text), float)
        except ValueError:
            continue
