import contextlib
import random
import re

import numpy as np
import pytest

from engine import Stepper, Verdict
from engine.equation import EquationError, parse_equations
from engine.files.load import parse
from engine.pattern.checks import Status
from engine.pattern.parse import PatternError, parse_pattern

MODEL = """<ir_version: 8, opset_import: ["" : 18]>
g (float[N,2,4] x) => (float[N,2,4] y, float[N,2,2] left, float[N,2,2] right)
<float two = {2}, float[4,1] column = {1,2,3,4}, int64[2] halves = {2,2}>
{
  a = Transpose<perm = [1,2,0]>(x)
  b = Transpose<perm = [2,0,1]>(a)
  c = Mul(b, two)
  half = Cast<to = 10>(c)
  d = Cast<to = 1>(half)
  y = Sub(d, d)
  left, right = Split<axis = 2>(x, halves)
  unread = MatMul(x, column)
}"""


def attempts(equation):
    graph, (rule,) = parse(MODEL), parse_equations(equation)
    return [rule.attempt(graph, node) for node in graph.walk() if rule.starts_at(node)]


@pytest.mark.parametrize(
    "equation",
    [
        "Mul(x, full(2)) => Add(x, x)",
        "Mul(x, const(k)) => Div(x, 1 / k) if k != 0 and is_float(x) and x.dtype == float32",
        "Mul(x, full(k)) => Mul(Mul(x, k ** 2), 0.5) if x.dtype in ('float32', 'float16')",
        "Transpose(Transpose(x, perm=p), perm=q) => Transpose(x, perm=[p[i] for i in q])",
        "Transpose(Transpose(x, perm=p), perm=q) => x if argsort(p) == q",
        "y = unary(h) => y.op(Identity(h), **y.attrs) if h.dtype == float16",
        "Cast(x, to=float16) => Cast(Identity(x), to=float16)",
        "Cast(x, to=t) => Cast(Identity(x), to=t) if t == float16",
        "Mul(x, full(k)) => Add(x, x) if k == 2 else x",
        "p, q = Split(x, _, axis=2) => Slice(x, [0], [2], [2]), Slice(x, [2], [4], [2])",
        "[*ys] = Split(x, _, axis=k) => Split(Identity(x), axis=k, num_outputs=len(ys))",
    ],
)
def test_an_equation_fires_and_keeps_the_values(equation):
    stepper = Stepper(parse(MODEL), parse_equations(equation))
    assert stepper.apply(stepper.next_match()).verdict is Verdict.IDENTICAL


def test_a_filled_result_has_the_shape_of_the_one_that_it_replaces():
    stepper = Stepper(parse(MODEL), parse_equations("Sub(x, x) => full(0)"))
    differences = stepper.apply(stepper.next_match()).outcome.differences
    wrong_on = {each.inputs for each in differences if each.verdict is not Verdict.IDENTICAL}
    assert wrong_on == {"probe: infinities", "probe: NaN"}


@pytest.mark.parametrize(
    ("condition", "status", "explanation"),
    [
        ("k == 1", Status.FAILED, "needs k == 1, but k is 2"),
        ("k > 0 and x.rank == 4", Status.FAILED, "needs x.rank == 4, but x.rank is 3"),
        ("x.dtype == 'int64'", Status.FAILED, 'needs x.dtype == "int64", but x.dtype is float32'),
        ("x.shape[0] == 1", Status.UNKNOWN, "cannot tell whether x.shape[0] == 1: x.shape[0] is N"),
        ("not x.shape[0] == 1", Status.UNKNOWN, "cannot tell whether not x.shape[0] == 1"),
        ("max(x.shape) < 9", Status.UNKNOWN, "cannot tell the size N"),
        ("x.shape[5] == 1", Status.FAILED, "needs x.shape[5], but x.shape is [N, 2, 4]"),
        ("1 / (x.rank - 3) > 0", Status.FAILED, "has no value for 1 and 0"),
        ("k * 1e38 * 10 > 0", Status.FAILED, "overflows"),
    ],
)
def test_a_condition_explains_itself(condition, status, explanation):
    (attempt,) = attempts(f"\nMul(x, const(k)) => x if {condition}")
    assert explanation in attempt.failure.text
    assert attempt.failure.status is status
    assert attempt.failure.source.line == 2
    assert attempt.failure.source.code.endswith(condition)


