import re

import numpy as np
import pytest
from click.testing import CliRunner

from harness.programs import need_module
from loadvane.forecast.live.block import Block, Shape
from loadvane.forecast.live.methods.auto.candidates import CandidatePool, candidate_names
from loadvane.forecast.live.methods.auto.gate import Gate, GateInputs
from loadvane.forecast.live.targets import Outcomes
from tests.support.series import noise

torch = need_module("torch")
recipe, fit = need_module("training.gate.__main__"), need_module("training.gate.fit")


def test_the_recipe_writes_a_gate_and_its_loss_falls(tmp_path):
    rows = "".join(f"{1_700_000_000 + 60 * row},{10 + value}\n" for row, value in enumerate(noise(300)))
    (tmp_path / "a.csv").write_text("timestamp,load\n" + rows)
    (tmp_path / "b.csv").write_text("held out, and never read")
    output = tmp_path / "gate.npz"
    arguments = [str(tmp_path), f"--output={output}", "--synthetic-hosts=2", "--steps=200"]
    result = CliRunner().invoke(recipe.main, arguments, catch_exceptions=False)
    first, last = map(float, re.findall(r"([\d.]+) in the", result.output))
    assert last < first
    with np.load(output) as stored:
        assert Gate(stored).candidates == candidate_names()


def test_the_exporter_mixes_as_the_training_does():
    shape, values, names = Shape(60, 1, (5,)), noise(100)[:, None], candidate_names()
    features = CandidatePool(shape).update(Block(0, 0, 60, values, Outcomes(shape).at(values)))
    inputs = GateInputs(names)
    network = fit.new_network(len(inputs.names)).double().requires_grad_(False)
    stored = {name: value.numpy() for name, value in network.state_dict().items()}
    gate = Gate({**stored, "inputs": np.array(inputs.names), "candidates": np.array(names)})
    given, candidates = (torch.from_numpy(part[:, 0, 0].T) for part in (inputs.of(features), features.stack(names)))
    assert gate.mix(features)[0, 0] == pytest.approx(fit.mix(network(given), candidates).numpy())
