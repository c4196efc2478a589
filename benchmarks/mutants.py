"""Spoil a rule in one small way: drop a guard, change a constant or an attribute, swap operands."""

import ast
import copy
import inspect
import re
import sys
import textwrap
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from engine import BadInput, Rule, rule

_IN_PATTERNS = [
    (
        "constant",
        r"(?<=full\()[\d.]+|(?<=about\()[\d.]+",
        lambda m: repr(float(m[0]) * 1.01 or 1e-3),
    ),
    ("attribute", r", \w+=(\d[\d.]*|\"\w+\"|None|\[[^\]]*\])", lambda m: ""),
    ("operands", r"\b(Sub|Div|Pow|MatMul)\((\w+), (\w+)\)", lambda m: f"{m[1]}({m[3]}, {m[2]})"),
]


class Mutant(NamedTuple):
    kind: str
    change: str
    rule: Rule


def mutants(original: Rule) -> Iterator[Mutant]:
    def remade(pattern: str, body: Callable[..., Any]) -> Rule:
        return rule(pattern, bypass=original.bypass, late=original.late)(body)

    text = original.pattern.text
    for kind, expression, change in _IN_PATTERNS:
        for found in re.finditer(expression, text):
            pattern = text[: found.start()] + change(found) + text[found.end() :]
            try:
                spoiled = remade(pattern, original.body)
            except BadInput:
                continue
            yield Mutant(kind, f"pattern: {found[0]} -> {change(found)}", spoiled)
    function = ast.parse(textwrap.dedent(inspect.getsource(original.body))).body[0]
    assert isinstance(function, ast.FunctionDef)
    function.decorator_list = []
    ast.increment_lineno(function, original.body.__code__.co_firstlineno - 1)
    for index, node in enumerate(ast.walk(function)):
        for kind, edit in _edits(node):
            spoiled_function = copy.deepcopy(function)
            edit(mutated := list(ast.walk(spoiled_function))[index])
            said = (
                f"line {getattr(node, 'lineno', 0)}: {ast.unparse(node)} -> {ast.unparse(mutated)}"
            )
            if ast.dump(mutated) != ast.dump(node):
                yield Mutant(kind, said, remade(text, _compiled(spoiled_function, original)))


def _edits(node: ast.AST) -> Iterator[tuple[str, Callable[[Any], None]]]:
    match node:
        case ast.Expr(ast.Call(ast.Name(name))) if name.startswith("need"):
            yield "guard", lambda mutated: setattr(mutated, "value", ast.Constant(None))
        case ast.Constant(bool()):
            pass
        case ast.Constant(int(number)):
            yield "constant", lambda mutated: setattr(mutated, "value", number + 1)
        case ast.Constant(float(number)):
            yield "constant", lambda mutated: setattr(mutated, "value", number * 1.01)
        case ast.BinOp(_, ast.Sub() | ast.Div() | ast.MatMult()):
            yield "operands", _swap_sides
        case ast.Call(ast.Attribute(owner, name), operands, attributes):
            if name == "op" or ast.unparse(owner) == "op":
                if len(operands) > 1:
                    yield "operands", _swap_first_operands
                for index in range(len(attributes)):
                    yield "attribute", partial(_drop_attribute, index)


def _swap_sides(node: ast.BinOp) -> None:
    node.left, node.right = node.right, node.left


def _swap_first_operands(call: ast.Call) -> None:
    call.args[:2] = call.args[1::-1]


def _drop_attribute(index: int, call: ast.Call) -> None:
    del call.keywords[index]


def _compiled(function: ast.FunctionDef, original: Rule) -> Any:
    names = dict(vars(sys.modules[original.body.__module__]))
    module = ast.fix_missing_locations(ast.Module([function], []))
    exec(compile(module, original.body.__code__.co_filename, "exec"), names)
    return names[function.name]