@pytest.mark.parametrize(
    ("marked", "problem"),
    [
        ("Relu(x) ^-> x", "expected =>"),
        ("Relu(x)^\nNeg(x) => x", "expected =>"),
        ("Relu^(x => x", "never closed"),
        ("Relu(x) => x^)", "closes nothing"),
        ("Relu(x) =>^", "replacement is missing"),
        ("Relu(x) => x ^=> x", "one =>"),
        ("Neg(x) => x\n\nr: Relu(^Rellu(x)) => x", "Did you mean Relu"),
        ("Add(é, ü) => Add(é, ^u)", "the pattern has no u"),
        ("Relu(\n  Neg(x)  # (\n) => ^Abss(x)", "Did you mean Abs"),
        ("Add(a, b) => ^a + b", "use the op Add"),
        ("Add(a, b) => a if ^b == 0", "match it as const(b)"),
        ("Add(a, ^0) => a", "write full(0)"),
        ("Add(a, b) => ^Concat(a, b)", "needs its attribute axis"),
        ("Add(a, b) => Concat(a, b, ^axes=0)", "Did you mean axis"),
        ("Add(a, b) => ^Add(a)", "also needs its input"),
        ("Relu(x) => x if ^x.shap == 1", "Did you mean shape"),
        ("Relu(x) => x if ^x.rank = 1", "write =="),
        ("Relu(x) => x if ^Relu(x)", "cannot run the op"),
        ("Relu(x) => x if x.dtype == ^'flaot32'", "Did you mean float32"),
        ("Relu(x) => x if x.dtype == ^'float'", "there is no type"),
        ("unary(x) => ^unary(x)", "y.op(...)"),
        ("a, b = Split(x) => ^x", "one replacement for each result"),
        ("^my rule: Relu(x) => x", "only letters"),
        ("r: Relu(x) => x\n^r: Neg(x) => x", "r already"),
        ("Relu(x) => ^__import__('os')", "there is no op or function"),
        ("Relu(x) => ^x.__class__", "x has no __class__"),
        ("Relu(x) => ^x.site", "x has no site"),
        ("Relu(x) => x if (^lambda: 1)", "not part of the equation language"),
    ],
)
def test_a_mistake_has_its_position(marked, problem):
    before = marked[: marked.index("^")].split("\n")
    with pytest.raises(EquationError, match=re.escape(problem)) as caught:
        parse_equations(marked.replace("^", ""))
    assert (caught.value.line, caught.value.column) == (len(before), len(before[-1]) + 1)


def test_comments_names_and_continued_lines():
    text = """
    # Twice is
    # a sum.
    doubling: Mul(x, full(2)) => Add(x, x)  # not a reason

    long:
        a = Transpose(x, perm=p)
        y = Transpose(a,
                      perm=q)
        => x
        if argsort(p) == q
        and x.rank > 1
    Neg(Neg(x)) => x
    """
    rules = parse_equations(text)
    assert [(r.name, r.source.line) for r in rules] == [
        ("doubling", 4),
        ("long", 6),
        ("equation_3", 13),
    ]
    assert rules[0].reason == "Twice is a sum."
    assert attempts(rules[1].equation)[1].fired
    saved_on_windows = parse_equations("\ufeff" + text.replace("\n", "\r\n").replace("    ", "\t"))
    assert [r.name for r in saved_on_windows] == [r.name for r in rules]


@pytest.mark.parametrize(
    "text",
    [
        "# " + "x" * 100_000,
        "Neg(x) => x\n" * 201,
        "Neg(" * 40 + "x" + ")" * 40 + " => x",
        "Neg(x) => " + "(" * 3000 + "x" + ")" * 3000,
        "Neg(x) => x if " + "1 + " * 900 + "1",
        "Neg(x) => x if " + "-" * 3000 + "1",
    ],
    ids=range(6),
)
def test_oversized_text_is_refused(text):
    with pytest.raises(EquationError):
        parse_equations(text)


