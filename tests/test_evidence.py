"""Steps on which a plain comparison would be green, or red, for the wrong reason."""

import re
from pathlib import Path

import numpy as np
import pytest

import onnxstep
from engine import Stepper, Verdict, load, optimize
from engine.equation import parse_equations
from engine.files.load import from_proto
from engine.model.export import to_proto
from rules import select
from tests import judge
from tests.tiny_models import graph, model

PER_CHANNEL = "float[64] gain; float[64] shift"
INSTANCE_NORM = "y = InstanceNormalization(x, gain, shift)"


def first_step(equation, *parts):
    stepper = Stepper(graph(*parts), parse_equations(equation))
    return stepper, stepper.apply(stepper.next_match())


def test_a_value_that_happens_to_be_empty_is_no_evidence():
    body = "keep = Greater(x, huge); few = Compress(x, keep); y = Abs(few)"
    stepper, step = first_step("Abs(x) => Neg(x)", "float[N] x", body, "float huge = {1e30}")
    assert step.verdict is Verdict.UNCHECKED
    assert step.outcome.reason == '"y" is empty on every input set'
    assert stepper.checker.check_outputs().verdict is Verdict.UNCHECKED


def test_a_value_that_is_always_empty_is_identical():
    _, step = first_step("Abs(x) => Neg(x)", "float[0,N] x", "y = Abs(x)")
    assert step.verdict is Verdict.IDENTICAL


@pytest.mark.parametrize(
    ("equation", "dtype", "body", "verdict"),
    [
        ("Abs(x) => x", "int64", "y = Abs(x)", "differs"),
        ("Abs(x) => x", "int8", "y = Abs(x)", "differs"),
        ("Abs(x) => x", "uint8", "y = Abs(x)", "identical"),
        ("Cast(Cast(x)) => x", "int32", "n = Cast<to=3>(x); y = Cast<to=6>(n)", "differs"),
        ("Neg(Neg(x)) => x", "int32", "n = Neg(x); y = Neg(n)", "identical"),
    ],
)
def test_integer_data_is_probed_too(equation, dtype, body, verdict):
    assert first_step(equation, f"{dtype}[N,4] x", body)[1].verdict == verdict


@pytest.mark.parametrize(
    ("equation", "body", "is_right"),
    [
        ("Log(Exp(x)) => x", "e = Exp(x); y = Log(e)", True),
        ("Log(Softmax(x)) => LogSoftmax(x)", "s = Softmax(x); y = Log(s)", True),
        ("Softmax(x) => Div(Exp(x), ReduceSum(Exp(x)))", "y = Softmax(x)", False),
        ("Exp(Log(x)) => x", "a = Log(x); y = Exp(a)", False),
    ],
)
def test_a_step_may_end_an_overflow_but_not_begin_one(equation, body, is_right):
    _, step = first_step(equation, "float[8] x", body)
    assert step.verdict == ("rounding" if is_right else "differs")


def test_an_instance_norm_over_one_position_can_be_lowered():
    stepper = Stepper(graph("float[N,64,L] x", INSTANCE_NORM, PER_CHANNEL), select("lower"))
    result = optimize(stepper)
    assert not result.left_out
    assert (stepper.current.verdict, result.outputs.verdict) == ("rounding", "rounding")


def test_a_wrong_instance_norm_still_differs():
    equation = "InstanceNormalization(x, g, b, epsilon=e) => InstanceNormalization(x, b, g)"
    _, step = first_step(equation, "float[N,64,L] x", INSTANCE_NORM, PER_CHANNEL)
    assert step.verdict is Verdict.DIFFERS


@pytest.mark.parametrize("make", ["Greater(x, zero)", "Cast<to=7>(x)", "ArgMax(x)"])
def test_a_duplicate_that_gives_no_floats_is_probed_like_its_sibling(make):
    body = f"a = {make}; b = {make}; y = Concat<axis=0>(a, b)"
    stepper = Stepper(graph("float[N,4] x", body, "float zero = {0}"), select("merge_duplicates"))
    assert stepper.apply(stepper.next_match()).verdict is Verdict.IDENTICAL


def test_a_branch_of_a_later_iteration_is_not_said_to_be_never_taken():
    body = """y = Loop(six, "", x) <
    body = each (int64 i, bool on, float[4] s) => (bool go, float[4] t) {
        go = Identity(on); is_late = Equal(i, four)
        t = If(is_late) <
            then_branch = late () => (float[4] p) { p = Abs(s) },
            else_branch = early () => (float[4] q) { q = Neg(s) }>
    }>"""
    _, step = first_step("Abs(x) => x", "float[4] x", body, "int64 six = {6}; int64 four = {4}")
    assert step.outcome.reason == "the branch is not taken in the iterations that are checked"


def test_no_other_inputs_are_advised_for_a_type_error():
    stepper, _ = first_step("Abs(x) => x", "float[N] x, int64[N] z", "a = Add(x, z); y = Abs(a)")
    assert "Type Error" in stepper.checker.baseline.problem
    assert "dim sizes" not in stepper.checker.baseline.problem


def test_a_scan_whose_body_states_no_shapes_is_checked_and_saved_with_its_ranks():
    body = "y = Scan<num_scan_inputs = 1, body = each (r) => (t) { t = Transpose(r) }>(x)"
    original = model("float[3,1,4] x", body)
    inner = original.graph.node[0].attribute[1].g
    for info in (*inner.input, *inner.output):
        info.ClearField("type")
    stepper = Stepper(from_proto(original), select("default"))
    assert optimize(stepper).outputs.verdict is Verdict.IDENTICAL
    result = to_proto(stepper.graph)
    saved = next(each.g for each in result.graph.node[0].attribute if each.name == "body")
    assert [node.op_type for node in saved.node] == ["Reshape"]
    assert len(saved.output[0].type.tensor_type.shape.dim) == 2
    assert judge.compare(original, result) is None


