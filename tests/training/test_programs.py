import csv
import subprocess
from pathlib import Path

import pytest

from harness.programs import need
from loadvane.programs import examples
from loadvane.programs.classifier import Classifier
from training.programs import build

WORDS = {"cpu": "matrix solver iteration residual eigenvalue", "io": "directory mount socket journal archive"}


def test_the_recipe_builds_a_model_that_classifies(tmp_path):
    rows = ["source_package\tpath\tlabel"]
    for label, words in WORDS.items():
        source = f'#include <stdio.h>\nint main(void) {{ return puts("{words}"); }}'
        for number in range(4):
            subprocess.run(
                [need("gcc"), "-xc", "-", "-o", tmp_path / f"{label}{number}"], input=source.encode(), check=True
            )
        rows += [f"{label}{number}\t{label}{number}\t{label}" for number in range(3)]
    (tmp_path / "labels").write_text("\n".join(rows))
    build.main([str(tmp_path), f"--labels={tmp_path / 'labels'}", f"--output={tmp_path / 'model.npz'}"])
    classifier = Classifier(examples.load(tmp_path / "model.npz"))
    assert [classifier.classify(tmp_path / f"{label}3").label for label in WORDS] == list(WORDS)


def test_a_missing_program_is_named(tmp_path):
    with pytest.raises(SystemExit, match="usr/bin/aragorn: can't be read"):
        build.read_examples(build.LABELS, tmp_path)


def test_the_shipped_model_has_the_listed_programs_and_labels():
    rows = csv.DictReader(build.LABELS.read_text().splitlines(), delimiter="\t")
    listed = [(Path(row["path"]).name, row["label"], row["source_package"]) for row in rows]
    assert [example[:3] for example in examples.load()] == listed
