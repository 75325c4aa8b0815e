"""Balanced accuracy of `classify` and of DAMICORE's groups, leaving each source package out in turn.

    python -m benchmarks.programs.accuracy LIST FOLDER

FOLDER holds cpu/ and io/. LIST is tab-separated, and gives the `source_package` of each `path`.
"""

import csv
import sys
from pathlib import Path
from statistics import mean

from benchmarks.programs.measures import balanced_accuracy, cluster, group_votes, label_of
from loadvane.programs import examples
from loadvane.programs.classifier import Classifier
from loadvane.programs.elf import files_in

listing, folder = map(Path, sys.argv[1:])
rows = csv.DictReader(listing.read_text().splitlines(), delimiter="\t")
family = {Path(row["path"]).name: row["source_package"] for row in rows}
paths = files_in([folder])
own = [example._replace(family=family[example.name]) for example in examples.from_folder(folder, print)]

for title, known in (("the bundled model", examples.load()), ("these programs alone", own)):
    verdicts = {}
    for package in set(family.values()):
        classifier = Classifier([example for example in known if example.family != package])
        verdicts |= {str(path): classifier.classify(path) for path in paths if family[path.name] == package}
    print(f"classify, from {title}: {balanced_accuracy({path: v.label for path, v in verdicts.items()}):.3f}")
    print("  wrong:", *sorted(Path(path).name for path, v in verdicts.items() if v.label != label_of(path)))
    for low, high in ((0.5, 0.8), (0.8, 0.95), (0.95, 1)):
        if band := {path: v for path, v in verdicts.items() if low <= (v.confidence or 0) < high}:
            stated = mean(verdict.confidence for verdict in band.values())
            right = mean(verdict.label == label_of(path) for path, verdict in band.items())
            print(f"  confidence {low} to {high}: {len(band)} programs, {stated:.2f} stated, {right:.2f} right")

for content in ("strings", "sections", "whole"):
    groups = cluster(folder, "--content", content)["groups"]
    print(f"groups, --content {content}: {balanced_accuracy(group_votes(groups, family)):.3f}")
