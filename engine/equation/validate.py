"""Find the mistakes in a replacement or a condition that need no model to be seen."""

from __future__ import annotations

import ast
from collections.abc import Mapping

from engine.equation.functions import DTYPES, FUNCTIONS
from engine.model import OP_CLASSES, opsets
from engine.pattern import (
    ARITHMETIC,
    ARRAY_ATTRIBUTES,
    VALUE_ATTRIBUTES,
    PatternError,
    error_at,
    nearest,
    parse_pattern,
    standard_ops,
    tree,
)

_OP_FOR_SIGN = {ast.Add: "Add", ast.Sub: "Sub", ast.Mult: "Mul", ast.Div: "Div", ast.Pow: "Pow"}
_PLAIN = (ast.List, ast.Tuple, ast.Starred, ast.Subscript, ast.Slice, ast.BoolOp, ast.IfExp)
_PATTERN_WORDS = ("const", "opt", "about", "many")


def op_kind(function: ast.expr, names: Mapping[str, object]) -> str | None:
    """The op that a call of `function` builds, such as Relu or com.microsoft.Gelu."""
    words = ast.unparse(function).split(".")
    if not all(map(str.isidentifier, words)):
        return None
    is_op = words[0] not in names if len(words) > 1 else words[0] in standard_ops()
    return ".".join(words) if is_op and words[0] not in ("np", "op") else None


