"""Steps on which a plain comparison would be green, or red, for the wrong reason."""

import pytest

from engine import Stepper, Verdict, optimize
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
    assert (step.verdict is not Verdict.DIFFERS) == is_right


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
def test_a_twin_that_gives_no_floats_is_probed_like_its_sibling(make):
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