@pytest.mark.parametrize(
    "replacement",
    [
        "x if 9 ** 9 ** 9 ** 9 > 0",
        "x if ((99 ** 999) ** 999) ** 999 > 0",
        "x if len(range(10 ** 12)) > 0",
        "x if len([[[1 for a in range(999)] for b in range(999)] for c in range(999)]) > 0",
        "x if len([1] * 10 ** 12) > 0",
        "x if len('a' * 10 ** 12) > 0",
        "x if reshape(range(9000), [-1, 1, 1]) * reshape(range(9000), [-1, 1]) > range(9000)",
        "x if reshape(range(9000), [-1, 1]) == range(9000)",
        "x if x.shape[0] ** 10 ** 9 > 0",
        "x if x.dtype == '(999999,999999)f8'[0]",
        "Split(x, num_outputs=10 ** 12)[0]",
        "Relu(x, outputs=10 ** 12)[0]",
        "Sum(*[Relu(x) for i in range(9000)])",
        "Mul(x, [w for w in [reshape(range(999), [-1])] if [w for i in range(999)]])",
    ],
)
def test_costly_expressions_are_stopped(replacement):
    (attempt,) = attempts(f"Mul(x, const(k)) => {replacement}")
    assert not attempt.fired
    assert "MemoryError" not in attempt.failure.text


def test_inputs_become_attributes_in_an_old_opset():
    graph = parse("""<ir_version: 4, opset_import: ["" : 9]> g (float[2] x) => (float[2] y) {
        y = Relu(x) }""")
    (rule,) = parse_equations("Relu(x) => Clip(x, 0)")
    (clip,) = rule.attempt(graph, graph.producer("y")).patch.added
    assert (clip.inputs, clip.attrs) == (("x",), {"min": 0.0})


def test_the_model_is_not_changed_by_a_condition():
    graph = parse(MODEL)
    (rule,) = parse_equations("MatMul(x, const(w)) => MatMul(x, -w) if sorted(w[:, 0])[0] == 1")
    (node,) = filter(rule.starts_at, graph.walk())
    assert rule.attempt(graph, node).fired
    assert np.array_equal(graph.constant("column").array.ravel(), [1, 2, 3, 4])


WORDS = r"""Add( Mul( Transpose( Split( Concat( Cast( unary( anything( many( one_of( const( full(
opt( about( x y k p _ ) ) ) ) , , ; = => if else and or not | * ** [ ] ( : . # ' " \ 0 1 -1 2.5
1e999 None perm= axis= to= share=x agree=[ .shape .rank .T .attrs .op( len( max( range( for in é"""
SEEDS = [
    "n: y = Mul(x, const(k)) => Div(x, 1 / k) if k != 0 and x.shape[1:] == y.shape[1:]",
    "Transpose(Transpose(x, perm=p), perm=q) => Transpose(x, perm=[p[i] for i in q])",
    "y = many(MatMul(x, const(k)), share=x, least=1, agree=[k.shape]) => [Neg(p) for p in y]",
    "[*y] = Split(x, opt(k), axis=p) => Split(x, axis=p, num_outputs=len(y)) if max(p, 0) > 1",
    "y = unary(x) | Sub(x, x) => y.op(x, **y.attrs) if x.dtype in (float32, 'int64')",
]


def mangled(rng):
    tokens = re.findall(r"\w+\(?|=>|\S|\s", rng.choice(SEEDS))
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.randrange(len(tokens))
        tokens[at : at + rng.choice([0, 1, 1, 2])] = rng.choices(
            [*WORDS.split(), "\0", "\n", " "], k=rng.choice([0, 1, 1, 2])
        )
    return "".join(tokens)


def test_fuzzed_text_is_a_rule_or_a_placed_mistake():
    rng, graph, parsed = random.Random(0), parse(MODEL), 0
    for _ in range(2000):
        text = mangled(rng)
        with contextlib.suppress(PatternError):
            parse_pattern(text.partition("=>")[0].removeprefix("n:"))
        try:
            rules = parse_equations(text)
        except EquationError as error:
            assert error.column <= len(text.split("\n")[error.line - 1]) + 1, text
            continue
        parsed += 1
        for rule in rules:
            for node in filter(rule.starts_at, graph.walk()):
                assert all(check.text for check in rule.attempt(graph, node).checks), text
    assert parsed > 100
