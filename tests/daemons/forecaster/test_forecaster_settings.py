import re
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from loadvane.cli.forecaster import shard_of_host
from loadvane.cli.main import main
from loadvane.common.errors import InputError
from loadvane.daemons.forecaster.presets import PRESETS
from loadvane.daemons.forecaster.settings import read_entries


def entries(tmp_path, text):
    (tmp_path / "f.yml").write_text(text)
    return read_entries(tmp_path / "f.yml")


def test_the_manuals_example_loads(tmp_path):
    page = (Path(__file__).parents[3] / "docs/forecaster.md").read_text()
    *presets, checkout, queue = entries(tmp_path, re.search(r"```yaml\n(presets:.*?)```", page, re.DOTALL)[1])
    assert presets == read_entries(None)
    assert [one.name for one in presets] == list(PRESETS)
    assert (checkout.limit, checkout.above, checkout.horizons) == (1200, True, (900, 3600, 86_400))
    assert (queue.limit, queue.above, queue.max_series) == ("pool_reserve_connections", False, 500)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("presets: [disks]", "1: `presets`: unknown preset 'disks'"),
        ("presets: []", "nothing to forecast"),
        ("series: [{query: up}]", "needs a `name`"),
        ("series: [{name: ../x, query: up}]", "needs a `name`"),
        ("series: [{name: a}]", "a: `query` is missing"),
        ("series: [{name: cpu, query: up}]", "the name cpu is taken"),
        ("series: [{name: a, query: up, above: 1, below: 0}]", "a: give `above` or `below`"),
        ("series:\n- name: a\n  query: up\n  above: 90%", "4: series[0]: a: `above` must be a query or a plain number"),
        ("series: [{name: a, query: up, below: nan}]", "a: `below` must be"),
        ("series: [{name: a, query: up, above: '1,200'}]", "a: `above` must be"),
        ("series: [{name: a, query: up, above: 500M}]", "a: `above` must be"),
        ("series: [{name: a, query: up, horizons: [90d]}]", "a: `horizons` must be whole minutes, from 5m to 30d"),
        ("horizons: [10s]", "`horizons` must be"),
        ("max_series: 0", "max_series"),
    ],
)
def test_bad_settings_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        entries(tmp_path, text)


def test_a_shard_comes_from_the_host_name():
    assert shard_of_host("forecaster-12.pods.ns1", 13) == (12, 13)
    assert shard_of_host("laptop", 1) == (0, 1)
    for host in ("laptop", "forecaster-2"):
        with pytest.raises(click.UsageError, match="must end in a number from 0 to 1"):
            shard_of_host(host, 2)


@pytest.mark.parametrize("shard", ["2/2", "1", "-1/2", "0/0"])
def test_a_bad_shard_is_refused(shard):
    assert "is not a shard" in CliRunner().invoke(main, ["forecaster", "--shard", shard]).output
