"""The Nextflow config and the Snakemake profile, judged by what their text asks for."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest
import yaml
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from harness.nextflow import Config
from harness.programs import need
from loadvane.cli.main import main
from loadvane.jobs.advice.nextflow import nextflow_config
from loadvane.jobs.advice.snakemake import snakemake_profile
from loadvane.jobs.estimator.answer import Answer, Need, SizeLine

MB, MIB, GIB, HOUR = 10**6, 2**20, 2**30, 3600
ODD_NAMES = ["a'b\\ $(x)", "a\nmemory = 1.GB", "a\\u000acpus = 9", "!A", "A|B", ".*", "a\u2028b: c", "*/ é"]


def answer(name="ALIGN", memory=None, run_time=None, **shape):
    needs = {
        "memory": memory or Need(request=1.2 * GIB, peak=GIB, limit=36 * GIB),
        "run_time": run_time or Need(request=5, peak=4, limit=6 * HOUR),
    }
    return Answer(application=name, miss_rate=0.05, runs=20, needs=needs, **shape)


def nextflow_attempts(text, directive="memory", process="ALIGN"):
    return [Config(text).request(process, directive, attempt) for attempt in (1, 2, 3)]


def snakemake_attempts(text, key="mem_mb", size_mb=0):
    expression = yaml.safe_load(text)["set-resources"]["ALIGN"][key]
    return [eval(expression, {"attempt": attempt, "input": SimpleNamespace(size_mb=size_mb)}) for attempt in (1, 2, 3)]


def test_a_nextflow_directive_shows_its_evidence_and_retries_with_the_original_request():
    text = nextflow_config([answer()])
    line = "memory = { task.attempt == 1 ? 2.GB : 36.GB * (task.attempt - 1) }  // 20 runs, peak 1 GiB, was 36 GiB"
    assert line in text
    assert nextflow_attempts(text, "time") == [HOUR, 6 * HOUR, 12 * HOUR]
    assert Config(text).max_retries >= 2  # the pipeline's own second attempt is now the third
    assert "trace.fields" not in text


@given(st.floats(0.001, 1), st.integers(1, 200_000))
def test_nextflow_never_cuts_below_the_advice_or_asks_above_the_original(share, mebibytes):
    limit = mebibytes * MIB
    first, second, third = nextflow_attempts(nextflow_config([answer(memory=Need(request=share * limit, limit=limit))]))
    if first is None:
        assert limit < share * limit + GIB
    else:
        assert first % GIB == 0
        assert share * limit <= first + MIB < second + MIB
        assert (second, third) == (limit, 2 * limit)


@pytest.mark.parametrize(
    ("memory", "gigabytes"),
    [
        (Need(request=11.5 * GIB, limit=8 * GIB), [12, 24, 48]),  # the original request was too small
        (Need(request=GIB / 2, given=GIB / 2, limit=1.5 * GIB), [0.5, 1.5, 3]),
        (Need(request=MIB), [1, 16, 32]),
        (Need(request=10 * GIB), [10, 40, 80]),
    ],
)
def test_nextflow_attempts_grow(memory, gigabytes):
    text = nextflow_config([answer(memory=memory)])
    assert nextflow_attempts(text) == [amount * GIB for amount in gigabytes]
    assert ("trace.fields" in text) == (memory.limit is None)


def test_nextflow_time_leaves_room_for_staging():
    text = nextflow_config([answer(run_time=Need(request=HOUR - 60, limit=6 * HOUR))])
    assert nextflow_attempts(text, "time")[0] == 2 * HOUR


@pytest.mark.parametrize("write", [nextflow_config, snakemake_profile])
@pytest.mark.parametrize(
    ("unchanged", "reason"),
    [
        (answer(memory=Need(reason="only 2 runs completed")), "only 2 runs completed"),
        (answer(memory=Need(request=490 * MIB, limit=500 * MIB)), "no smaller request fits"),
        (answer(memory_scope="node", nodes=2), "only one part of each job's memory"),
    ],
)
def test_a_request_that_stays_is_left_out_with_the_reason(write, unchanged, reason):
    text = write([unchanged])
    assert reason in text
    assert "memory =" not in text
    assert "mem_mb:" not in text
    assert "attempt == 1" in text  # the time is still advised


def test_without_advice_nextflow_gets_no_setting():
    config = Config(nextflow_config([answer(memory=Need(), run_time=Need())]))
    assert (config.blocks, config.max_retries) == ([], None)


def test_a_name_from_slurm_selects_the_process_with_its_colons():
    config = Config(nextflow_config([answer("RNA_BWA_MEM")]))
    assert config.request("RNA:BWA_MEM", "memory") == 2 * GIB
    assert config.request("RNA:BWA_MEM2", "memory") is None


@pytest.mark.parametrize("logged", ["RNA:ALIGN", "RNA_ALIGN"])
def test_a_short_name_does_not_cut_a_namesake_in_a_subworkflow(logged):
    namesake = answer(logged, memory=Need(reason="killed"), run_time=Need(request=2 * HOUR, limit=6 * HOUR))
    config = Config(nextflow_config([answer(), namesake]))
    assert config.request("RNA:ALIGN", "memory") is None
    assert [config.request(name, "time") for name in ("ALIGN", "RNA:ALIGN")] == [HOUR, 3 * HOUR]


@pytest.mark.parametrize("name", ODD_NAMES)
def test_names_and_reasons_stay_text(name):
    silent = answer(f"x{name}", Need(reason=name), Need(reason=name))
    answers = [answer(name), silent, answer("on", run_time=Need(reason=name))]
    config = Config(text := nextflow_config(answers))
    assert "\\u" not in text
    assert [config.request(process, "memory") for process in (name, "A", "B")] == [2 * GIB, None, None]
    rules = yaml.safe_load(snakemake_profile(answers))["set-resources"]
    assert {rule: list(settings) for rule, settings in rules.items()} == {"on": ["mem_mb"]}


def test_snakemake_counts_in_megabytes_and_minutes():
    text = snakemake_profile([answer(memory=Need(request=10 * GIB, limit=30_518 * MIB))])  # mem_mb=32000, as logged
    assert snakemake_attempts(text) == [11_100, 32_000, 64_000]
    assert snakemake_attempts(text, "runtime") == [15, 360, 720]


@given(
    st.floats(0, 1e10),
    st.floats(1e-6, 100),
    st.floats(1, 1e11),
    st.floats(0, 1) | st.floats(1, 50),
    st.sampled_from([None, 1, 5]),
)
def test_snakemake_covers_the_line_at_any_input_size(base, slope, largest, share, room):
    top, size = base + slope * largest, share * largest
    limit = room and -(-room * top // MB) * MB
    text = snakemake_profile([answer(memory=Need(request=top, limit=limit, by_input=SizeLine(base, slope, largest)))])
    first, second, third = (amount * MB for amount in snakemake_attempts(text, size_mb=size / MIB))
    if size <= largest:
        assert base + slope * size <= first <= (limit or first)
    elif size > largest + MIB:
        assert first == limit or (limit is None and first > top)
    assert max(first, limit or 0, base + slope * size) <= second < third


def test_a_request_that_kills_raised_outranks_the_line():
    memory = Need(request=16_000 * MB, limit=8000 * MB, by_input=SizeLine(GIB, 2, GIB))
    assert snakemake_attempts(snakemake_profile([answer(memory=memory)]), size_mb=500) == [16_300, 32_600, 65_200]


def test_the_users_own_figure_outranks_the_line():
    memory = Need(request=900 * MB, given=900 * MB, limit=8000 * MB, by_input=SizeLine(GIB, 2, GIB))
    assert snakemake_attempts(snakemake_profile([answer(memory=memory)]), size_mb=500) == [900, 8000, 16_000]


def estimate(form, *arguments):
    result = CliRunner().invoke(main, ["jobs", "estimate", *map(str, arguments), "--format", form])
    assert result.exit_code == 0, result.output
    return result.stdout


def trace(folder, tasks):
    rows = [{"hash": f"ab/{number:06x}", **task} for number, task in enumerate(tasks)]
    lines = ["\t".join(rows[0]), *("\t".join(map(str, row.values())) for row in rows)]
    (path := folder / "trace.txt").write_text("\n".join(lines) + "\n")
    return path


def test_a_pipeline_with_tiny_tasks_and_ignored_failures_keeps_working(tmp_path):
    task = {"name": "MAG:BIN (a)", "status": "COMPLETED", "exit": 0, "realtime": "3s", "%cpu": "99%"}
    task |= {"peak_rss": "40 MB", "cpus": 6, "memory": "36 GB", "time": "6h"}
    ignored = task | {"status": "FAILED", "exit": 255, "%cpu": "-", "peak_rss": "-"}
    text = estimate("nextflow", trace(tmp_path, [task] * 20 + [ignored] * 10))
    assert "errorStrategy =" not in text
    assert "cpus =" not in text
    assert nextflow_attempts(text, "memory", "MAG:BIN") == [GIB, 36 * GIB, 72 * GIB]
    assert nextflow_attempts(text, "time", "MAG:BIN") == [HOUR, 6 * HOUR, 12 * HOUR]
    assert "30 runs, peak 40 MiB, was 36 GiB" in text


def test_kills_at_an_unknown_limit_get_no_memory_advice(tmp_path):
    task = {"name": "ALIGN (a)", "status": "COMPLETED", "exit": 0, "realtime": "20m", "peak_rss": "1.1 GB"}
    killed = task | {"status": "FAILED", "exit": 137, "realtime": "10m", "peak_rss": "-"}
    text = estimate("nextflow", trace(tmp_path, [task] * 20 + [killed] * 3))
    assert Config(text).request("ALIGN", "memory") is None
    assert "kill" in next(line for line in text.splitlines() if "memory is unchanged" in line)


def test_nextflow_follows_the_input_size_that_the_user_gives(tmp_path):
    run = {"application": "ALIGN", "run_time": 600}
    runs = [run | {"input_size": size * GIB, "memory": (30 + size / 10) * GIB} for size in range(1, 11)]
    (log := tmp_path / "jobs.jsonl").write_text("".join(json.dumps(run) + "\n" for run in runs))
    small, large, far_beyond = (
        Config(estimate("nextflow", log, "--input-size", size)).request("ALIGN", "memory")
        for size in ("1G", "15G", "2T")
    )
    assert 30.1 * GIB <= small < large
    assert large >= 31.5 * GIB
    assert far_beyond is None


SNAKEFILE = """
SIZES = config["sizes"]
REPORT = "echo {rule} {wildcards.size} {resources.mem_mb} {resources.runtime} >> seen.txt"

