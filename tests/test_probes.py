"""The step check looks where a rewrite can break, and stays within what the graph guarantees."""

from pathlib import Path

import numpy as np
import pytest

from engine import InputSettings, Stepper, Verdict, load
from engine.equation import parse_equations
from tests.tiny_models import graph

WRONG = sorted(Path(__file__).with_name("cases").glob("wrong_rules/*.onnxtxt"))
GREEN = (Verdict.IDENTICAL, Verdict.ROUNDING)
X = "float[N,8] x"


def outcome_of(equation, *parts, **settings):
    stepper = Stepper(graph(*parts), parse_equations(equation), InputSettings(**settings))
    return stepper.apply(stepper.next_match()).outcome


@pytest.mark.parametrize("model", WRONG, ids=lambda path: path.stem)
def test_a_subtly_wrong_rule_is_never_green(model):
    stepper = Stepper(load(model), parse_equations(model.with_suffix(".txt").read_text()))
    verdict = "unchecked" if model.stem == "branch_never_taken" else "differs"
    assert stepper.apply(stepper.next_match()).verdict == verdict


@pytest.mark.parametrize(
    ("equation", "inputs", "body", "constants"),
    [
        ("Min(x, const(k)) => x", X, "y = Min(x, k)", "float k = {123456}"),
        ("Max(x, const(k)) => x", X, "y = Max(x, k)", "float k = {-1e20}"),
        ("Greater(x, k) => GreaterOrEqual(x, k)", X, "y = Greater(x, k)", "float k = {0.37}"),
        ("Greater(x, k) => GreaterOrEqual(x, k)", "float x", "y = Greater(x, k)", "float k = {77}"),
        ("Round(x) => Floor(Add(x, 0.5))", "float x", "y = Round(x)", ""),
        ("Round(x) => Floor(Add(x, 0.5))", "float[200,200] x", "y = Round(x)", ""),
        ("Div(x, const(k)) => Mul(x, 0.33332)", X, "y = Div(x, k)", "float k = {3}"),
        ("Neg(x) => Mul(x, -1.006)", "float16[N,8] x", "y = Neg(x)", ""),
        ("Neg(x) => Mul(x, -1.0000000001)", "double[N,8] x", "y = Neg(x)", ""),
        ("Abs(x) => Sqrt(Mul(x, x))", "float16[N,8] x", "y = Abs(x)", ""),
        (
            "Not(Less(a, b)) => GreaterOrEqual(a, b)",
            "float a, float b",
            "l = Less(a, b); y = Not(l)",
            "",
        ),
        ("Relu(Abs(x)) => Abs(x)", "int8[N] x", "a = Abs(x); y = Relu(a)", ""),
        ("ReduceMean(x) => Div(ReduceSum(x), 8.0)", "float16[8] x", "y = ReduceMean(x)", ""),
        ("Or(a, b) => Xor(a, b)", "bool a, bool b", "y = Or(a, b)", ""),
        ("Cast(Cast(x)) => x", "int64[N] x", "f = Cast<to=11>(x); y = Cast<to=7>(f)", ""),
        (
            "Cast(Cast(x)) => x",
            "uint16[N] x",
            "f = Cast<to=10>(x); y = Cast<to=4>(f)",
            "",
        ),
        ("Div(Mul(x, k), k) => x", "int32[N] x", "m = Mul(x, k); y = Div(m, k)", "int32 k = {2}"),
        ("Mod(a, b) => Mod(a, b, fmod=1)", "int32[N] a, int32[N] b", "y = Mod(a, b)", ""),
        ("Gather(t, i) => Gather(t, Abs(i))", "int64[N] i", "y = Gather(t, i)", "float[5,2] t"),
        ("Min(s, const(k)) => s", X, "s = Shape(x); y = Min(s, k)", "int64 k = {512}"),
        (
            "Add(Add(x, const(m)), const(c)) => Add(x, m)",
            "float[N,4] x",
            "t = Add(x, m); y = Add(t, c)",
            "float[4] m = {-1e9, -1e4, 9000, 0}; float[4] c = {0, 0, 0, 0.01}",
        ),
        (
            "Slice(x, _, _, _) => x",
            "float[1,1,L] v",
            "x = MaxPool<kernel_shape=[4], strides=[4]>(v); y = Slice(x, s, e, a)",
            "int64[1] s = {0}; int64[1] e = {100}; int64[1] a = {2}",
        ),
    ],
)
def test_a_rule_that_is_wrong_only_at_an_edge_differs(equation, inputs, body, constants):
    assert outcome_of(equation, inputs, body, constants).verdict is Verdict.DIFFERS


