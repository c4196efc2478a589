"""`onnxstep optimize`"""

import json

import numpy as np
import onnx
import pytest

from engine import Verdict
from engine.check import Outcome
from engine.check.checker import Checker
from tests import judge
from tests.debugging import NEGATIVE_ZERO, onnxstep
from tests.tiny_models import model

BODY = "a = Identity(x); b = Transpose(a); c = Transpose(b); y = Sub(c, z)"


@pytest.fixture
def paths(tmp_path):
    folder = tmp_path / "mes modèles"
    folder.mkdir()
    onnx.save(model("float[N,3] x, float[3] z", BODY), folder / "in.ONNX", format="protobuf")
    return folder / "in.ONNX", folder / "out.onnx"


def ops(path):
    return [node.op_type for node in onnx.load(path, format="protobuf").graph.node]


def test_it_writes_the_result_and_a_summary_by_rule(paths):
    done = onnxstep("optimize", *paths)
    assert (done.code, done.err, ops(paths[1])) == (0, "", ["Sub"])
    assert ["merge_transposes", "1", "-2", "1", "identical"] in map(str.split, done.out.split("\n"))
    assert "4 -> 1 nodes in 2 steps (nothing left)\nOutputs: identical" in done.out


def test_a_model_can_be_optimised_in_place(paths):
    assert onnxstep("optimize", paths[0], paths[0]).code == 0
    assert ops(paths[0]) == ["Sub"]
    assert list(paths[0].parent.iterdir()) == [paths[0]]


def test_without_checking_no_step_is_called_checked(paths):
    trace = paths[0].with_name("trace.json")
    done = onnxstep("optimize", *paths, "--no-check", "--trace", trace)
    assert "Outputs: unchecked (checking is off)" in done.out
    assert {step["verdict"] for step in json.loads(trace.read_text())["steps"]} == {"unchecked"}


def test_a_step_that_differs_is_left_out_and_reported(paths):
    rules, trace = paths[0].with_name("rules.txt"), paths[0].with_name("trace.json")
    rules.write_text("swap: Sub(a, b) => Add(b, Neg(a))")
    done = onnxstep("optimize", *paths, "--rule-file", rules, "--trace", trace)
    assert (done.code, ops(paths[1])) == (0, ["Sub"])
    assert "Left out, because it differs: swap at y" in done.out
    steps = json.loads(trace.read_text())["steps"]
    assert ("swap", "differs", False) in [(s["rule"], s["verdict"], s["applied"]) for s in steps]


def test_a_step_that_breaks_only_the_outputs_is_left_out(paths):
    done = onnxstep("optimize", NEGATIVE_ZERO, paths[1])
    assert "it passes where it applies, but the model's outputs change" in done.out
    assert judge.compare(judge.load_case(NEGATIVE_ZERO)[0], onnx.load(paths[1])) is None


@pytest.mark.usefixtures("one_process")
def test_outputs_that_differ_with_no_step_to_blame_exit_1_and_write_nothing(paths, monkeypatch):
    monkeypatch.setattr(Checker, "check_outputs", lambda *_: Outcome(Verdict.DIFFERS, "noise"))
    paths[1].write_text("an earlier result")
    done = onnxstep("optimize", *paths, "--trace", paths[0].with_name("trace.json"))
    assert done.code == 1
    assert "no step could be blamed" in done.err
    assert sorted(paths[0].parent.iterdir()) == list(paths)
    assert paths[1].read_text() == "an earlier result"


def test_a_breakpoint_writes_the_model_at_that_step(paths):
    done = onnxstep("optimize", *paths, "--stop-at", "drop_identity")
    assert "(breakpoint: the rule drop_identity)" in done.out
    assert ops(paths[1]) == ["Transpose", "Transpose", "Sub"]


def test_given_inputs_are_the_ones_checked_on(paths):
    rules, inputs = paths[0].with_name("rules.txt"), paths[0].with_name("in.npz")
    rules.write_text("Sub(a, b) => Add(a, b)")
    np.savez(inputs, x=np.full((5, 3), 7, np.float32), z=np.full(3, 4, np.float32))
    done = onnxstep("optimize", *paths, "--rule-file", rules, "--inputs", inputs)
    assert "was 3.0 and is 11.0 (set 1, N=5)" in done.out
    done = onnxstep("optimize", *paths, "--rule-file", rules, "--input-shape", "x:9,3")
    assert "N=9)" in done.out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--rules", "merge_transpose"], "merge_transposes"),
        (["--rules", ","], "selects no rule"),
        (["--input-shape", "x=1,3"], "like x:1,3,48,192"),
        (["--input-shape", "x:2,4"], "has the shape [N, 3]"),
        (["--input-shape", "x:99999999999,3"], "would be over"),
        (["--inputs", "missing.npz"], "Cannot read the inputs"),
        (["--rule-file", "missing.py"], "missing.py"),
        (["--opset", "99"], "choose an opset from 7"),
        (["--stop-at", "diffres"], "differs"),
        (["--trace", "no/such/folder.json"], "its folder does not exist"),
    ],
)
def test_bad_input_exits_2_with_one_message(paths, options, cause):
    done = onnxstep("optimize", *paths, *options)
    assert (done.code, done.out, len(done.err.splitlines())) == (2, "", 1)
    assert cause in done.err
    assert not paths[1].exists()


def test_a_trace_does_not_overwrite_the_model(paths):
    assert onnxstep("optimize", *paths, "--trace", paths[0]).code == 2
    assert len(ops(paths[0])) == 4


def test_names_cannot_steer_the_terminal(paths):
    named = onnx.load(paths[0], format="protobuf")
    named.graph.node[-1].name = "\x1b[2J[bold]<b>"
    onnx.save(named, paths[0], format="protobuf")
    rules = paths[0].with_name("rules.txt")
    rules.write_text("Sub(a, b) => Add(a, b)")
    assert "at \\x1b[2J[bold]<b>:" in onnxstep("optimize", *paths, "--rule-file", rules).out


def test_it_warns_if_the_chosen_rules_leave_out_the_rule_files(paths, tmp_path):
    mine = tmp_path / "mine.txt"
    mine.write_text("Neg(Neg(x)) => x")
    left_out = onnxstep("optimize", *paths, "--rule-file", mine, "--rules", "default")
    assert (left_out.code, "Add the set user" in left_out.err) == (0, True)
    assert onnxstep("optimize", *paths, "--rule-file", mine).err == ""


def test_a_rule_can_build_an_op_of_a_domain_that_the_model_lacks(tmp_path):
    source, out, again, trace, mine = (
        tmp_path / name for name in ("in.onnx", "out.onnx", "again.onnx", "t.json", "mine.txt")
    )
    original = model("float[N,3] x", "s = Sigmoid(x); y = Mul(x, s)")
    onnx.save(original, source)
    mine.write_text("Mul(x, Sigmoid(x)) => com.microsoft.QuickGelu(x, alpha=1.0)")
    assert onnxstep("optimize", source, out, "--rule-file", mine, "--trace", trace).code == 0
    assert ops(out) == ["QuickGelu"]
    assert judge.compare(original, onnx.load(out)) is None
    assert onnxstep("replay", source, trace, again).code == 0
    assert again.read_bytes() == out.read_bytes()


def test_it_names_the_users_rules_that_never_fired(paths, tmp_path):
    mine = tmp_path / "mine.txt"
    mine.write_text("idle: Neg(Neg(x)) => x\nwrong: Sub(a, b) => Add(a, b)")
    assert "Never fired: idle. " in onnxstep("optimize", *paths, "--rule-file", mine).out
