"""Evaluate the small expressions in patterns and equations, by walking their syntax.

Only the forms handled here exist, so typed text can neither reach Python nor run for long.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from engine.errors import CannotTell, InvalidRewrite
from engine.pattern.value import Value
from engine.shapes.dims import UNKNOWN, Dim
from engine.shapes.fact import Shape, all_of

_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, items: any_of(item == each for each in items),
    ast.NotIn: lambda item, items: all_of(item != each for each in items),
}
_VALUE_ATTRIBUTES = {
    *("shape", "rank", "size", "dtype", "elements"),
    *("op_type", "attrs", "settings", "outputs", "opset"),
}
_ARRAY_ATTRIBUTES = {"shape": "shape", "rank": "ndim", "size": "size", "dtype": "dtype", "T": "T"}
_NUMBERS = (int, float, Dim, np.ndarray, np.generic)

Call = Callable[[ast.Call], Any]


def any_of(truths: Any) -> Any:
    return negate(all_of(map(negate, truths)))


def negate(truth: Any) -> Any:
    return UNKNOWN if truth is UNKNOWN else not truth


def evaluate(node: ast.expr, names: Mapping[str, Any], call: Call | None = None) -> Any:
    """The value of `node`. Calls mean nothing here; `call` gives them a meaning."""

    def value_of(inner: ast.expr | None) -> Any:
        return None if inner is None else evaluate(inner, names, call)

    match node:
        case ast.Constant(constant):
            return constant
        case ast.Name(name) if name in names:
            return names[name]
        case ast.List(items) | ast.Tuple(items):
            return tuple(map(value_of, items))
        case ast.Attribute(owner, attribute):
            return _attribute(value_of(owner), attribute)
        case ast.Subscript(owner, index):
            return value_of(owner)[value_of(index)]
        case ast.Slice(lower, upper, step):
            return slice(value_of(lower), value_of(upper), value_of(step))
        case ast.UnaryOp(ast.USub(), operand):
            return -value_of(operand)
        case ast.UnaryOp(ast.Not(), operand):
            return negate(value_of(operand))
        case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
            a, b = value_of(left), value_of(right)
            joins = isinstance(sign, ast.Add) and isinstance(a, tuple) and isinstance(b, tuple)
            if joins or (isinstance(a, _NUMBERS) and isinstance(b, _NUMBERS)):
                return _ARITHMETIC[type(sign)](a, b)
            raise InvalidRewrite(f"{ast.unparse(node)} needs numbers or constants; use an op")
        case ast.BoolOp(sign, operands):
            return (all_of if isinstance(sign, ast.And) else any_of)(map(value_of, operands))
        case ast.Compare(left, signs, rights):
            sides = [value_of(each) for each in (left, *rights)]
            steps = zip(signs, sides, sides[1:], strict=False)
            return all_of(_everywhere(_COMPARISONS[type(sign)](a, b)) for sign, a, b in steps)
        case ast.IfExp(test, then, otherwise):
            if (truth := value_of(test)) is UNKNOWN:
                raise CannotTell(f"cannot tell whether {ast.unparse(test)}")
            return value_of(then if truth else otherwise)
        case ast.Call() if call:
            return call(node)
    raise InvalidRewrite(f"{ast.unparse(node)} has no meaning here")


def _attribute(owner: Any, name: str) -> Any:
    if isinstance(owner, Value):
        return getattr(owner, name) if name in _VALUE_ATTRIBUTES else owner.__getattr__(name)
    if isinstance(owner, np.ndarray | np.generic) and name in _ARRAY_ATTRIBUTES:
        return getattr(owner, _ARRAY_ATTRIBUTES[name])
    if isinstance(owner, Shape) and name == "is_static":
        return owner.is_static
    raise InvalidRewrite(f"there is no attribute {name} here")


def _everywhere(truth: Any) -> Any:
    return bool(truth.all()) if isinstance(truth, np.ndarray) else truth
