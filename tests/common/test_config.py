import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loadvane.common.config import load_config
from loadvane.common.errors import InputError
from loadvane.daemons.node.settings import read_settings
from loadvane.daemons.web.settings import WebSettings
from loadvane.jobs.settings import load_jobs_config


def read(tmp_path, content, **flags):
    path = tmp_path / "node.yml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_settings(path, **flags)


@pytest.mark.parametrize(
    "content",
    ["interval: 1m", "interval: 60", "\ufeff# ours\r\n\r\ninterval: 1 min\r\n", "interval: 1M\nhorizons:\nmethods:\n"],
)
def test_ordinary_spellings_read_the_same(tmp_path, content):
    assert read(tmp_path, content).shape.horizons == (1, 5, 15, 60)


def test_a_template_may_quote_numbers(tmp_path):
    assert read(tmp_path, 'history: "4"\nspeed: "1.5"') == read(tmp_path, "history: 4\nspeed: 1.5")


def test_the_schema_says_what_a_value_is(tmp_path):
    (path := tmp_path / "jobs.yml").write_text(
        "estimates:\n  method: MEDIAN\n  miss_rate:\n  min_runs: 010\n  max_plus_deviation: yes\n"
        "  applications: {null: &same {cpu: Max}, 2024: *same}\npublish:\n  applications: [007, no]\n"
    )
    config = load_jobs_config(path)
    estimates = config.estimates
    assert (estimates.method, estimates.miss_rate, estimates.min_runs) == ("median", 0.05, 10)
    assert estimates.max_plus_deviation is True
    assert [estimates.method_for(name, "cpu") for name in ("null", "2024")] == ["max", "max"]
    assert config.publish.applications == {"007", "no"}


def test_a_user_without_a_password_does_not_turn_passwords_off(tmp_path):
    (path := tmp_path / "web.yml").write_text("basic_auth_users:\n  ann:\n")
    with pytest.raises(InputError, match=r"web\.yml:2: basic_auth_users\.ann: expected text, got nothing"):
        load_config(path, WebSettings)


def test_flags_win(tmp_path):
    assert read(tmp_path, "interval: 1m\nhistory: 4", interval=30.0, horizons=None).shape.horizons == (2, 10, 30, 120)


def test_the_usual_horizons_move_onto_the_interval(tmp_path):
    assert read(tmp_path, "interval: 5m").shape.horizons == (1, 3, 12)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("history: 3\nIntervall: 5s", "node.yml:2: unknown or unsupported key `Intervall`: did you mean `interval`?"),
        ("history: 3\n\nhistory: 4", "node.yml:3: `history` is set twice"),
        ("horizons:\n- 1m\n- later", "node.yml:3: horizons[1]: 'later' is not a duration"),
        ("history: 3\nmethods:\n  load_avg: best", "node.yml:3: methods.load_avg: unknown method 'best'"),
        ("history: 3\nmethods: {load: last}", "node.yml:2: `methods`: unknown signal 'load'"),
        ("history: 3\ninterval: 1ms", "node.yml:2: `interval` must be between"),
        ("methods:\n  free_mem: last\n  load_avg:", "node.yml:3: methods.load_avg: expected a single value"),
        ("```yaml\nhistory: 3\n```", "node.yml:1: found character '`'"),
        ("interval: !env INTERVAL", "node.yml:1: tags are not supported"),
        ('history: 3\ninterval: "\\U99999999"', "node.yml:2: an escape here stands for no character"),
        ('compare: ["\\ud800"]', "node.yml:1: an escape here stands for no character"),
        ("compare: [arima(1,1,2)]", "in quotes"),
        ("history: 0", "node.yml:1: history: expected a whole number >= 1"),
        ("horizons: 5m", "node.yml:1: horizons: expected a list, like [a, b], got text"),
        ("publish: [error]", "node.yml:1: publish[0]: unknown value 'error': choose from error_totals, errors, host,"),
        ("history:\u00a03\ninterval: 5s", "(line 1 has a no-break space)"),
        ("history: 3\n\tinterval: 5s", "node.yml:2: found character '\\t'"),
        ("a: " + "[" * 5000, "nested deeper than 32"),
        ("#" * (2 << 20), "at most 1 MiB"),
        (b"\x00\x80\xff", "this is not text"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_fault_is_named_with_its_line(tmp_path, content, message):
    with pytest.raises(InputError) as refusal:
        read(tmp_path, content)
    assert message in str(refusal.value)


PIECES = [
    "interval",
    "horizons",
    "methods",
    ": ",
    "- ",
    "\n",
    "  ",
    "[",
    "]",
    "{",
    "}",
    "1m",
    "&a ",
    "*a",
    "!!int ",
    "? ",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*PIECES, "2027-13-45", ".inf", "<<", "!!set ", "!!bool ", "---"])).map("".join))
def test_any_text_is_read_or_refused(tmp_path, content):
    try:
        assert read(tmp_path, content).interval > 0
    except InputError as refusal:
        assert "node.yml" in str(refusal)  # noqa: PT017
