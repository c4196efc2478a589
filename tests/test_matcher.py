"""Each feature of the pattern language: what it binds, and what it says when it does not fit."""

import numpy as np
import pytest

from engine import Rule, Stepper, limits, need, op, rule
from engine.pattern.checks import Status
from engine.pattern.outline import may_fit, outline
from engine.pattern.parse import parse_pattern
from engine.pattern.value import show
from onnxstep.catalogue.examples import example, near_miss
from rules.catalogue import RULES
from tests.tiny_models import graph

INPUTS = "float[N,4] x, float[N,4] z, int64[1] given"
CONSTANTS = """float[4] w; float[2] ones = {1, 1}; float[1] one = {1}; float tiny = {1e-12};
               float root = {1.4142135}; int64[1] last = {1}; int64[2] shape = {1, 4};
               int64[2] halves = {2, 2}; float[4] steps = {1, 2, 3, 4}"""


def tried(pattern, body, at="y", outputs="y", **options):
    """The names that a match binds, as text, or else the explanation."""
    parsed, bound = parse_pattern(pattern), {}

    def record(**names):
        bound.update({name: show(thing) for name, thing in names.items()})
        need(False)

    model = graph(INPUTS, body, CONSTANTS, outputs, **options)
    attempt = Rule("probe", "", parsed, record, parsed.names).attempt(model, model.producer(at))
    assert not attempt.is_error, attempt
    return bound or attempt.failure.text


SPLIT = "p, q = Split<axis = 1>(x, halves);"
FILL = "ConstantOfShape<value = float[1] {1}>(shape)"


@pytest.mark.parametrize(
    ("pattern", "body", "names"),
    [
        ("Sub(a, b)", "y = Sub(x, z)", {"a": "x", "b": "z"}),
        ("Mul(a, a)", "y = Mul(x, x)", {"a": "x"}),
        ("Add(Neg(a), b)", "n = Neg(x); y = Add(z, n)", {"a": "x", "b": "z"}),
        ("Mul(a, const(k))", "y = Mul(steps, x)", {"a": "x", "k": "[1.0, 2.0, 3.0, 4.0]"}),
        ("Mul(a, const(k))", "k = Constant<value_float = 2.0>(); y = Mul(x, k)", {"k": "2.0"}),
        ("Clip(a, opt(low), opt(const(high)))", "y = Clip(x, , tiny)", {"low": "None"}),
        ("Clip(a, Neg(b) | opt(c))", "y = Clip(x)", {"b": "None", "c": "None"}),
        ("Mul(a, full(1))", "y = Mul(x, one)", {"a": "x"}),
        ("Mul(a, full(1))", f"f = {FILL}; y = Mul(x, f)", {"a": "x"}),
        ("Mul(a, full(k))", "e = Expand(one, shape); y = Mul(e, x)", {"a": "x", "k": "1.0"}),
        ("Mul(a, about(1.414214))", "y = Mul(x, root)", {"a": "x"}),
        ("Relu(Neg(a) | Abs(b))", "n = Abs(x); y = Relu(n)", {"a": "None", "b": "x"}),
        ("(Sub | Div)(a, b)", "y = Div(x, z)", {"a": "x", "b": "z"}),
        ("t = unary(a); binary(t, _)", "n = Tanh(x); y = Pow(n, z)", {"t": "n", "a": "x"}),
        ("Concat(*parts, axis=k)", "y = Concat<axis = 1>(x, z, x)", {"parts": "[x, z, x]"}),
        ("Sum(a, *Neg(bs))", "m = Neg(x); n = Neg(z); y = Sum(z, m, n)", {"bs": "[x, z]"}),
        ("a, b = Split(v, _); Sub(b, a)", SPLIT + "y = Sub(q, p)", {"a": "p", "b": "q"}),
        ("[*ps] = Split(v, _); Sum(*ps)", SPLIT + "y = Sum(p, q)", {"ps": "[p, q]"}),
        ("Relu(one_of(Split(v, _)))", SPLIT + "y = Relu(q)", {"v": "x"}),
        ("a = Relu(v); b = Neg(v)", "o = Neg(z); n = Neg(x); y = Relu(x)", {"b": "n"}),
        ("[*ys] = anything(*vs)", "y = custom.Mystery(x, z)", {"vs": "[x, z]"}),
        ("custom.Relu(a, level=k)", "y = custom.Relu<level = 3>(x)", {"k": "3"}),
        ("LeakyRelu(a, alpha=0.01)", "y = LeakyRelu(x)", {"a": "x"}),
        ("Transpose(a, perm=p)", "y = Transpose(x)", {"p": "[1, 0]"}),
    ],
)
def test_what_a_match_binds(pattern, body, names):
    assert tried(pattern, body).items() >= names.items()


