"""Traces as people save them. This covers the search for their header too."""

import gzip
from datetime import datetime

import numpy as np
import pytest

from loadvane.backtest import files
from loadvane.common.errors import InputError

START = datetime(2024, 1, 31, 12).timestamp()
A, B = int(START), int(START) + 60


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return files.read_traces(tmp_path / "t.csv", read.warnings.append)

    read.warnings = []
    return read


@pytest.mark.parametrize(
    "text",
    [
        f"timestamp,load,mem\n{A},0.5,1234\n{B},1.25,987\n",
        gzip.compress(f"timestamp,load,mem\n{A},0.5,1234\n{B},1.25,987".encode()),
        f'\ufeffsep=,\r\n"Time","load","mem"\r\n{A}000,0.5,1234\r\n{B}000,1.25,987\r\n',
        "Time,load,mem\n2024-01-31 12:01:00,125%,987 B\n2024-01-31 12:00:00,50%,1.234 kB\n",
        "Export\nDate;31.01.2024\n\nDate;Time;load;mem;\n31.01.2024;12:00;0,5;1.234;\n;;;;\n31.01.2024;12:01;1,25;987;\n",
        'load\tTime (local)\tmem\n0.5\t1/31/2024 12:00 PM\t"1,234"\n1.25\t1/31/2024 12:01 PM\t987\n',
        "timestamp, load, mem\ns, tasks, bytes\n45322.5, 0.5, 1234\n45322.500694, 1.25, 987\nTotal, 1.75, 2221\n",
        f'timestamp,load,mem,note,\n{A},0.5,1234,ok,\ntimestamp,load,mem,note,\n{B},1.25,987,"late,\nagain",\n',
        "timestamp,load,mem\n202401311200,0.5,1234\n202401311201,1.25,987\n",
        f"timestamp,load,swap,mem\n{A},0.5,,1234\n{A},9,,9\n{B},1.25,,987\n",
        "Export\nHost;web1\n\nDatum;Zeit;load;mem\n31.01.2024;12:00;0,5;1.234\n31.01.2024;12:01;1,25;987\n",
        "load,時刻,mem\n0.5,2024/01/31 12:00,1234\n1.25,2024/01/31 12:01,987\n",
        f"Zeit;load;mem\n{A}000;0,5;1234\n{B}000;1,25;987\nSumme;1,75;2221\n",
        "Zeit;load;mem\n45322,5;0,5;1234\n45322,500694;1,25;987\n",
        ",load,mem\n2024-01-31 12:00:00,0.5,1234\n2024-01-31 12:01:00,1.25,987\n",
        f"timestamp,load,mem\n{A},0.5,1234\n{B},1.25,987\n{B + 60},1.",
        f"timestamp,load,mem\n{A},0.5,1234\n{B},1.25,987\n17067\0\0\0",
    ],
)
def test_every_spelling_gives_the_same_trace(read, text):
    (trace,) = read(text)
    assert trace.signals == ("load", "mem")
    assert trace.times.tolist() == [A, B]
    assert trace.values.tolist() == [[0.5, 1234], [1.25, 987]]


def test_what_is_left_out_is_said(read):
    read(f"timestamp,load,note\n{A},1,a\n{A},2,a\n{B},3,a\n,4,a\n")
    causes = [warning.partition("t.csv")[2] for warning in read.warnings]
    assert causes == [
        ":5: left out 1 row(s) without a time",
        ": left out the text in 'note'",
        ": left out 1 row(s) that repeat the time of an earlier one",
    ]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("time,x,swap\n0,1,\n60,2,\n", ": left out the empty column(s) 'swap'"),
        ("time,host,x\n0,a,1\n60,a,2\n0,b,3\n", " b: left out, since it has only one row"),
        ("time,,x\n0,7,1\n60,8,2\n", ": left out the unnamed column(s) 2"),
        ("timestamp,time_ms,x\n0,7,1\n60,8,2\n", ": left out 'time_ms', named like a time"),
        ("time,x\n0,1\n30,-Inf\n60,2\n90,1e999\n", ":3: left out 2 infinite value(s)"),
        ("Export\ntime,x\n0,1\n60,2\n", ":1: left out 1 line(s) above the header"),
        ("time,x,heat\n0,1,40 °C\n60,2,41 °C\n", ": left out the text in 'heat'. If '40 °C' is a number, export"),
    ],
)
def test_no_part_is_left_out_in_silence(read, text, warning):
    (trace,) = read(text)
    assert (trace.signals, np.nansum(trace.values)) == (("x",), 3)
    (said,) = read.warnings
    assert said.partition("t.csv")[2].startswith(warning)


def test_a_folders_other_files_are_named(tmp_path):
    for name in ("a.csv", "b.txt"):
        (tmp_path / name).touch()
    said = []
    assert files.trace_files([tmp_path], said.append) == [tmp_path / "a.csv"]
    assert "left out 'b.txt'" in said[0]


def test_sadf_may_note_a_restart(read):
    header = "# hostname;interval;timestamp;runq-sz;ldavg-1\n"
    restart = f"web;-1;{A + 9};LINUX-RESTART\t(4 CPU)\n"
    (trace,) = read(f"{restart}{header}web;60;{A};0;0.5\n{restart}{header}web;60;{B};1;0.75\n")
    assert trace.values[:, trace.signals.index("ldavg-1")].tolist() == [0.5, 0.75]
    assert any(":4: left out 1 row(s) that note a restart" in warning for warning in read.warnings)