@pytest.mark.parametrize(
    ("equation", "body", "constants"),
    [
        ("Abs(x) => x", "s = Sigmoid(x); t = Transpose(s); y = Abs(t)", ""),
        ("Min(x, const(k)) => x", "s = Softmax(x); y = Min(s, k)", "float k = {1}"),
        ("Relu(x) => x", "q = Mul(x, x); m = ReduceMean(q); s = Add(m, k); y = Relu(s)", "float k"),
        ("Abs(x) => x", "s = Shape(x); f = Cast<to=1>(s); y = Abs(f)", ""),
        ("Floor(x) => x", "i = Cast<to=6>(x); f = Cast<to=1>(i); y = Floor(f)", ""),
        ("Sigmoid(x) => Reciprocal(Add(Exp(Neg(x)), 1.0))", "y = Sigmoid(x)", ""),
        (
            "Mul(Add(x, k), k) => Add(Mul(x, k), Mul(k, k))",
            "a = Add(x, k); y = Mul(a, k)",
            "float k",
        ),
        ("Sqrt(Mul(x, x)) => Abs(x)", "q = Mul(x, x); y = Sqrt(q)", ""),
        ("Div(x, const(k)) => Mul(x, 1 / k)", "y = Div(x, k)", "float k = {3}"),
    ],
)
def test_a_step_that_is_right_for_this_graph_is_green(equation, body, constants):
    assert outcome_of(equation, X, body, constants).verdict in GREEN


def test_a_size_at_which_the_model_does_not_run_is_not_held_against_a_step():
    body = "c = Slice(x, s, e); n = Shape(x); p = Slice(table, s, n); r = Add(p, x); y = Add(c, r)"
    constants = "int64[1] s = {0}; int64[1] e = {8}; float[8] table"
    equation = "Slice(x, _, const(e)) => x"
    assert outcome_of(equation, "float[L] x", body, constants).verdict is Verdict.IDENTICAL


def test_a_difference_on_a_probe_says_so_and_gives_its_input():
    given = {"x": np.float32([0.1, 2.2])}
    outcome = outcome_of(
        "Round(x) => Floor(Add(x, 0.5))", "float[2] x", "y = Round(x)", arrays=given
    )
    assert outcome.reason.endswith("Seen only on this probe, with x = 0.5")
    assert 0.5 in outcome.witness.values["x"]


def test_dims_that_must_be_equal_are_empty_together():
    body = "ab = Concat<axis=0>(a, b); y = Concat<axis=0>(ab, c)"
    equation = "Concat(Concat(a, b), c) => Concat(a, b, c, axis=0)"
    outcome = outcome_of(equation, "float[2,L] a, float[3,M] b, float[4,N] c", body)
    assert outcome.verdict is Verdict.IDENTICAL
    assert "probe: L=0, M=0, N=0" in {each.inputs for each in outcome.differences}


def test_no_size_probe_asks_for_a_result_that_would_fill_the_memory():
    body, constants = "p = MatMul(x, w); y = Slice(p, zero, end)", "float[2,20000] w"
    constants += "; int64[1] zero = {0}; int64[1] end = {5000}"
    equation = "Slice(MatMul(x, w), a, b) => MatMul(Slice(x, a, b), w)"
    outcome = outcome_of(equation, "float[N,2] x", body, constants)
    assert outcome.verdict in GREEN and max(each.size for each in outcome.differences) <= 2**26


@pytest.mark.parametrize(
    ("last", "equation"),
    [
        ("QuantizeLinear(r, s)", "QuantizeLinear(Relu(d), s) => QuantizeLinear(Abs(d), s)"),
        ("LpNormalization(r)", "LpNormalization(Relu(d)) => LpNormalization(Abs(d))"),
    ],
)
def test_integers_that_become_floats_are_probed(last, equation):
    pattern = equation.replace("(d)", "(DequantizeLinear(x, s, z))")
    body = f"d = DequantizeLinear(x, s, z); r = Relu(d); y = {last}"
    parts = "uint8[2] x", body, "float s = {1}; uint8 z = {3}"
    outcome = outcome_of(pattern, *parts, ranges={"x": (100, 200)})
    assert outcome.verdict is Verdict.DIFFERS and outcome.worst.is_probe
