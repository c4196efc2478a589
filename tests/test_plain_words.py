"""Every condition of a built-in rule is a sentence, and none falls back to its code."""

import ast
import builtins
import importlib
import re
from pathlib import Path

import pytest

import rules
from engine import Stepper
from engine.rewrite.guard_words import pieces
from onnxstep import need, rule
from onnxstep.catalogue.examples import attempts, example
from rules.catalogue import RULES

ROOT = Path(rules.__file__).parent.parent
CODE = re.compile(r"==|!=|[<>]|\w\(|\bnp\.|\bNone\b|\bis_(?!causal)\w+")


def guards(path):
    for function in ast.parse(path.read_text()).body:
        for call in ast.walk(function):
            if isinstance(call, ast.Call) and getattr(call.func, "id", "") == "need":
                yield function, call


def own_names(function):
    found = list(ast.walk(function))
    stored = [n.id for n in found if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    return {*stored, *(n.arg for n in found if isinstance(n, ast.arg))}


@pytest.mark.parametrize("path", sorted(ROOT.glob("rules/**/*.py")), ids=lambda path: path.stem)
def test_each_guard_has_a_sentence_whose_variables_exist(path):
    module = importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    for function, call in guards(path):
        says = {each.arg: each.value for each in call.keywords}.get("says")
        assert says, f"{path.name}:{call.lineno} has no says"
        known = own_names(function) | vars(module).keys() | vars(builtins).keys()
        for _, expression in pieces(says.value) if isinstance(says, ast.Constant) else ():
            names = [n.id for n in ast.walk(ast.parse(expression)) if isinstance(n, ast.Name)]
            assert known >= {*names}, f"{path.name}:{call.lineno}"


@pytest.mark.parametrize("name", RULES)
def test_why_a_rule_fired_on_its_example_holds_no_code(name):
    stepper = Stepper(example(name).load(), [RULES[name]], check=False)
    step = stepper.apply(attempts(RULES[name], stepper.graph)[0])
    assert [check.text for check in step.origin.checks if CODE.search(check.text)] == []


def test_a_slip_in_a_sentence_is_shown_and_stops_nothing():
    @rule("y = Neg(Neg(x))")
    def undo(x):
        need(x.rank > 0, says="{z} has axes")
        return x

    stepper = Stepper(example("drop_double_negation").load(), [undo], check=False)
    step = stepper.apply(attempts(undo, stepper.graph)[0])
    assert step.origin.checks[-1].text == "<z: name 'z' is not defined> has axes"
