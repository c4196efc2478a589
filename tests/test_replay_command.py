"""`onnxstep optimize --trace` and `onnxstep replay`"""

import json
import zipfile

import numpy as np
import onnx
import pytest

from onnxstep.samples import SAMPLES
from tests.debugging import CONVS, NEGATIVE_ZERO, TRANSPOSES, onnxstep

PYTHON_RULE = '''
from engine import op, rule

@rule("Relu(x)")
def relu_to_max(x):
    """A Relu is a maximum."""
    return op.Max({})
'''


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def optimized(model, *options):
    assert onnxstep("optimize", model, "first.onnx", "--trace", "t.json", *options).code == 0


def replayed(model, *options):
    return onnxstep("replay", model, "t.json", "again.onnx", *options)


def test_replay_gives_the_same_bytes_after_a_conversion_and_with_given_inputs(tmp_path):
    np.savez("inputs.npz", x=np.ones((1, 2, 4, 4), np.float32))
    optimized(CONVS, "--opset", "20", "--inputs", "inputs.npz")
    done = replayed(CONVS)
    assert (done.code, done.err) == (0, "")
    assert "the same bytes" in done.out
    assert (tmp_path / "again.onnx").read_bytes() == (tmp_path / "first.onnx").read_bytes()


def test_equations_travel_in_the_trace(tmp_path):
    (tmp_path / "mine.txt").write_text("Relu(x) => Max(x, Sub(x, x))")
    optimized(TRANSPOSES, "--rule-file", "mine.txt", "--rules", "user")
    (tmp_path / "mine.txt").unlink()
    assert replayed(TRANSPOSES).code == 0
    assert onnx.load("again.onnx").graph.node[-1].op_type == "Max"


def test_without_patches_a_python_rule_must_be_given_again_and_a_change_is_noticed(tmp_path):
    rules, out = tmp_path / "mine.py", tmp_path / "again.onnx"
    rules.write_text(PYTHON_RULE.format("x, 0.0"))
    optimized(TRANSPOSES, "--rule-file", rules, "--rules", "user")
    assert "op.Max" not in (tmp_path / "t.json").read_text()
    assert replayed(TRANSPOSES).code == 0
    out.unlink()
    trace = json.loads((tmp_path / "t.json").read_text())
    del trace["steps"][0]["patch"]
    (tmp_path / "t.json").write_text(json.dumps(trace))
    done = replayed(TRANSPOSES)
    assert (done.code, out.exists()) == (2, False)
    assert '"relu_to_max" from mine.py' in done.err
    assert "--rule-file" in done.err

    for operands, code, is_written in [("x, 100.0", 1, False), ("0.0, x", 1, True)]:
        rules.write_text(PYTHON_RULE.format(operands))
        done = replayed(TRANSPOSES, "--rule-file", rules)
        assert (done.code, out.exists()) == (code, is_written)
        assert "not the same bytes" in done.err
    rules.write_text(PYTHON_RULE.format("x, 0.0"))
    assert replayed(TRANSPOSES, "--rule-file", rules).code == 0


def test_a_step_that_was_left_out_can_be_exported_with_its_error_growth(tmp_path):
    optimized(NEGATIVE_ZERO)
    steps = json.loads((tmp_path / "t.json").read_text())["steps"]
    (culprit,) = (step for step in steps if not step["applied"])
    assert culprit["blamed"]
    arguments = ("--step", culprit["id"], "--reproduce")
    done = onnxstep("replay", NEGATIVE_ZERO, "t.json", "step.zip", *arguments)
    assert done.code == 0
    rows = [line.split() for line in done.out.splitlines() if line.startswith("  ")]
    assert [(row[0], row[-1]) for row in rows[:2]] == [
        ("identical", "(Add)"),
        ("differs", "(Reciprocal)"),
    ]
    assert {"before.onnx", "after.onnx", "inputs_1.npz"} < {*zipfile.ZipFile("step.zip").namelist()}


def test_step_writes_the_model_as_it_was_then():
    optimized(NEGATIVE_ZERO, "--no-check")
    assert replayed(NEGATIVE_ZERO, "--step", "1").code == 0
    assert len(onnx.load("again.onnx").graph.node) == 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([SAMPLES["resnet_block"], "t.json", "o.onnx"], "different model: transposes.onnxtxt"),
        (["first.onnx", "t.json", "o.onnx"], "as it was before any step"),
        ([TRANSPOSES, "none.json", "o.onnx"], "Cannot read none.json"),
        ([TRANSPOSES, "first.onnx", "o.onnx"], "not a trace"),
        ([TRANSPOSES, "t.json", "t.json"], "the trace itself"),
        ([TRANSPOSES, "t.json", "missing/o.onnx"], "Cannot write"),
        ([TRANSPOSES, "t.json", "o.onnx", "--step", "99"], "no step 99"),
        ([TRANSPOSES, "t.json", "o.zip", "--reproduce"], "needs --step"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(arguments, message, tmp_path):
    optimized(TRANSPOSES, "--no-check")
    done = onnxstep("replay", *arguments)
    assert done.code == 2
    assert message in done.err
    assert {path.name for path in tmp_path.iterdir()} == {"t.json", "first.onnx"}
