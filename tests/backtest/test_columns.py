import math
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadvane.backtest.columns import cell_value
from loadvane.common.tables import decimal_mark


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
        ("950 K", 950_000),
        ("1.5 Mil", 1_500_000),
        ("-2 Bil", -2e9),
        ("950 B/s", 950),
        ("1.5 kB/s", 1500),
        ("2 MiB/s", 2 * 2**20),
        ("500 mB/s", 0.5),
        ("3 Gb/s", 3e9),
        ("12 p/s", 12),
        ("12 kp/s", 12_000),
        ("12 req/s", 12),
        ("1.5K ops/s", 1500),
        ("1.5B req/s", 1.5e9),
        ("250 ms", 0.25),
        ("1,5 mins", 90),
        ("+Inf", math.inf),
    ],
)
def test_numbers(text, value):
    assert cell_value(text) == value


@pytest.mark.parametrize("text", ["", " - ", "N/A", "NaN", "null", "undefined", "#DIV/0!", "#N/A"])
def test_blanks(text):
    assert math.isnan(cell_value(text))


def test_the_files_decimal_mark_settles_what_a_cell_leaves_open():
    with pytest.raises(ValueError, match=r"'1,234' is ambiguous: write it as 1234 or 1\.234"):
        cell_value("1,234")
    assert [cell_value("1,234", mark) for mark in ".,"] == [1234, 1.234]
    assert [cell_value("1.234", mark) for mark in ".,"] == [1.234, 1234]
    assert [decimal_mark(text) for text in ("0.5", "0,5", "1.234", "12", "a,b")] == [".", ",", "", "", ""]


@pytest.mark.parametrize("text", ["about 5", "1,2,3", "12 34", "5 apples", "1.2.3", "10²"])
def test_other_text_is_no_number(text):
    with pytest.raises(ValueError, match="is not a number"):
        cell_value(text)


@given(st.text("0123456789.,:/- eE%TZ+ai\u0130\u212a", max_size=25))
def test_any_text_gives_a_float_or_a_value_error(text):
    with suppress(ValueError):
        assert isinstance(cell_value(text), float)