WRONG_RESULTS = Path(__file__).with_name("cases") / "wrong_results"


@pytest.mark.parametrize("name", ["fold_int64_gemm", "fold_double_hardmax"])
def test_nothing_is_folded_or_called_green_by_a_reference_that_is_wrong(name):
    stepper = Stepper(load(WRONG_RESULTS / f"{name}.onnxtxt"), select("default"))
    assert (optimize(stepper).outputs.verdict, stepper.steps[1:]) == (Verdict.UNCHECKED, [])


def test_the_reference_is_no_evidence_for_a_constant_that_it_may_have_made():
    weights = "double[1,1,2] c = {1, 2}; double[1,1,1] w = {3}"
    a = model("double[1,1,2] x", "k = Conv(c, w); y = Add(x, k)", weights)
    b = model("double[1,1,2] x", "y = Add(x, k)", "double[1,1,2] k = {3, 6}")
    assert onnxstep.optimize(a).steps == []
    assert [each.verdict for each in onnxstep.diff(a, b).steps] == ["unchecked"]


def test_a_constant_in_bfloat16_is_folded_by_onnxruntime():
    body = "k = Cast<to=16>(c); t = Transpose(k); f = Cast<to=1>(t); y = Add(x, f)"
    result = onnxstep.optimize(model("float[3,2] x", body, "float[2,3] c"))
    assert result.verdict == "identical" and len(result.model.graph.node) == 1


def test_a_probe_tries_an_empty_batch():
    stepper = Stepper(
        load(WRONG_RESULTS / "reshape_of_an_empty_batch.onnxtxt"),
        parse_equations("Reshape(x, Concat(_, _)) => Reshape(x, [0, -1])"),
    )
    outcome = stepper.apply(stepper.next_match()).outcome
    assert outcome.verdict is Verdict.DIFFERS and "(probe: boxes=0)" in outcome.reason


def test_a_kernel_that_refuses_empty_input_leaves_the_step_standing_and_the_run_says_so():
    body = "t = Transpose<perm=[0,1,3,2]>(k); s = MatMul(q, t); w = Softmax(s); y = MatMul(w, v)"
    inputs = ", ".join(f"float[N,2,3,4] {name}" for name in "qkv")
    result = onnxstep.optimize(model(inputs, body, opset=23), strict=True)
    assert [node.op_type for node in result.model.graph.node] == ["Attention"]
    assert result.verdict.is_green and "not covered: an empty batch" in result.reason


def test_a_probe_puts_nan_in_a_hidden_place():
    old = "MatMul(Softmax(Where(c, Mul(MatMul(q, Transpose(k)), _), const(low))), v)"
    rules = parse_equations(f"{old} => Attention(q, k, v, Where(c, low * 0, low / 2), scale=0.5)")
    stepper = Stepper(load(WRONG_RESULTS / "attention_hides_a_nan.onnxtxt"), rules)
    step = stepper.apply(stepper.next_match())
    assert step.verdict is Verdict.DIFFERS and "in a hidden place" in step.outcome.reason


def test_sizes_are_found_at_which_a_result_is_not_empty():
    ends = "int64[1] s = {40}; int64[1] e = {999}"
    parts = "float[N,3] x", "r = Relu(x); y = Slice(r, s, e)", ends
    assert first_step("Slice(Relu(x), s, e) => Slice(Abs(x), s, e)", *parts)[1].verdict == "differs"
    assert (
        first_step("Slice(Relu(x), s, e) => Relu(Slice(x, s, e))", *parts)[1].verdict == "identical"
    )
    parts = "float[N,3] x", "c = Slice(x, s, e); y = Relu(c)", ends
    assert first_step("Relu(x) => Abs(x)", *parts)[1].verdict == "differs"


def test_a_verdict_says_how_much_was_nan():
    given = {"x": np.float32([-1, 1, 4, 9])}
    result = onnxstep.optimize(model("float[4] x", "i = Identity(x); y = Sqrt(i)"), inputs=given)
    assert result.reason == 'not covered: "y" is NaN in 1 of the 4 elements compared'


def test_no_step_is_green_on_inputs_that_are_all_nan():
    given = {"x": np.full(4, np.nan, np.float32)}
    a = model("float[4] x", "m = Mul(x, k); y = Mul(m, k)", "float k = {0.3}")
    found = onnxstep.diff(a, through="float16", inputs=given)
    result = onnxstep.optimize(a, inputs=given)
    verdicts = {each.verdict for each in (found, *found.steps, result, *result.steps)}
    assert verdicts == {"unchecked"}


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("t = Reshape(x, s); y = Neg(t)", r"Reshape t: .* It runs with --input-shape x:35,3\.$"),
        ("t = custom.Foo(x); y = Neg(t)", "Foo t: custom:Foo is not a registered"),
        ("t = Add(x, s); y = Neg(t)", "Add t: Type Error"),
    ],
)
def test_a_model_that_does_not_run_is_incomplete_even_with_no_step(body, words):
    made = model("float[N,3] x", body, "int64[2] s = {15, 7}")
    with pytest.raises(onnxstep.Incomplete, match="cannot be run") as raised:
        onnxstep.optimize(made, inputs={"x": np.ones((2, 3), "f")}, rules="fuse", strict=True)
    assert re.search(words, raised.value.result.reason) and "#" not in raised.value.result.reason
