import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadvane.common.units import (
    SizeBase,
    duration_label,
    human_duration,
    human_size,
    parse_clock,
    parse_duration,
    parse_size,
)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("15s", 15),
        ("250ms", 0.25),
        ("1h30m", 5400),
        ("2.5 hours", 9000),
        ("14D", 1_209_600),
        ("90", 90),
        ("1y", 31_536_000),
        ("1y2w3d4h5m6s7ms", 33_019_506.007),
        ("2 years", 63_072_000),
        ("5 mins", 300),
    ],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "-5s", "5 months", "1h30", "nan", "1,5h"])
def test_what_is_no_duration(text):
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration(text)


@given(st.integers(1, 10**9))
def test_a_label_reads_back_exactly(milliseconds):
    assert round(parse_duration(duration_label(milliseconds / 1000)) * 1000) == milliseconds


@pytest.mark.parametrize(
    ("text", "binary", "decimal"),
    [
        ("1kB", 1024, 1000),
        ("512M", 1 << 29, 512e6),
        ("1.5 gb", 3 << 29, 1.5e9),
        ("4GiB", 1 << 32, 1 << 32),
        ("4Gi", 1 << 32, 1 << 32),
        ("7 B", 7, 7),
        ("100", 100, 100),
    ],
)
def test_the_base_decides_only_the_units_without_an_i(text, binary, decimal):
    assert (parse_size(text, SizeBase.BINARY), parse_size(text, SizeBase.DECIMAL)) == (binary, decimal)


@pytest.mark.parametrize("text", ["", "G", "-1G", "4GG", "4 i", "1,5G", "nan", "inf"])
def test_what_is_no_size(text):
    with pytest.raises(ValueError, match="not a size"):
        parse_size(text, SizeBase.BINARY)


def test_a_caller_may_refuse_a_bare_number():
    with pytest.raises(ValueError, match="needs a unit"):
        parse_size("4000", SizeBase.BINARY, needs_unit=True)
    with pytest.raises(ValueError, match="needs a unit"):
        parse_duration("1:30", needs_unit=True)


def test_a_schedulers_clock():
    assert [parse_clock(text) for text in ("01:02.5", "1:30:00", "2-01:00:00")] == [62.5, 5400, 176_400]


def test_for_people():
    assert [human_duration(seconds) for seconds in (4.24, 59.7, 200, 3599.9, 190_800)] == [
        "4.2s",
        "1m",
        "3m 20s",
        "1h",
        "2d 5h",
    ]
    assert [human_size(size) for size in (0, 1023, 1 << 29, 3 << 29)] == ["0 B", "1023 B", "512 MiB", "1.5 GiB"]