class Validator:
    def __init__(self, pattern: tree.Pattern, may_build: bool) -> None:
        self.may_build = may_build
        self.names: dict[str, tree.Part | None] = dict.fromkeys([*pattern.names, *DTYPES])
        for part in pattern.parts():
            if not isinstance(part, tree.Op):
                self.names.update(dict.fromkeys(tree.own_names(part), part))

    def check(self, node: ast.expr) -> None:
        match node:
            case ast.Constant(int() | float() | str() | None):
                return
            case ast.Name(name):
                if name not in self.names:
                    raise error_at(node, f"the pattern has no {name}.{nearest(name, self.names)}")
                return
            case ast.Call():
                return self._call(node)
            case ast.ListComp(item, [loop]) | ast.GeneratorExp(item, [loop]):
                return self._loop(item, loop)
            case ast.Attribute():
                self._attribute(node)
            case ast.BinOp(left, sign, right) if type(sign) in ARITHMETIC:
                self._need_numbers([left, right], _OP_FOR_SIGN.get(type(sign)))
            case ast.UnaryOp(ast.USub(), operand):
                self._need_numbers([operand], "Neg")
            case ast.Compare(left, signs, rights):
                sides = [left, *rights]
                if not all(
                    isinstance(each, ast.Eq | ast.NotEq | ast.Is | ast.IsNot) for each in signs
                ):
                    self._need_numbers(sides)
                if any(isinstance(s, ast.Constant) and s.value is not None for s in sides):
                    self._need_numbers(sides)
                if any(isinstance(s, ast.Attribute) and s.attr == "dtype" for s in sides):
                    _check_type_names(sides)
            case ast.UnaryOp(ast.Not()):
                pass
            case _ if not isinstance(node, _PLAIN):
                raise error_at(node, f"{ast.unparse(node)} is not part of the equation language")
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                self.check(child)

    def _need_numbers(self, operands: list[ast.expr], op: str | None = None) -> None:
        for node in operands:
            text = ast.unparse(node)
            is_op = isinstance(node, ast.Call) and op_kind(node.func, self.names)
            if is_op or isinstance(self.names.get(text), tree.Wildcard):
                hints = [f"use the op {op}"] * bool(op and self.may_build)
                hints += [f"match it as const({text})"] * (not is_op)
                advice = f": {', or '.join(hints)}" if hints else ""
                raise error_at(node, f"{text} is not known before the model runs{advice}")

    def _loop(self, item: ast.expr, loop: ast.comprehension) -> None:
        if not isinstance(loop.target, ast.Name):
            raise error_at(loop.target, "for takes one name")
        self.check(loop.iter)
        outer, self.names = self.names, {**self.names, loop.target.id: None}
        for node in (item, *loop.ifs):
            self.check(node)
        self.names = outer

    def _attribute(self, node: ast.Attribute) -> None:
        part = self.names.get(ast.unparse(node.value))
        if isinstance(part, tree.Const | tree.Full):
            known = set(ARRAY_ATTRIBUTES)
        elif isinstance(part, tree.Wildcard | tree.Named):
            kinds = {kind for op in tree.top_ops(part) for kind in op.kinds}
            if not kinds <= standard_ops():
                return
            versions = [version for kind in kinds for version in opsets.versions(kind)]
            known = {name for v in versions for name in (*v.attribute_types, *v.inputs)}
            known.update(VALUE_ATTRIBUTES)
        elif node.attr.startswith("_"):
            known = set()
        else:
            return
        if node.attr not in known:
            hint = " Write rank." if node.attr == "ndim" else nearest(node.attr, known)
            raise error_at(node, f"{ast.unparse(node.value)} has no {node.attr}.{hint}")

    def _call(self, call: ast.Call) -> None:
        label = ast.unparse(call.func)
        kind = op_kind(call.func, self.names)
        same_op = isinstance(call.func, ast.Attribute) and call.func.attr == "op"
        if kind or same_op:
            if not self.may_build:
                raise error_at(call, f"a condition cannot run the op {label}")
            if isinstance(call.func, ast.Attribute) and not kind:
                self.check(call.func.value)
            elif kind in standard_ops():
                _check_signature(call, label)
        elif label in FUNCTIONS or label == "full":
            if call.keywords or not call.args or (label == "full" and len(call.args) > 1):
                raise error_at(call, f"write {label}(...) with its arguments and no keywords")
        else:
            raise error_at(call, self._unknown_function(call.func, label))
        for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
            self.check(argument)

    def _unknown_function(self, function: ast.expr, label: str) -> str:
        if label in OP_CLASSES:
            return f"name the op in the pattern, as in y = {label}(x), and write y.op(...) here"
        if label in _PATTERN_WORDS:
            return f"{label}(...) belongs in the pattern; here, write just the name"
        word = function.attr if isinstance(function, ast.Attribute) else label
        known = [*FUNCTIONS, *(standard_ops() if self.may_build else ())]
        what = "op or function" if self.may_build else "function"
        return f"there is no {what} {label}.{nearest(word, known)}"


def _check_type_names(sides: list[ast.expr]) -> None:
    """numpy would take "float" for float64, and a mistyped name for no type at all."""
    for node in (each for side in sides for each in getattr(side, "elts", [side])):
        match node:
            case ast.Constant(str(name)) if name not in DTYPES:
                raise error_at(node, f"there is no type {name}.{nearest(name, DTYPES)}")


def _check_signature(call: ast.Call, op_type: str) -> None:
    """An op that is built has the inputs and keywords that it could be matched with."""
    starred = any(isinstance(each, ast.Starred) for each in call.args)
    inputs = ["*_"] if starred else ["_"] * len(call.args)
    named = [keyword for keyword in call.keywords if keyword.arg not in (None, "outputs")]
    spread = any(keyword.arg is None for keyword in call.keywords)
    settings = [f"{keyword.arg}=_" for keyword in named]
    try:
        parse_pattern(f"{op_type}({', '.join([*inputs, *settings])})")
    except PatternError as error:
        culprit = next((each for each in named if f" {each.arg}." in error.problem), call)
        if not (spread and culprit is call):
            raise error_at(culprit, error.problem) from None
    required = opsets.versions(op_type)[-1].required_attributes - {each.arg for each in named}
    if required and not spread:
        raise error_at(call, f"{op_type} also needs its attribute {min(required)}")
