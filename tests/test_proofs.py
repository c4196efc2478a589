"""Rules are proved or refuted, and above all nothing false is proved."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

from engine import Stepper, Verdict, need, op, rule
from engine.counterexample import Findings, Instance, search
from engine.equation import parse_equations
from engine.files import from_proto
from engine.proof import prove, proving
from engine.proof.question import Answer, Outcome, Question
from engine.proof.solver.deciding import decide
from onnxstep.catalogue.examples import attempts
from onnxstep.catalogue.proofs import known_of
from onnxstep.catalogue.searching import check_rule, search_rule
from rules.catalogue import FAMILIES, RULES

AMPLE = 600  # seconds, so that no answer here depends on the machine's load
SAME_SHAPE = "if y.shape == x.shape"


def proof_of(text, instances=12):
    each = RULES.get(text) or parse_equations(text)[0]
    return prove(search_rule(each, instances), AMPLE)


def needle(condition, guard=""):
    return f"y = Where({condition}, Neg(x), x) => x {SAME_SHAPE} {guard}"


@pytest.mark.parametrize(
    "equation",
    [
        needle("Equal(Mul(x, x), full(1522756))"),
        needle("Equal(Mul(Add(x, full(17)), full(23)), full(92391))"),
        needle("Equal(Mul(x, full(7)), Add(full(86000), full(415)))", "and x.dtype == int32"),
        needle("Equal(Sub(Mul(x, full(3)), full(41)), full(9001))", "and x.dtype == float32"),
        needle("Equal(Sqrt(Add(x, full(9))), full(77))", "and x.dtype == float32"),
        "y = Min(Abs(Sub(Mul(x, full(7)), Add(full(8000), full(638)))), full(1)) "
        f"=> Add(Mul(x, 0), 1) {SAME_SHAPE} and x.dtype == int32",
        "y = Where(Equal(Mul(ReduceSum(x), full(3)), full(7404)), Neg(x), x) => x "
        f"{SAME_SHAPE} and x.dtype == float32",
    ],
)
def test_a_needle_is_found_and_differs_in_the_stepper(equation):
    proof = proof_of(equation)
    assert (proof.status, proof.passed) == ("refuted", False)
    assert "the solver found" in proof.scope
    found = proof.counterexample
    stepper = Stepper(found.graph(), [proof.rule], found.inputs)
    assert stepper.apply(stepper.next_match()).verdict is Verdict.DIFFERS


@pytest.mark.parametrize(
    "equation",
    [
        "Neg(Neg(x)) => x",
        "Relu(Relu(x)) => Relu(x)",
        "Add(a, b) => Add(b, a)",
        "Add(Add(a, b), c) => Add(a, Add(b, c)) if a.dtype == int32",
        "Not(And(a, b)) => Or(Not(a), Not(b))",
    ],
)
def test_an_elementwise_equation_is_proved_for_all_shapes(equation):
    proof = proof_of(equation)
    assert proof.status == "proved" and "on all shapes" in proof.scope


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("merge_transposes", "proved", "shapes: bit for bit in"),
        ("fuse_pad_into_conv", "proved_over_reals", "Weights and settings kept their drawn values"),
        ("fuse_batch_norm_into_conv", "proved_over_reals", "right up to their rounding"),
        ("combine_parallel_matmuls", "proved_over_reals", "Floats can differ by rounding"),
        ("drop_zero_state", "not_proved", "no meaning for RNN"),
    ],
)
def test_rules_of_the_catalogue(name, status, words):
    proof = proof_of(name)
    assert proof.status == status == known_of(RULES[name]).status and words in proof.scope


@pytest.mark.parametrize(
    "equation",
    [
        "Add(x, const(k)) => Add(k, x)",
        "Neg(Neg(x)) => x if x.rank * 7 < 63 else Neg(x)",
        "y = LeakyRelu(Neg(Neg(x))) => LeakyRelu(x, **y.attrs)",
    ],
)
def test_what_depends_on_a_weight_a_shape_or_a_setting_is_not_proved_for_all(equation):
    proof = proof_of(equation)
    assert proof.status == "proved"
    assert "all shapes" not in proof.scope and "kept their drawn values" in proof.scope


def test_a_guard_on_a_weight_is_said_to_be_untested():
    @rule("y = Mul(x, const(k))")
    def wrong_for_one_weight(x, k):
        need(k.size > 0)
        return x if k.flat[0] * 3 == 3 * 1234 + 3 else op.Mul(k, x)

    proof = prove(search(wrong_for_one_weight, instances=12), AMPLE)
    assert proof.status == "proved" and "Weights and settings kept" in proof.scope


@pytest.mark.parametrize("each", FAMILIES["unsound"], ids=lambda each: each.name)
def test_no_unsound_rule_is_proved(each):
    assert known_of(each).status == "refuted"


@pytest.mark.parametrize(
    ("name", "graph"),
    [
        (
            "merge_scalings",
            "(float16[2] x) => (float16[2] y) <float16 k = {168}, float16 m = {0}>"
            "{ s = Div(x, k) y = Mul(s, m) }",
        ),
        (
            "sink_transpose_reduce",
            "(int64[2,2] x) => (int64[1,1] y) { t = Transpose(x) y = ReduceMean(t) }",
        ),
        ("lower_function", "(float[2] x) => (float[1] y) { y = ReduceLogSumExp(x) }"),
        ("lower_function", "(float16[2] x) => (float16[1] y) { y = ReduceLogSum(x) }"),
        (
            "unflatten_gather",
            "(float[1,1] x) => (float[1] y) <int64 p = {0}, int64 r = {0}>"
            "{ f = Flatten(x) i = Add(p, r) y = Gather(f, i) }",
        ),
    ],
)
def test_rules_decline_where_they_would_be_wrong(name, graph):
    proto = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 18]> g {graph}')
    (attempt, *_) = attempts(RULES[name], from_proto(proto))
    assert not attempt.fired and not attempt.is_error


def test_no_proof_stands_on_a_shortened_search():
    unsound = RULES["scale_conv_weights"]
    assert search_rule(unsound, 2).passed
    assert check_rule(unsound, 2).status == "refuted"


def test_every_rule_has_an_answer_for_its_present_form_and_most_are_proved():
    """After a rule has changed: python -m onnxstep.catalogue.proofs"""
    assert [name for name, each in RULES.items() if not known_of(each)] == []
    statuses = [known_of(r).status for r in RULES.values() if r not in FAMILIES["unsound"]]
    assert "refuted" not in statuses
    assert sum(each.is_proof for each in statuses) >= 2 / 3 * len(statuses)


def test_an_answer_holds_for_no_other_form_of_the_rule(monkeypatch):
    assert known_of(parse_equations("merge_transposes: Neg(x) => x")[0]) is None
    monkeypatch.setattr(RULES["merge_transposes"], "digest", "edited")
    assert known_of(RULES["merge_transposes"]) is None


def model(body, kind, size):
    return onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : 18]> g ({kind}[{size}] x) => ({kind}[?] y)'
        f" <{kind} zero = {{0}}, {kind} one = {{1}}, {kind} two = {{2}}> {{ {body} }}"
    )


def outcome(before, after, over_reals, kind="float", size=2):
    inputs = {"x": np.ones(size, {"float": np.float32, "int32": np.int32}[kind])}
    question = Question(model(before, kind, size), model(after, kind, size), inputs, set())
    return decide(question, over_reals, AMPLE).outcome


SAME = "y = Identity(x)"
ONES = "z = Mul(x, zero) y = Add(z, one)"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("y = Div(x, x)", ONES),  # nothing is assumed of a divisor
        ("s = Sqrt(x) y = Mul(s, s)", SAME),  # or of a root's operand
        ("l = Log(x) y = Exp(l)", SAME),
        ("c = Greater(x, zero) s = Sqrt(x) y = Where(c, s, zero)", "y = Sqrt(x)"),
        ("c = IsNaN(x) y = Where(c, zero, x)", SAME),
        ("k = Constant<value = float {1e-30}>() y = Add(x, k)", SAME),
        ("n = Neg(x) y = Relu(n)", "r = Relu(x) y = Sub(x, r)"),
        ("k = Constant<value = float {1.0000001}>() y = Mul(x, k)", SAME),
        ("y = Mul(x, two)", "k = Constant<value = float {2.0000002}>() y = Mul(x, k)"),
        ("y = LeakyRelu<alpha = 0.5>(x)", "y = LeakyRelu<alpha = 0.25>(x)"),
        ("y = Elu<alpha = 0.5>(x)", "y = Elu<alpha = 0.25>(x)"),
        ("y = Sin(x)", "y = Cos(x)"),
        ("i = Cast<to = 6>(x) y = Cast<to = 1>(i)", SAME),
        ("y = Round(x)", "k = Div(one, two) a = Add(x, k) y = Floor(a)"),
    ],
)
@pytest.mark.parametrize("over_reals", [True, False])
def test_what_is_false_is_proved_in_no_sense(before, after, over_reals):
    assert outcome(before, after, over_reals) is Outcome.MAY_DIFFER


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("e = Exp(x) y = Log(e)", SAME),
        ("a = Add(x, one) y = Sub(a, one)", SAME),
        ("a = Mul(x, two) y = Div(a, two)", SAME),
    ],
)
def test_what_holds_of_reals_is_not_proved_of_floats(before, after):
    assert outcome(before, after, over_reals=True) is Outcome.EQUAL
    assert outcome(before, after, over_reals=False) is Outcome.MAY_DIFFER


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a = Mul(x, two) y = Div(a, two)", SAME),
        ("a = Add(x, one) y = Max(a, x)", "y = Add(x, one)"),
        (
            "y = ReduceSum(x)",
            "i = Constant<value = int64[2] {1, 0}>() g = Gather(x, i) y = ReduceSum(g)",
        ),
        (SAME, "q = Div(one, x) z = Mul(q, zero) y = Add(x, z)"),  # the new side fails on 0
    ],
)
@pytest.mark.parametrize("over_reals", [True, False])
def test_integers_overflow_and_cannot_divide_by_zero(before, after, over_reals):
    assert outcome(before, after, over_reals, "int32") in (Outcome.MAY_DIFFER, Outcome.NO_MEANING)


def test_empty_tensors_and_rules_that_never_fire_prove_nothing():
    assert outcome("y = Neg(x)", SAME, over_reals=False, size=0) is Outcome.NOTHING_TO_PROVE
    assert proof_of("Neg(x) => x if x.rank > 99", 3).status == "not_proved"
    wrong = parse_equations("Neg(x) => x")[0]
    empty = Instance(model("n = Neg(x) y = Abs(n)", "float", 0), {"x": np.ones(0, np.float32)})
    assert prove(Findings(wrong, 1, 1, [empty]), AMPLE).status == "not_proved"


def test_a_candidate_that_onnxruntime_does_not_confirm_is_not_shown():
    proof = proof_of("Sin(Neg(x)) => Neg(Sin(x))", 5)
    assert (proof.status, proof.counterexample, proof.passed) == ("not_proved", None, True)
    assert "onnxruntime confirms none" in proof.scope


def test_one_instance_without_an_answer_leaves_the_rule_unproved(monkeypatch):
    findings = search_rule(RULES["merge_transposes"], 8)
    assert prove(findings, 0).scope == "the solver ran out of time."
    answers = iter([Answer(Outcome.OUT_OF_TIME)] * 2)
    monkeypatch.setattr(proving._Prover, "_ask", lambda *_: next(answers, Answer(Outcome.EQUAL)))
    assert prove(findings, AMPLE).status == "not_proved"


def test_only_the_worker_imports_the_solver():
    program = (
        "import sys, onnxstep; from onnxstep.samples import SAMPLES;"
        "onnxstep.optimize(SAMPLES['resnet_block']);"
        "assert 'engine.proof' not in sys.modules;"
        "assert onnxstep.check('Neg(Neg(x)) => x', instances=2).passed;"
        "assert 'z3' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