@pytest.mark.parametrize(
    ("pattern", "body", "explanation"),
    [
        (
            "a = Transpose(v); Transpose(a)",
            "r = Relu(x); y = Transpose(r)",
            "a should come from Transpose, but comes from Relu (node r)",
        ),
        ("Neg(Neg(v))", "y = Neg(x)", "the operand x should come from Neg, but is the input x"),
        (
            "Relu(Neg(v) | (Mul | Div)(v, _) | reduce(v))",
            "y = Relu(w)",
            "the operand w should come from Neg, Mul, Div or a reduce op, but is the constant w",
        ),
        (
            "Sub(v, const(k) | Neg(_))",
            "y = Sub(x, z)",
            "the operand z should be a constant or come from Neg, but is the input z",
        ),
        (
            "Relu(Neg(Abs(v)) | Exp(v))",
            "n = Neg(x); y = Relu(n)",
            "the operand x should come from Abs, but is the input x",
        ),
        ("Sub(const(k), v)", "y = Sub(x, w)", "k should be a constant, but is the input x"),
        ("Mul(a, a)", "y = Mul(x, z)", "a should be the same in both places, but is x and z"),
        (
            "Add(v, full(0))",
            "y = Add(tiny, x)",
            "the operand tiny should be filled with 0, but is filled with 1e-12",
        ),
        (
            "Add(v, full(1))",
            "y = Add(x, steps)",
            "the operand steps should be filled with 1, but holds [1.0, 2.0, 3.0, 4.0]",
        ),
        ("Clip(v, low)", "y = Clip(x)", "low should be given, but is left out"),
        ("Clip(v)", "y = Clip(x, tiny)", "Clip should have 1 input, but node y also reads tiny"),
        ("Softmax(v, axis=0)", "y = Softmax(x)", "needs axis == 0, but axis is -1"),
        (
            "ReduceSum(v, axes=k)",
            "y = ReduceSum(x, given)",
            "axes should be a constant, but is the input given",
        ),
        (
            "Relu(Split(v, _))",
            SPLIT + "y = Relu(q)",
            "an operand should be output 0 of Split, but q is output 1",
        ),
        (
            "[*ps] = Split(v, _); Sum(*ps)",
            SPLIT + "y = Sum(q, p)",
            "ps should be all outputs of Split, in order, but is [q, p], not [p, q]",
        ),
        (
            "a, b = Split(v, _); Sub(a, b)",
            SPLIT + "r, s = Split<axis = 1>(x, halves); y = Sub(p, s)",
            "the outputs of Split should come from one node, but come from p and r",
        ),
        (
            "a = Relu(v); b = Neg(v)",
            "n = Neg(z); y = Relu(x)",
            "b should be another Neg on the same values, but there is none",
        ),
        (
            "Neg(Relu(v))",
            "r = custom.Relu(x); y = Neg(r)",
            "the operand r should come from Relu, but comes from custom.Relu (node r)",
        ),
    ],
)
def test_what_a_near_miss_says(pattern, body, explanation):
    assert tried(pattern, body) == explanation


@pytest.mark.parametrize(
    ("opset", "body"), [(11, "y = ReduceSum<axes = [1]>(x)"), (13, "y = ReduceSum(x, last)")]
)
def test_a_keyword_is_an_attribute_an_input_or_a_default_as_the_opset_has_it(opset, body):
    names = tried("ReduceSum(v, axes=a, keepdims=k, noop_with_empty_axes=n)", body, opset=opset)
    assert names == {"v": "x", "a": "[1]", "k": "1", "n": "0"}


GROUP = "y = many(Mul(v, k), share=v, agree=[k.shape])"
BRANCHES = "a = Mul(x, w); b = Mul(one, x); c = Mul(steps, x); n = Neg(x)"


def test_a_group_binds_lists_and_is_matched_once():
    assert tried(GROUP, BRANCHES, "a", "a") == {"y": "[a, c]", "v": "x", "k": "[w, steps]"}
    assert tried(GROUP, BRANCHES, "c", "a").endswith("at its first branch, but a is earlier")


def test_a_group_says_who_was_left_out_and_why():
    three = "y = many(Mul(v, const(k)), share=v, least=3, agree=[k.shape])"
    assert tried(three, BRANCHES + "; d = Mul(x, z)", "a", "a") == (
        "needs 3 or more such branches on one value, but x has 2; "
        "b left out of the group: k.shape is [1], the group has [4]; "
        "d left out of the group: k should be a constant, but is the input z"
    )


def fan(count, node):
    body = "; ".join(f"y{i} = {node(i)}" for i in range(count))
    return graph("float[2] x", body, outputs=" ".join(f"y{i}" for i in range(count)))