rule all:
    input: expand("out/{size}.{step}", size=SIZES, step=["load", "count"])

rule load:
    input: "in/{size}"
    output: touch("out/{size}.load")
    benchmark: "benchmarks/load/{size}.tsv"
    resources: mem_mb=8000, runtime=120
    params: python=config["python"]
    shell: REPORT + "; {params.python} -c 'import time; held = b\\"x\\" * ({wildcards.size} << 21); time.sleep(1.2)'"

rule count:
    input: "in/10"
    output: touch("out/{size}.count")
    benchmark: "benchmarks/count/{size}.tsv"
    resources: mem="4GB", runtime="1h"
    shell: REPORT + "; sleep 0.6; if [ -e fail{wildcards.size} ]; then rm fail{wildcards.size}; exit 1; fi"
"""


def test_snakemake_runs_with_the_profile_made_from_its_benchmarks(tmp_path):
    program = need("snakemake")

    def run(sizes, *flags):
        """The memory and time that each attempt of each job saw."""
        for size in sizes:
            with (tmp_path / "in" / str(size)).open("wb") as file:
                file.truncate(size * MIB)
        (seen := tmp_path / "seen.txt").write_text("")
        settings = ["--config", f"sizes={sizes}", f"python={sys.executable}"]
        command = [program, "--cores", "4", "--forceall", "--scheduler", "greedy", *flags, *settings]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert result.returncode == 0, result.stderr
        attempts = {}
        for rule, size, memory, minutes in map(str.split, seen.read_text().splitlines()):
            attempts.setdefault((rule, int(size)), []).append((int(memory), int(minutes)))
        return attempts

    (tmp_path / "in").mkdir()
    (tmp_path / "sized").mkdir()
    (tmp_path / "Snakefile").write_text(SNAKEFILE)
    before = run([10, 20, 30, 40, 60, 80, 90, 100], "--benchmark-extended")
    assert (before["load", 10], before["count", 10]) == ([(8000, 120)], [(4000, 60)])

    (tmp_path / "sized/config.yaml").write_text(estimate("snakemake", *tmp_path.glob("benchmarks/*/*.tsv")))
    (tmp_path / "fail10").touch()
    after = run([10, 100, 120], "--workflow-profile", "sized")
    assert after["count", 100] == [(500, 15)]
    assert after["count", 10] == [(500, 15), (4000, 60)]
    [(small, _)], [(large, _)], [(unseen, _)] = (after["load", size] for size in (10, 100, 120))
    assert small + 2 * 90 <= large < 1000  # the rule holds twice its input
    assert unseen == 8000
