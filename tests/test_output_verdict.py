"""The verdict on a model's outputs is against the model that was given, and names its gaps."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from engine import BadInput, InputSettings, Stepper, Verdict, limits, load, optimize
from engine.check import Guesser
from engine.diff import convert_in_steps
from engine.equation import parse_equations
from engine.files import convert_opset
from engine.runtime import Failure, FailureKind
from engine.trace.inputs import read_inputs, record_inputs
from rules import select
from tests.tiny_models import graph

CASES = Path(__file__).with_name("cases")
TWICE = "a = Neg(x); y = Neg(a)"


def outputs_of(model, rules="default", settings=None):
    return optimize(Stepper(model, select(rules), settings)).outputs


def test_a_branch_that_is_never_taken_is_not_covered():
    model = load(CASES / "wrong_rules" / "branch_never_taken.onnxtxt")
    outputs = optimize(Stepper(model, parse_equations("Abs(x) => x"))).outputs
    assert outputs.verdict is Verdict.IDENTICAL
    assert outputs.reason == "not covered: 1 step is unchecked: the branch is never taken"


@pytest.mark.parametrize("body", [TWICE, "a = Neg(x); b = Neg(a); y = ArgMax(b)"])
def test_inputs_that_are_all_nan_are_no_evidence(body):
    settings = InputSettings(arrays={"x": np.full(4, np.nan, np.float32)})
    assert outputs_of(graph("float[4] x", body), settings=settings).verdict is Verdict.UNCHECKED


def test_an_output_that_is_all_nan_is_named():
    body = f"{TWICE}; e = Exp(x); n = Neg(e); z = Sqrt(n)"
    outputs = outputs_of(graph("float[4] x", body, outputs="y z"))
    assert outputs.uncovered == ('"z" is NaN on every input set',)
    assert outputs_of(graph("float[4] x", body, outputs="z")).verdict is Verdict.UNCHECKED


def test_a_timeout_is_no_evidence_against_a_step(monkeypatch, one_process):
    stepper = Stepper(graph("float[4] x", TWICE), select("default"))
    late = Failure(FailureKind.TIMEOUT, "onnxruntime took more than 20 s")
    monkeypatch.setattr(
        stepper.checker.baseline, "_run", lambda model, sets, runtime: [late] * len(sets)
    )
    result = optimize(stepper)
    assert (result.outputs.verdict, result.left_out) == (Verdict.UNCHECKED, [])


def test_a_conversion_is_compared_through_random_ops():
    model = load(CASES / "conversion" / "resize_computed_scales.onnxtxt")
    with pytest.raises(BadInput, match="would change the outputs"):
        convert_in_steps(Stepper(model.fork(), []), 13)
    assert Stepper(convert_opset(model, 13), []).check_outputs().verdict is Verdict.DIFFERS
    noisy = graph("float[4] x", "c = Clip<min=0.0>(x); y = RandomNormalLike(c)", opset=10)
    converted = convert_opset(noisy, 13)
    convert_in_steps(stepper := Stepper(noisy.fork(), []), 13)
    assert stepper.check_outputs().verdict is Verdict.IDENTICAL
    assert Stepper(converted, []).check_outputs().verdict is Verdict.IDENTICAL


def test_an_opset_that_the_runtime_lacks_is_unchecked_on_either_side():
    newest = onnx.defs.onnx_opset_version()
    if not Stepper(graph("float x", "y = Abs(x)", opset=newest), []).checker.baseline.problem:
        pytest.skip("this onnxruntime runs onnx's newest opset")
    for old, new in ((18, newest), (newest, 18)):
        convert_in_steps(stepper := Stepper(graph("float[4] x", TWICE, opset=old), []), new)
        outputs = stepper.check_outputs()
        assert outputs.verdict is Verdict.UNCHECKED
        assert "newer than onnxruntime" in outputs.reason


def test_each_file_is_one_input_set(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.ones((1, 3), np.float32))
    np.save(tmp_path / "b.npy", np.ones((2, 3)))
    for number in (0, 1):
        (folder := tmp_path / "zoo" / f"test_data_set_{number}").mkdir(parents=True)
        tensor = numpy_helper.from_array(np.ones((3 + number, 3), np.float32), "stale")
        onnx.save_tensor(tensor, folder / "input_0.pb")
    settings = InputSettings().with_files(tmp_path / name for name in ("a.npz", "b.npy", "zoo"))
    settings = read_inputs(record_inputs(settings))
    stepper = Stepper(graph("float[N,3] x", TWICE), select("default"), settings)
    assert [each.size for each in optimize(stepper).outputs.differences] == [3, 6, 9, 12]
    assert stepper.checker.baseline.warnings[0].endswith("was cast from float64 to float32.")


def test_the_limit_on_inputs_counts_their_bytes(monkeypatch):
    monkeypatch.setattr(limits, "MAX_INPUT_BYTES", 1000)
    assert next(Guesser(graph("uint8[900] x", "y = Abs(x)"), InputSettings()).guesses(0))
    with pytest.raises(BadInput, match="would be over"):
        Stepper(graph("double[200] x", "y = Abs(x)"), [])


@pytest.mark.parametrize(("axis", "nodes"), [(2, 1), (1, 4)])
def test_a_converted_softmax_still_takes_an_empty_sequence(axis, nodes):
    stepper = Stepper(graph("float[N,S,4] x", f"y = Softmax<axis={axis}>(x)", opset=11), [])
    convert_in_steps(stepper, 18)
    assert (stepper.current.verdict, stepper.graph.node_count) == ("identical", nodes)
