import numpy as np
import onnx
import pytest

from engine import Stepper, Verdict, op, rule
from engine.counterexample import search
from engine.equation import parse_equations
from onnxstep.catalogue.searching import search_rule
from rules.catalogue import FAMILIES

SOUND = [each for family, rules in FAMILIES.items() if family != "unsound" for each in rules]


def searched(equation, **how):
    return search(parse_equations(equation)[0], **how)


@pytest.mark.parametrize(
    "equation",
    [
        "Sub(a, b) => Sub(b, a)",
        "Mul(x, full(1)) => x",
        "Div(x, x) => full(1)",
        "Mul(x, full(0)) => full(0)",
        "Greater(a, b) => GreaterOrEqual(a, b)",
        "Round(x) => Floor(Add(x, 0.5))",
        "Clip(x, min=0, max=6) => Relu(x)",
        "Min(x, const(k)) => x if k.rank == 0 and k > 5000",
        "Add(x, const(k)) => x if k.rank == 0 and abs(k) < 1e-8 and k <= 0",
        "Sub(a, b) => Sub(b, a) if a.rank == 5",
        "Relu(x) => x if x.shape[0] == 7",
        "LeakyRelu(x, alpha=a) => Max(x, Mul(x, a))",
        "Mul(Div(x, const(a)), const(b)) => Mul(x, b / a) if a.rank == b.rank == 0 and a != 0",
        "Cast(Cast(x, to=float16), to=float32) => x if x.dtype == float32",
        "m = Cast(x); y = Cast(m) => x if x.dtype == y.dtype and m.dtype == float64",
        "MatMul(a, b) => MatMul(b, a)",
        "Gemm(a, b) => MatMul(a, b)",
        "Transpose(Transpose(x, perm=p), perm=q) => Transpose(x, perm=[q[i] for i in p])",
        "Flatten(x) => Reshape(x, [0, -1])",
        "ReduceMean(x, axes=a) => ReduceMean(x, axes=a, keepdims=1)",
        "y = Slice(x, *_) => x if x.shape == y.shape",
        "Concat(a, b, axis=k) => Concat(b, a, axis=k)",
        "Sigmoid(Pad(x, pads=p)) => Pad(Sigmoid(x), pads=p)",
        "p = AveragePool(Relu(x)) => Relu(AveragePool(x, **p.attrs))",
        "Mul(Conv(x, const(w)), const(k)) => Conv(x, w * k) if k.rank == 0",
    ],
)
def test_a_wrong_equation_is_refuted_by_a_model_that_the_stepper_also_rejects(equation):
    findings = searched(equation)
    found = findings.counterexample
    assert found and not findings.passed
    onnx.checker.check_model(found.model, full_check=True)
    stepper = Stepper(found.graph(), [findings.rule], found.inputs)
    assert stepper.apply(stepper.next_match()).verdict is Verdict.DIFFERS


@pytest.mark.parametrize(
    "equation",
    [
        "Add(a, b) => Add(b, a)",
        "Add(Mul(a, b), Mul(a, c)) => Mul(a, Add(b, c))",  # rounds otherwise
        "Mul(x, Sigmoid(x)) => Swish(x)",  # needs a recent opset
        "Identity(x) => x",
        "Min(Relu(x), const(k)) => Clip(x, 0, k) if k.rank == 0 and k >= 0",
        "Log(Exp(x)) => x",  # overflows
        "LeakyRelu(x, alpha=0.01) => Max(x, Mul(x, 0.01))",  # an attribute is float32
        "Log(Softmax(x, axis=a)) => LogSoftmax(x, axis=a)",  # underflows
        "y = Max(x, full(0)) => Relu(x) if x.shape == y.shape",  # Relu lacks kernels
        "Reshape(Reshape(x, _), const(s)) => Reshape(x, s) if s != 0",
        "Relu(Slice(x, s, e, a, t)) => Slice(Relu(x), s, e, a, t)",
        "p = MaxPool(Relu(x)) => Relu(MaxPool(x, **p.attrs))",
        "c = Conv(x, const(w)); Mul(c, const(k)) => Conv(x, w * k, **c.attrs) if k.rank == 0",
    ],
)
def test_a_true_equation_fires_and_agrees(equation):
    findings = searched(equation, instances=40)
    assert findings.passed, findings.summary
    assert findings.agreed >= 30