@rule("y = many(Elu(x, alpha=alpha), share=x, agree=[alpha])")
def compute_once(x, alpha):
    return [op.Elu(x, alpha=alpha[0])] * len(alpha)


def test_a_group_may_be_large():
    model = fan(600, lambda i: f"Elu<alpha = {i % 2}.0>(x)")
    matches = Stepper(model, [compute_once], check=False).matches()
    assert [len(each.patch.removed) for each in matches] == [300, 300]


def test_a_lone_branch_in_a_crowd_looks_at_its_neighbours_only():
    model = fan(600, lambda i: f"Elu<alpha = {i}.0>(x)")
    attempt = compute_once.attempt(model, model.producer("y300"))
    assert len(attempt.notes) < 100 and len(attempt.depends_on) < 10


def test_a_branch_that_appears_later_completes_a_group():
    model = graph("float[2] x", "a = Elu(x); same = Identity(x); b = Elu(same)", outputs="a b")
    stepper = Stepper(model, [compute_once, RULES["drop_identity"]], check=False)
    stepper.apply(*stepper.matches())
    assert [each.rule for each in stepper.matches()] == [compute_once]


def test_a_search_with_too_many_ways_gives_up_and_says_so():
    pattern = "v0 = Neg(_)\n" + "".join(f"v{i + 1} = Add(v{i}, a{i} | b{i})\n" for i in range(14))
    body = "v0 = Neg(x); " + "; ".join(f"v{i + 1} = Add(v{i}, z)" for i in range(14))
    model = graph(INPUTS, body, outputs="v14")
    attempt = rule(pattern)(lambda: need(False)).attempt(model, model.producer("v14"))
    assert attempt.failure.status is Status.UNKNOWN
    assert attempt.failure.text == f"the search gave up after {limits.MAX_MATCH_TRIES:,} tries"


def test_a_long_list_of_inputs_is_no_search(monkeypatch):
    monkeypatch.setattr(limits, "MAX_MATCH_TRIES", 20)
    assert "vs" in tried("Sum(*Neg(vs))", f"n = Neg(x); y = Sum({', '.join('n' * 50)})")


def test_only_a_rule_that_bypasses_reaches_out_of_a_body():
    branch = "g () => (float[2] r) { r = Neg(n) }"
    body = f"n = Neg(x); y = If(flag) <then_branch = {branch}, else_branch = {branch}>"
    model = graph("float[2] x, bool flag", body)
    inner = next(node for node in model.walk() if node.scope.parent)
    fusing, bypassing = (rule("Neg(Neg(x))", bypass=each)(lambda x: x) for each in (False, True))
    assert "same subgraph, but n is outside it" in fusing.attempt(model, inner).failure.text
    assert bypassing.attempt(model, inner).fired


def test_the_index_of_outlines_never_hides_a_match():
    ruled_out = 0
    for model in (kind(name).load() for name in RULES for kind in (example, near_miss)):
        for node in model.walk():
            for each in RULES.values():
                if each.starts_at(node) and not may_fit(each.pattern, outline(model, node)):
                    ruled_out += 1
                    assert each.attempt(model, node).failure.part, (each, node)
    assert ruled_out > 1000


def guard(x, z, name):
    limit, found, sizes = 3, None, np.array([2, 0])
    match name:
        case "plain":
            need(x.rank == limit)
        case "one clause of several":
            need(x.rank == 2 and z.shape[1] == 5 and x.size > 0, "five columns")
        case "nothing to show":
            need(found is not None, "none was found")
        case "every element":
            need((sizes > 0).all())
        case "a loop":
            need(all(size > 0 for size in sizes))
        case "unknown":
            need(x.shape == z.shape)


@pytest.mark.parametrize(
    ("name", "explanation"),
    [
        ("plain", "needs x.rank == limit, but x.rank is 2 and limit is 3"),
        ("one clause of several", "five columns: needs z.shape[1] == 5, but z.shape[1] is 3"),
        ("nothing to show", "none was found"),
        ("every element", "needs (sizes > 0).all(), but sizes is [2, 0]"),
        ("a loop", "needs all(size > 0 for size in sizes), but sizes is [2, 0]"),
        (
            "unknown",
            "cannot tell whether x.shape == z.shape: x.shape is [N, 3] and z.shape is [?, 3]",
        ),
    ],
)
def test_a_guard_explains_itself_from_its_source(name, explanation):
    model = graph("float[N,3] x, float[?,3] z", "y = Sub(x, z)")
    attempt = rule("Sub(x, z)")(lambda x, z: guard(x, z, name)).attempt(model, model.producer("y"))
    assert attempt.failure.text == explanation
    assert attempt.failure.source.code.startswith("need(")
