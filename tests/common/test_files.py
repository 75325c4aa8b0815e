import gzip

import pytest

from loadvane.common.errors import InputError
from loadvane.common.files import MAX_LINE, read_lines
from loadvane.common.text import csv_text, printable


def lines_of(tmp_path, content):
    (path := tmp_path / "input").write_bytes(content)
    return list(read_lines(path))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_text_reads_the_same_however_it_was_saved(tmp_path, pack):
    assert lines_of(tmp_path, pack(b"\xef\xbb\xbfa\r\nb\xfc\rc")) == ["a\n", "b\\xfc\n", "c"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: b"ok\n" + b"x" * (MAX_LINE + 1), "input:2: the line is longer"),
        (lambda: gzip.compress(b"some text\n" * 100)[:-12], "cut short"),
        (lambda: gzip.compress((b"0" * 100_000 + b"\n") * 200), "expands more than"),
    ],
)
def test_input_past_a_limit_is_refused(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        lines_of(tmp_path, content())


def test_names_stay_text():
    assert printable("é\x1b[2J\n") == "é\\x1b[2J\\n"
    assert [csv_text(name) for name in ("=1+1", "align")] == ["'=1+1", "align"]