@pytest.mark.parametrize("each", SOUND, ids=lambda each: each.name)
def test_nothing_is_found_in_the_catalogue(each):
    findings = search_rule(each, instances=8)
    assert findings.passed, findings.summary


@pytest.mark.parametrize("each", FAMILIES["unsound"], ids=lambda each: each.name)
def test_every_unsound_rule_is_refuted_from_its_pattern_alone(each):
    assert search(each).counterexample


def test_a_counterexample_is_shrunk_and_the_same_every_time():
    first, second = (searched("Sub(a, b) => Sub(b, a)").counterexample for _ in range(2))
    assert first.model == second.model
    assert {name: array.tolist() for name, array in first.arrays.items()} == {"a": 1, "b": 2}
    assert (first.before, first.after) == (-1, 1)


def test_the_sign_of_zero_is_no_counterexample():
    equation = "y = Reciprocal(Sub(full(0), x)) => Neg(Reciprocal(x)) if x.shape == y.shape"
    assert searched(equation, instances=20).passed


def test_a_fault_of_the_reference_evaluator_is_no_counterexample():
    findings = searched(
        "c = ConvTranspose(x, w, b, group=2) => Add(ConvTranspose(x, w, **c.attrs), "
        "Reshape(b, [-1, 1, 1])) if x.rank == 4 and x.dtype == float64",
        instances=10,
    )
    assert findings.unrunnable and not (findings.passed or findings.counterexample)


def test_a_rule_that_never_fires_has_not_passed():
    findings = searched("Neg(x) => x if x.rank < 0", instances=10)
    assert (findings.fired, findings.passed) == (0, False)
    assert "no instance fired" in findings.summary and "x.rank < 0" in findings.summary


def test_random_numbers_are_no_evidence():
    findings = searched("Neg(x) => RandomNormalLike(x) if is_float(x)", instances=5)
    assert findings.fired and not findings.passed
    assert "random" in findings.summary


def test_a_rule_that_raises_on_a_valid_graph_is_a_finding():
    @rule("y = Neg(x)")
    def needs_two_axes(x):
        return op.Mul(x, np.full(x.shape[1] * 0 + 1, -1).reshape(()))

    found = search(needs_two_axes).counterexample
    assert "IndexError" in found.reason
    assert all(array.ndim < 2 for _, _, array in found.operands)


@pytest.mark.parametrize(
    "equation",
    [
        "Transpose(x, perm='a') => x",
        "Conv(x, w, group=0, strides=[0, 0]) => x",
        "Split(x, split=[99999999999]) => x",
        "Reshape(x, shape=[1000000, 1000000]) => x",
        "Neg(x) => Expand(x, [100000, 100000, 1])",
        "my.domain.Op(x) => x",
        "Loop(a, b, c) => c",
        "y = many(Neg(x), share=x, least=1000000000) => y",
        "Pad(x, pads=None) => x",
    ],
)
def test_an_impossible_or_huge_pattern_ends_without_a_pass(equation):
    assert not searched(equation, instances=5).passed


@pytest.mark.parametrize(
    ("equation", "length"),
    [
        ("Slice(x, starts=[0], ends=[512], axes=[0]) => x", 513),
        ("Slice(x, starts=[-100], ends=[9223372036854775807], axes=[-1]) => x", 101),
        ("Neg(x) => x if x.rank == 2 and x.shape[1] > 5000", 5001),
    ],
)
def test_sizes_go_past_those_that_the_rule_names(equation, length):
    found = search(parse_equations(equation)[0]).counterexample
    assert length in found.arrays["x"].shape


def test_ranks_go_past_those_that_the_rule_names():
    found = search(parse_equations("Neg(x) => x if x.rank > 7")[0]).counterexample
    assert found.arrays["x"].ndim == 8


def test_a_rule_does_not_pass_while_instances_went_uncompared():
    findings = search(parse_equations("Dropout(Identity(x), r, t) => Dropout(x, r, t)")[0])
    assert findings.agreed and not (findings.passed or findings.counterexample)
    assert findings.summary.startswith("Partly checked")


@pytest.mark.parametrize("equation", ["Dropout(x, r, t) => x", "Dropout(x, *_) => x"])
def test_a_rule_that_drops_a_random_op_is_refuted(equation):
    assert search(parse_equations(equation)[0]).counterexample.output


def test_inputs_hold_nan():
    rule = parse_equations("Not(Less(a, b)) => GreaterOrEqual(a, b)")[0]
    assert any(np.isnan(each).any() for each in search(rule).counterexample.arrays.values())
