import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadvane.common.units import duration_label, human_duration, human_size, parse_duration, parse_size


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("15s", 15),
        ("250ms", 0.25),
        ("1h30m", 5400),
        ("2.5 hours", 9000),
        ("14D", 1_209_600),
        ("90", 90),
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


def test_sizes():
    assert [parse_size(text) for text in ("512M", "4GiB", "1.5 gb", "100")] == [1 << 29, 1 << 32, 3 << 29, 100]


def test_for_people():
    assert [human_duration(seconds) for seconds in (4.24, 59.7, 200, 3599.9, 190_800)] == [
        "4.2s",
        "1m",
        "3m 20s",
        "1h",
        "2d 5h",
    ]
    assert [human_size(size) for size in (0, 1023, 1 << 29, 3 << 29)] == ["0 B", "1023 B", "512 MiB", "1.5 GiB"]
