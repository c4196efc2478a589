"""Patterns that cannot be used are refused when they load, with the place of the mistake."""

import random
from contextlib import suppress

import pytest

from engine import BadInput, limits, rule
from engine.pattern.parse import PatternError, parse_pattern
from rules.catalogue import RULES
from tests.tiny_models import graph


@pytest.mark.parametrize(
    ("text", "problem", "line", "column"),
    [
        ("", "the pattern is empty", 1, 1),
        ("Relu(x", "never closed", 1, 5),
        ("x", "x must be an op", 1, 1),
        ("import os", "expected an op or an assignment", 1, 1),
        ("y = Rlu(x)", "there is no op Rlu. Did you mean Relu", 1, 5),
        ("a = Neg(x)\ny = Conv(a, w, stride=1)", "Did you mean strides?", 2, 16),
        ("Relu(x, z)", "Relu takes at most 1 input, not 2", 1, 1),
        ("Add(x)", "Add also needs its input B", 1, 1),
        ("Add(x, 1)", "write full(1) for a tensor filled with 1", 1, 8),
        ("Add(x, a + b)", "expected a name or an op", 1, 8),
        ("Add(x, const(a, b))", "const(...) takes one argument", 1, 8),
        ("Add(x, const(Neg(a)))", "expected a name", 1, 14),
        ("Add(x, full('one'))", "full(...) takes a number", 1, 13),
        ("Add(x, const(x))", "x is a value, so it cannot be a constant too", 1, 14),
        ("Relu(one_of(x))", "one_of(...) takes an op", 1, 13),
        ("Concat(*xs, last, axis=0)", "a starred input must come last", 1, 1),
        ("Softmax(x, **more)", "** is not part of a pattern", 1, 12),
        ("Softmax(x, axis=f(1))", "expected a name, a number, a string or a list", 1, 17),
        ("y = Neg(x)\ny = Relu(y)", "y is already used above", 2, 1),
        ("a = Neg(x)\nb = Relu(z)", "b shares no value with the lines above it", 2, 1),
        ("a, b = x", "only an op can have several outputs", 1, 1),
        ("_, _ = Split(x)", "name at least one output", 1, 1),
        ("[*ps] = Split(x)\nRelu(ps)", "ps is a list of values", 2, 6),
        ("Relu(many(Neg(x), share=x))", "many(...) must stand alone", 1, 6),
        ("many(Neg(x))", "write many(Op(x, ...), share=x", 1, 1),
        ("many(x, share=x)", "the branch of many(...) must be an op", 1, 6),
        ("many(Neg(x), share=z)", "share must name a value of the branch", 1, 20),
        ("many(Neg(x), share=x, least=0)", "least must be a positive number", 1, 1),
        ("many(Add(x, bias), share=x, agree=[bais.rank])", "Did you mean bias?", 1, 36),
        ("many(Neg(x), share=x)\nRelu(x)", "must be the pattern's only result", 1, 1),
    ],
)
def test_a_mistake_is_named_and_placed(text, problem, line, column):
    with pytest.raises(PatternError) as caught:
        parse_pattern(text)
    assert problem in caught.value.problem
    assert (caught.value.line, caught.value.column) == (line, column)


def doubling(lines):
    return "v0 = Neg(x)\n" + "".join(f"v{i + 1} = v{i} | v{i}\n" for i in range(lines))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("Relu(" + "x" * limits.MAX_PATTERN_CHARS + ")", "longer than"),
        ("Neg(" * 40 + "x" + ")" * 40, "nested more than"),
        ("".join(f"v{i + 1}=Neg(v{i})\n" for i in range(250)), "nested more than"),
        ("(" * 1000, "too many nested"),
        ("Relu(x)\0", ""),
    ],
    ids=["long", "deep", "deep through names", "brackets", "null"],
)
def test_a_pattern_beyond_the_limits_is_refused(text, problem):
    with pytest.raises(PatternError, match=problem or None):
        parse_pattern(text)


def test_alternatives_that_double_on_every_line_cost_no_more_than_their_text():
    doubled = rule(doubling(25) + "y = Relu(v25) | v25")(lambda x: x)
    model = graph("float[2] x", "a = Abs(x); y = Relu(a)")
    assert "should come from Neg" in doubled.attempt(model, model.producer("y")).failure.text


def test_a_pattern_is_never_executed(tmp_path):
    trace = tmp_path / "trace"
    for form in ("{}", "Relu({})", "Softmax(x, axis={})", "Add(x, full({}))"):
        with pytest.raises(PatternError):
            parse_pattern(form.format(f"open({str(trace)!r}, 'w')"))
    assert not trace.exists()


def test_a_parameter_must_be_a_name_of_the_pattern():
    with pytest.raises(BadInput, match=r"has no name wieght\. Did you mean weight\?"):
        rule("Mul(x, const(weight))")(lambda x, wieght: x)


def test_garbled_patterns_load_and_match_or_are_refused():
    rng, texts = random.Random(0), [each.pattern.text for each in RULES.values()]
    model = graph("float[2,2] x", "a = Neg(x); b = Add(a, k); y = Mul(b, x)", "float k")
    loaded = 0
    for _ in range(1500):
        text, donor = rng.choices(texts, k=2)
        at, start = rng.randrange(len(text)), rng.randrange(len(donor))
        piece = rng.choice([donor[start : start + rng.randrange(12)], *"*|_,=", ""])
        with suppress(PatternError):
            garbled = rule(text[:at] + piece + text[at + rng.randrange(3) :])(lambda: 0.0)
            loaded += 1
            assert all(garbled.attempt(model, node).checks[-1].text for node in model.walk())
    assert loaded > 100


def test_a_name_that_stands_alone_is_a_result_too():
    assert list(map(str, parse_pattern("e = Exp(x); y = Neg(e); e").roots)) == ["y", "e"]
    with pytest.raises(PatternError, match="y is a result already"):
        parse_pattern("y = Neg(x); y")
