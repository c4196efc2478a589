"""Evaluate the small expressions in patterns and equations, by walking their syntax.

Only the forms handled here exist, and each is paid for before it is done. So typed text can
neither reach Python, nor run for long, nor fill the memory.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from engine.errors import CannotTell, Decline, InvalidRewrite
from engine.model import UNKNOWN, Dim, Shape, all_of, numpy_type
from engine.pattern.budget import MAX_INTEGER_BITS, Budget
from engine.pattern.value import Value, show

VALUE_ATTRIBUTES = {"shape", "rank", "size", "dtype", "elements", "opset"}
VALUE_ATTRIBUTES |= {"op_type", "attrs", "settings", "outputs"}  # of the node that makes it
ARRAY_ATTRIBUTES = ("shape", "rank", "ndim", "size", "dtype", "T")
ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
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
}
_NUMBERS = (int, float, Dim, np.ndarray, np.generic)


def any_of(truths: Any) -> Any:
    return negate(all_of(map(negate, truths)))


def negate(truth: Any) -> Any:
    return UNKNOWN if truth is UNKNOWN else not everywhere(truth)


def everywhere(truth: Any) -> Any:
    """A comparison of arrays holds if it holds for every element."""
    return bool(truth.all()) if isinstance(truth, np.ndarray | np.generic) else truth


def evaluate(node: ast.expr, names: Mapping[str, Any]) -> Any:
    return Evaluator(names).value(node)


class Evaluator:
    def __init__(self, names: Mapping[str, Any], budget: Budget | None = None) -> None:
        self.names = dict(names)
        self.budget = budget or Budget()

    def value(self, node: ast.expr | None) -> Any:
        result = None if node is None else self._value(node)
        self.budget.pay_for_result(result)
        return result

    def values(self, nodes: Sequence[ast.expr]) -> Iterator[Any]:
        for node in nodes:
            if isinstance(node, ast.Starred):
                yield from self.items(node.value)
            else:
                yield self.value(node)

    def items(self, node: ast.expr) -> Sequence[Any]:
        found = self.value(node)
        if found is None:
            raise Decline(f"{ast.unparse(node)} is left out")
        if isinstance(found, np.ndarray) and found.ndim:
            self.budget.spend(len(found))
            return list(found)
        if not isinstance(found, list | tuple):
            raise InvalidRewrite(f"{ast.unparse(node)} is {show(found)}, not a list")
        return found

    def call(self, node: ast.Call) -> Any:
        raise InvalidRewrite(f"{ast.unparse(node)} has no meaning here")

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name) if name in self.names:
                return self.names[name]
            case ast.List(items) | ast.Tuple(items):
                return self._list(self.values(items))
            case ast.ListComp(item, [loop]) | ast.GeneratorExp(item, [loop]):
                return self._list(self._each(item, loop))
            case ast.Attribute(owner, name):
                return self._attribute(owner, name)
            case ast.Subscript(owner, index):
                return self._item(owner, index)
            case ast.Slice(lower, upper, step):
                return slice(self.value(lower), self.value(upper), self.value(step))
            case ast.UnaryOp(ast.USub(), operand):
                return self._arithmetic(node, ast.Mult(), self.value(operand), -1)
            case ast.UnaryOp(ast.Not(), operand):
                return negate(self.value(operand))
            case ast.BinOp(left, sign, right) if type(sign) in ARITHMETIC:
                return self._arithmetic(node, sign, self.value(left), self.value(right))
            case ast.BoolOp(sign, operands):
                truths = map(everywhere, self.values(operands))
                return all_of(truths) if isinstance(sign, ast.And) else any_of(truths)
            case ast.Compare(left, signs, rights):
                sides = [self.value(each) for each in (left, *rights)]
                try:
                    return all_of(map(self._compare, signs, sides, sides[1:]))
                except (TypeError, KeyError) as error:
                    raise InvalidRewrite(_cannot_compare(node, sides)) from error
            case ast.IfExp(test, then, otherwise):
                return self.value(then if self._holds(test) else otherwise)
            case ast.Call():
                return self.call(node)
        raise InvalidRewrite(f"{ast.unparse(node)} has no meaning here")

    def _list(self, items: Iterable[Any]) -> Shape:
        made = Shape(items)
        self.budget.pay_for_list(made)
        return made

    def _holds(self, test: ast.expr) -> bool:
        if (truth := everywhere(self.value(test))) is UNKNOWN:
            raise CannotTell(f"cannot tell whether {ast.unparse(test)}")
        return bool(truth)

    def _each(self, item: ast.expr, loop: ast.comprehension) -> list[Any]:
        if not isinstance(loop.target, ast.Name):
            raise InvalidRewrite("for takes one name")
        outer, results = self.names, []
        try:
            for each in self.items(loop.iter):
                self.names = {**outer, loop.target.id: each}
                if all(map(self._holds, loop.ifs)):
                    results.append(self.value(item))
        finally:
            self.names = outer
        return results

    def _attribute(self, node: ast.expr, name: str) -> Any:
        owner = self.value(node)
        if owner is None:
            raise Decline(f"{ast.unparse(node)} is left out, so it has no {name}")
        if isinstance(owner, Value):
            try:
                return getattr(owner, name) if name in VALUE_ATTRIBUTES else owner.__getattr__(name)
            except AttributeError as error:
                raise Decline(str(error)) from error
        if isinstance(owner, np.ndarray | np.generic) and name in ARRAY_ATTRIBUTES:
            found = getattr(owner, "ndim" if name == "rank" else name)
            return Shape(found) if name == "shape" else found
        if isinstance(owner, Shape) and name == "is_static":
            return owner.is_static
        raise InvalidRewrite(f"{ast.unparse(node)} has no {name}")

    def _item(self, node: ast.expr, index_node: ast.expr) -> Any:
        owner, index, text = self.value(node), self.value(index_node), ast.unparse(node)
        if owner is None:
            raise Decline(f"{text} is left out")
        if not isinstance(owner, list | tuple | np.ndarray | np.generic):
            raise InvalidRewrite(f"{text} is neither a list nor a constant, so it has no elements")
        if isinstance(index, np.ndarray) and index.size == 1:
            index = index.item()
        indices = tuple(index) if isinstance(index, tuple) else (index,)
        if not all(isinstance(each, int | np.integer | slice | None) for each in indices):
            raise Decline(f"{show(index)} is not an index")
        try:
            return np.asarray(owner)[indices] if hasattr(owner, "ndim") else owner[index]  # type: ignore[index]
        except IndexError as error:
            wanted = f"needs {text}[{ast.unparse(index_node)}]"
            raise Decline(f"{wanted}, but {text} is {show(owner)}", wanted) from error

    def _arithmetic(self, node: ast.expr, sign: ast.operator, a: Any, b: Any) -> Any:
        text = ast.unparse(node)
        if isinstance(sign, ast.Add) and all(isinstance(each, list | tuple) for each in (a, b)):
            return self._list((*a, *b))
        if a is None or b is None:
            raise Decline(f"an operand of {text} is left out")
        if not (isinstance(a, _NUMBERS) and isinstance(b, _NUMBERS)):
            raise InvalidRewrite(f"{text} needs numbers or constants; use an op")
        self.budget.pay_for_arrays(a, b)
        if isinstance(sign, ast.Pow) and isinstance(b, int) and b > MAX_INTEGER_BITS:
            raise InvalidRewrite(f"the power in {text} is too large")
        try:
            with np.errstate(over="raise"):
                return ARITHMETIC[type(sign)](a, b)
        except (FloatingPointError, OverflowError) as error:
            raise Decline(f"{text} overflows for {show(a)} and {show(b)}") from error
        except (ArithmeticError, ValueError) as error:
            raise Decline(f"{text} has no value for {show(a)} and {show(b)}") from error
        except TypeError as error:
            if isinstance(a, Dim) or isinstance(b, Dim):
                raise CannotTell(f"cannot tell {text} before the model runs") from error
            raise

    def _compare(self, sign: ast.cmpop, a: Any, b: Any) -> Any:
        if isinstance(sign, ast.In | ast.NotIn):
            items = b.reshape(-1) if isinstance(b, np.ndarray) else b or ()
            self.budget.spend(len(items))
            found = any_of(self._compare(ast.Eq(), a, each) for each in items)
            return found if isinstance(sign, ast.In) else negate(found)
        if isinstance(sign, ast.Is | ast.IsNot):
            return _COMPARISONS[type(sign)](a, b)
        if a is None or b is None:
            return isinstance(sign, ast.Eq) if a is b else isinstance(sign, ast.NotEq)
        if isinstance(a, np.dtype) or isinstance(b, np.dtype):  # Cast's `to` is a type's number
            a, b = (numpy_type(each) if isinstance(each, int) else each for each in (a, b))
        if isinstance(a, list | tuple) and isinstance(b, list | tuple):
            a, b = Shape(a), Shape(b)
        self.budget.pay_for_arrays(a, b)
        return everywhere(_COMPARISONS[type(sign)](a, b))


def _cannot_compare(node: ast.Compare, sides: list[Any]) -> str:
    texts = [ast.unparse(each) for each in (node.left, *node.comparators)]
    for index, side in enumerate(sides):
        if isinstance(side, list | tuple):
            parts: list[ast.expr] = [node.left, *node.comparators]
            parts[index] = ast.Name("n")
            each = ast.unparse(ast.Compare(parts[0], node.ops, parts[1:]))
            name = texts[index]
            return f"{name} is a list, {show(side)}: write all({each} for n in {name})"
    return f"{ast.unparse(node)} cannot compare {' with '.join(map(show, sides))}"
