"""Mistakes that people make get a message that names the cause."""

import subprocess
import sys
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest

import onnxstep
from engine import BadInput, load
from engine.equation import parse_equations
from engine.explain import search_nodes
from engine.files.load import parse
from engine.reproduction import reproduction
from engine.stepping import Reason, run
from onnxstep.samples import SAMPLES
from tests.debugging import onnxstep as command
from tests.tiny_models import model


@pytest.mark.parametrize(
    ("equation", "hint"),
    [
        ("Div(x, const(k)) => Mul(x, 1 / k) where k != 0", 'a condition with "if"'),
        ("Div(x, const(k)) => Mul(x, 1 / k) if k != 0 && k > 1", '"and" for &&'),
        ("Div(x, const(k)) => Mul(x, 1 / k) if k < 0 || k > 1", '"or" for'),
        ("Div(x, const(4)) => Mul(x, 0.25)", r"write full\(4\)"),
    ],
)
def test_habits_from_other_languages_get_a_hint(equation, hint):
    with pytest.raises(BadInput, match=hint):
        parse_equations(equation)


@pytest.mark.parametrize(("write", "name"), [(np.savez, "in.npz"), (np.save, "in.npy")])
def test_arrays_in_place_of_a_model(write, name, tmp_path):
    write(tmp_path / name, np.ones(3))
    with pytest.raises(BadInput, match="numpy arrays, not a model"):
        load(tmp_path / name)


@pytest.mark.parametrize("op", ["Frobnicate", "my.Frobnicate"])
def test_a_model_with_an_unknown_op_is_not_told_to_set_its_dims(op):
    header = '<ir_version: 8, opset_import: ["" : 17, "my" : 1]>'
    graph = parse(f"{header} g (float[N] x) => (float[N] y) {{ y = {op}(x) }}")
    problem = onnxstep.Stepper(graph).checker.baseline.problem
    assert "Frobnicate" in problem and "dim sizes" not in problem


def test_a_rule_that_replaces_a_built_in_one_is_named(tmp_path):
    (rules := tmp_path / "r.txt").write_text("drop_identity: Identity(Identity(x)) => x")
    done = command("optimize", SAMPLES["if_branches"], tmp_path / "o.onnx", "--rule-file", rules)
    assert '"drop_identity" replaces the built-in rule' in done.err


def test_an_exported_step_says_that_its_new_nodes_do_not_run(tmp_path):
    stepper = onnxstep.Stepper(model("float[N] x", "y = Relu(x)"), "Relu(x) => Gather(x, [99])")
    ZipFile(BytesIO(reproduction(stepper, stepper.apply(stepper.next_match())))).extractall(
        tmp_path
    )
    done = subprocess.run([sys.executable, tmp_path / "run.py"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "") and "after.onnx does not run" in done.stdout


def test_a_limit_of_no_steps_takes_none():
    stepper = onnxstep.Stepper(SAMPLES["resnet_block"], check=False)
    assert (run(stepper, limit=0).reason, len(stepper.steps)) == (Reason.STEP_LIMIT, 1)


def test_a_search_for_an_input_finds_its_readers():
    graph = load(SAMPLES["resnet_block"])
    assert search_nodes(graph, "image")[0].inputs[0] == "image"
