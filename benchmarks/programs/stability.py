"""The DAMICORE paper's stability check: do the tree and its groups survive a change of optimisation level?

    python -m benchmarks.programs.stability

Builds the programs in c/ with gcc and clang, and confirms each one's kind with `loadvane run`.
"""

import io
import subprocess
import tempfile
from itertools import combinations
from pathlib import Path
from statistics import mean, median, stdev

from Bio import Phylo

from benchmarks.programs.measures import balanced_accuracy, cluster, group_votes, label_of
from harness.processes import LOADVANE
from loadvane.jobs.formats import Skipped, read_logs
from loadvane.programs import examples
from loadvane.programs.classifier import Classifier

SOURCES = sorted(Path(__file__).parent.glob("c/*/*.c"))
LEVELS = ("-O1", "-O2", "-O3", "-Os")


def build(folder, compiler, level):
    for source in SOURCES:
        program = folder / label_of(source) / source.stem
        program.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([compiler, level, source, "-o", program, "-lm"], check=True)
        yield program


def confirm(programs, scratch):
    for program in programs:
        subprocess.run([*LOADVANE, "run", "--state.dir", ".", program], cwd=scratch, check=True, capture_output=True)
    for job in read_logs([scratch / "runs.jsonl"], Skipped()):
        times = f"{job.run_time:.2f} s, user {job.user_time:.2f} s, kernel {job.system_time:.2f} s"
        print(f"{label_of(job.executable):4}{job.application:11}{times}: measured as {examples.measured_label(job)}")


def root_distances(result):
    depths = Phylo.read(io.StringIO(result["newick"]), "newick").depths()
    return {clade.name: depth for clade, depth in depths.items() if clade.is_terminal()}


def grouped_pairs(result):
    names = (sorted(Path(path).name for path in group["paths"]) for group in result["groups"])
    return {pair for group in names for pair in combinations(group, 2)}


with tempfile.TemporaryDirectory() as temporary:
    scratch = Path(temporary)
    classifier, family = Classifier(examples.load()), {source.stem: source.stem for source in SOURCES}
    for compiler in ("gcc", "clang"):
        builds = [list(build(scratch / compiler / level, compiler, level)) for level in LEVELS]
        if compiler == "gcc":
            confirm(builds[LEVELS.index("-O2")], scratch)
        for content in ("whole", "sections", "strings"):
            results = [cluster("--content", content, *programs) for programs in builds]
            depths = [root_distances(result) for result in results]
            spreads = [stdev(tree[name] for tree in depths) for name in family]
            kept = mean(len(a & b) / len(a | b) for a, b in combinations(map(grouped_pairs, results), 2))
            accuracy = mean(balanced_accuracy(group_votes(result["groups"], family)) for result in results)
            print(
                f"{compiler} {content}: deviation of root distance median {median(spreads):.3f}, "
                f"largest {max(spreads):.3f}; grouped pairs kept {kept:.2f}; groups' accuracy {accuracy:.2f}"
            )
            print("   ", *(f"{name} {spread:.3f}" for name, spread in zip(family, spreads, strict=True)))
        labels = [(classifier.classify(program).label, label_of(program)) for built in builds for program in built]
        right, unknown = sum(said == true for said, true in labels), sum(said == "unknown" for said, _ in labels)
        print(f"{compiler} classify: {right} right, {unknown} unknown, {len(labels) - right - unknown} wrong")