@pytest.mark.parametrize(
    ("first", "last", "value"),
    [("1.234", "0,5", 1234), ("1.234", "0.5", 1.234), ("1.234", "5", 1.234), ("1,234", "0,5", 1.234)],
)
def test_a_later_batch_settles_the_decimal_mark(read, monkeypatch, first, last, value):
    monkeypatch.setattr(files, "_BATCH_CELLS", 1)
    (trace,) = read(f"time;x\n0;{first}\n1;7\n2;{last}\n")
    assert trace.values[:2, 0].tolist() == [value, 7]


def test_grafanas_formatted_values_are_read(read):
    (trace,) = read(f"Time,rate,count\n{A},950 B/s,1.02 Mil\n{B},1.2 kB/s,1.10 Mil\n")
    np.testing.assert_allclose(trace.values, [[950, 1.02e6], [1200, 1.1e6]])


@pytest.mark.parametrize(
    ("end", "last", "warning"),
    [
        ("", 6000, ":22: left out the last row, which is cut short"),
        (",60", np.nan, ": left out the last value, 60, which seems to be cut short"),
        (",60\n", 60, ""),
        (",5000", 5000, ""),
    ],
)
def test_a_recording_may_end_anywhere(read, end, last, warning):
    (trace,) = read("time,load,mem\n" + "".join(f"{n},1,6000\n" for n in range(20)) + "20,1" + end)
    np.testing.assert_equal(trace.values[-1, -1], last)
    assert "".join(read.warnings).partition("t.csv")[2] == warning


def test_blanks_errors_and_infinities_are_missing(read):
    (trace,) = read("time,x\n0,1\n1,\n2,NaN\n3,#DIV/0!\n4,+Inf\n5,undefined\n6,-2\n")
    np.testing.assert_array_equal(trace.values[:, 0], [1, *[np.nan] * 5, -2])


@pytest.mark.parametrize(("column", "late"), [("box", 0), ("Host", 7)])
def test_a_text_column_tells_hosts_apart(read, column, late):
    one, two = read(f"time,{column},load\n{A},one,1\n{A + late},two,5\n{B + late}, two ,6\n{B},one,2\n")
    assert (one.name[-4:], one.values.tolist()) == (" one", [[1], [2]])
    assert (two.name[-4:], two.values.tolist()) == (" two", [[5], [6]])


@pytest.mark.parametrize(
    ("second", "month", "day"), [("13/02/2024 00:00", 2, 1), ("02/02/2024 00:00", 2, 1), ("01/03/2024 00:00", 1, 2)]
)
def test_later_rows_settle_the_order_of_day_and_month(read, monkeypatch, second, month, day):
    monkeypatch.setattr(files, "_BATCH_CELLS", 1)
    (trace,) = read(f"time,x\n01/02/2024 23:59,1\n{second},2\n")
    assert trace.times[0] == datetime(2024, month, day, 23, 59).timestamp()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "t.csv:1: the file is empty"),
        ("1,2\n3,4\n", "t.csv:1: the file has no header"),
        ("Zeit;Last\n1;2\n", "no one column of times: expected CSV with a column `timestamp`"),
        (f"Zeit;Bytes\n{A};{A - 9}\n{B};{A - 5}\n", "no one column of times"),
        (f"{A},2\n{B},4\n", "t.csv:1: the file has no header"),
        (f"Zeit,x,y\n{A},2,3\n{B},2,3\nZeit,y,x\n{B + 60},3,2\n", "t.csv:4: another header"),
        ("time,x\n1,2\n".encode("utf-16"), "not UTF-8"),
        ("time,x\n", "at least two rows"),
        ("time,x\n1,a\n2,b\n", "at least two rows"),
        ("time,x,x\n1,2,3\n", "t.csv:1: two columns are named 'x'"),
        ("title\ntime,x\n1,2\n\n2,about 3\n", "t.csv:5: 'about 3' is not a number"),
        ("time,x,y\n1,2,3\n2,3,4 rpm\n", "t.csv:3: '4 rpm' is not .* switch off `Formatted data`"),
        ("time,x\n1,2\n2,0,5\n", "t.csv:3: 3 fields under a header of 2"),
        ("time,x,y\n1,2,3\n2,4\n3,4,5\n", "t.csv:3: 2 fields under a header of 3"),
        ("time;x\n1;1,234\n2;987\n", "t.csv:2: '1,234' is ambiguous"),
        ("time,x\n01/02/2024 10:00,1\n01/02/2024 10:01,1\n", "t.csv:2: the date '01/02/2024 10:00' is ambiguous"),
        ("time,x\n1,2\n-5,2\n", "t.csv:3: '-5' is not a time"),
        ("time,x\n1,2\n2,1e300\n", "t.csv:3: '1e300' is beyond the limit"),
        ("time,x,y\n1,2,3\n2,2,3\ntime,y,x\n3,3,2\n4,3,2\n", "t.csv:4: another header"),
        ('time,x\n1,"2\n' + "2,3\n" * 40_000, "t.csv:2: .* is a quote left open"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_refusals_name_the_line_and_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
