import csv
import io
import json
import os
import shutil
import zlib
from itertools import combinations

import numpy as np
import pytest
from Bio import Phylo
from Bio.Phylo.TreeConstruction import DistanceMatrix, DistanceTreeConstructor

from harness.browser import cells, flaws, lead
from loadvane.programs.distance import COMPRESSORS, distance_matrix
from loadvane.programs.tree import find_groups, jackknife, neighbour_joining, rooted_at_midpoint


def distances_between(points):
    return np.linalg.norm(points[:, None] - points, axis=2)


def parse(newick):
    return Phylo.read(io.StringIO(newick), "newick")


def test_ncd_follows_its_definition():
    short, long = b"to be or not to be", b"to be, or not to be, that is the question"
    sizes = [len(zlib.compress(text)) for text in (short, long, long + short)]
    expected = (sizes[2] - min(sizes[:2])) / max(sizes[:2])
    assert distance_matrix([short, long], "zlib").tolist() == [[0, expected], [expected, 0]]


@pytest.mark.parametrize("compressor", COMPRESSORS)
def test_shared_bytes_mean_a_short_distance(compressor):
    a, b, c = (np.random.default_rng(seed).bytes(5000) for seed in range(3))
    distances = distance_matrix([a + b, a + b, a + c, c[::-1] * 2], compressor)
    assert distances[0, 1] < 0.3 < distances[0, 2] < 0.75 < distances[0, 3]


def test_zstd_sees_the_whole_of_a_large_file():
    large = np.random.default_rng(0).bytes(6 * 2**20)
    assert distance_matrix([large, large[:-1]], "zstd")[0, 1] < 0.05


@pytest.mark.parametrize("count", [3, 4, 9, 30])
def test_the_tree_agrees_with_biopython(count):
    distances = distances_between(np.random.default_rng(count).normal(size=(count, 12)))
    names = [f"p{index}" for index in range(count)]
    ours = parse(rooted_at_midpoint(neighbour_joining(distances)).newick(names))
    theirs = DistanceTreeConstructor().nj(DistanceMatrix(names, [list(distances[i, : i + 1]) for i in range(count)]))
    paths = [theirs.distance(a, b) for a, b in combinations(names, 2)]
    assert [ours.distance(a, b) for a, b in combinations(names, 2)] == pytest.approx(paths, abs=1e-4)
    deepest_on_each_side = [max(ours.distance(leaf) for leaf in side.get_terminals()) for side in ours.root]
    assert deepest_on_each_side == pytest.approx([max(paths) / 2] * 2, abs=1e-4)


def test_identical_programs_still_make_a_tree():
    tree = rooted_at_midpoint(neighbour_joining(np.zeros((5, 5))))
    assert sorted(tree.leaves) == [0, 1, 2, 3, 4]


def test_groups_keep_to_planted_clusters_and_have_more_support_than_noise():
    random = np.random.default_rng(0)
    noise = random.normal(size=(24, 30))
    planted = distances_between(noise + 10 * random.normal(size=(6, 30)).repeat(4, axis=0))
    groups = find_groups(neighbour_joining(planted), planted)
    assert sorted(groups) == np.arange(24).reshape(6, 4).tolist()

    def support(distances):
        return np.mean(jackknife(distances, find_groups(neighbour_joining(distances), distances), lambda _: None))

    assert 1 >= support(planted) > support(distances_between(noise))


def test_every_output_describes_the_same_tree(cli, programs, tmp_path):
    matrix, newick = tmp_path / "m.csv", tmp_path / "t.nwk"
    result = json.loads(
        cli("cluster", programs, "--json", "--jackknife", "--matrix", matrix, "--newick", newick).stdout
    )
    assert sorted(path for group in result["groups"] for path in group["paths"]) == result["paths"]
    assert all(0 < group["support"] <= 1 for group in result["groups"])
    nearest = np.argsort(result["distances"])[:, 1]
    assert (nearest // 3).tolist() == [0, 0, 0, 1, 1, 1]  # of the same kind
    head, *rows = csv.reader(matrix.read_text().splitlines())
    assert [list(map(float, row[1:])) for row in rows] == result["distances"]
    assert newick.read_text().strip() == result["newick"]
    assert {leaf.name for leaf in parse(result["newick"]).get_terminals()} == set(head[1:])


def test_unusable_files_are_left_out_with_the_reason(cli, programs, tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "text").write_text("some text")
    shutil.copy(programs / "io/copy", tmp_path / "huge")
    os.truncate(tmp_path / "huge", 2**36)
    refused = cli("cluster", tmp_path)
    assert refused.exit_code == 2
    assert all(part in refused.stderr for part in ("empty: an empty file", "text: not an ELF", "--content whole"))
    whole = cli("cluster", "--content", "whole", tmp_path, programs)
    assert "text" in whole.stdout
    assert "huge: larger than 64 MiB" in whole.stderr


def test_names_stay_text(cli, programs, tmp_path, page):
    folder = shutil.copytree(programs, tmp_path / "programs")
    name = "=it's (a):1,<img src=x onerror=f()>"
    (folder / "io/copy").rename(folder / "io" / name)
    (folder / "io/reread").rename(folder / "io/\x1b[2J\udcff")
    result = cli("cluster", folder, *(f"--{kind}={tmp_path}/out.{kind}" for kind in ("html", "matrix", "newick")))
    assert "\\x1b[2J" in result.stdout
    assert f"'{name}" in next(csv.reader((tmp_path / "out.matrix").read_text().splitlines()))
    assert "'=it''s (a):1,<img src=x onerror=f()>':" in (tmp_path / "out.newick").read_text()
    page.goto((tmp_path / "out.html").as_uri())
    page.select_option("select", "label")
    leaves = page.locator(".tree div:has(> .muted)")
    assert leaves.filter(has_text=name).count() == 1
    assert len({leaf.get_attribute("style") for leaf in leaves.all()}) == 2
    assert (page.locator("img").count(), flaws(page)) == (0, [])


def test_the_report_names_each_group_s_programs_and_the_files_left_out(cli, programs, tmp_path, page):
    (notes := tmp_path / "notes.txt").write_text("no program")
    result = cli("cluster", programs, notes, "--jackknife", "--json", f"--html={tmp_path}/out.html")
    groups = [sorted(path.rpartition("/")[2] for path in one["paths"]) for one in json.loads(result.stdout)["groups"]]
    page.goto((tmp_path / "out.html").as_uri())
    assert lead(page) == ("warning", f"The {sum(map(len, groups))} programs fall into {len(groups)} groups.")
    listed, left_out = (cells(table) for table in page.locator("table").all())
    assert [row[1].split(", ") for row in listed] == groups
    assert [f"left out {file}: {why}" in result.stderr for file, why in left_out] == [True]
    assert "Support: how much of the group stays together" in page.inner_text("main")


def test_copies_of_a_program_share_a_group(cli, programs, tmp_path):
    for number in range(8):
        shutil.copy(programs / "cpu/orbits", tmp_path / f"copy{number}")
    groups = json.loads(cli("cluster", programs, tmp_path, "--json").stdout)["groups"]
    assert sum(any(str(tmp_path) in path for path in group["paths"]) for group in groups) == 1
