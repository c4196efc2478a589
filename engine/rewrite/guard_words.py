"""The words of a guard: from its `says` sentence or, without one, from its own source code."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping, Sized
from contextlib import suppress
from functools import lru_cache
from string import Formatter
from types import CodeType
from typing import Any

import numpy as np

from engine.errors import brief
from engine.pattern import Status, show

_KEPT = 4_096  # parsed pieces of rules' code


def evaluate(expression: str, names: dict[str, Any]) -> Any:
    # The rule file is Python that the user has already run; nothing typed gets here.
    return eval(_compiled(expression), names)


@lru_cache(_KEPT)
def _compiled(expression: str) -> CodeType:
    return compile(expression, "<guard>", "eval")


@lru_cache(_KEPT)
def pieces(says: str) -> list[tuple[str, str]]:
    """The sentence as pairs of words and the expression in braces that follows them."""
    return [(words, expression or "") for words, expression, _, _ in Formatter().parse(says)]


def filled(says: str, names: dict[str, Any]) -> str:
    def shown(expression: str) -> str:
        try:
            value = evaluate(expression, names)
        except Exception as error:  # a slip in a sentence must not stop the step
            return f"<{expression}: {brief(error)}>"
        return value if isinstance(value, str) else show(value)

    return "".join(words + (expression and shown(expression)) for words, expression in pieces(says))


def automatic(status: Status, condition: ast.expr, why: str, names: dict[str, Any]) -> str:
    def value_of(part: ast.expr) -> Any:
        return evaluate(as_typed(part), names)

    if status is not Status.PASSED:
        condition = clause_at_fault(condition, value_of)
    values = operand_values(condition, value_of)
    if status is Status.FAILED and why and not values:
        return why
    return sentence(status, as_typed(condition), values, why)


def sentence(status: Status, condition: str, values: Mapping[str, str], why: str = "") -> str:
    condition = condition.replace("'", '"')
    found = " and ".join(f"{text} is {value}" for text, value in values.items())
    if status is Status.PASSED:
        return condition + (found and f": {found}") + (why and f" (if not: {why})")
    if status is Status.UNKNOWN:
        return f"cannot tell whether {condition}" + (found and f": {found}") + (why and f" ({why})")
    return (why and f"{why}: ") + f"needs {condition}" + (found and f", but {found}")


def clause_at_fault(condition: ast.expr, value_of: Callable[[ast.expr], Any]) -> ast.expr:
    """Of `a and b and c`, the first that does not hold."""
    if isinstance(condition, ast.BoolOp) and isinstance(condition.op, ast.And):
        with suppress(Exception):  # a clause may not bear being run again
            return next(clause for clause in condition.values if not value_of(clause))
    return condition


@lru_cache(_KEPT)
def as_typed(node: ast.expr) -> str:
    """`ast.unparse` doubles the brackets of `all(x for x in xs)`."""
    text = ast.unparse(node)
    for each in ast.walk(node):
        match each:
            case ast.Call(_, [ast.GeneratorExp() as loop], []):
                text = text.replace(f"({ast.unparse(loop)})", ast.unparse(loop))
    return text


def operand_values(condition: ast.expr, value_of: Any) -> dict[str, str]:
    """The parts of a condition that are worth showing, with their values."""
    values = {}
    for part in _shown_operands(condition):
        try:
            value = value_of(part)
        except Exception:  # the condition itself skipped this part, as in `b is None or b.any()`
            continue
        text = as_typed(part)
        if not (
            callable(value) or show(value) == text or _goes_without_saying(part, value, condition)
        ):
            values[text] = show(value)
    return values


def _goes_without_saying(part: ast.expr, value: Any, condition: ast.expr) -> bool:
    """Whether the verdict on `condition` tells the value of `part`, as with `need(found)`."""
    match condition:
        case ast.UnaryOp(ast.Not(), inner):
            return _goes_without_saying(part, value, inner)
        case ast.Compare(_, [ast.Is() | ast.IsNot()]):
            return value is None
        case ast.Call(ast.Attribute(owner, "all" | "any"), []) if owner is part:
            return np.ndim(value) == 0
    is_empty = isinstance(value, Sized) and not isinstance(value, np.ndarray) and len(value) == 0
    return part is condition and (isinstance(value, bool | np.bool_ | None) or is_empty)


@lru_cache(_KEPT)
def _shown_operands(condition: ast.expr) -> list[ast.expr]:
    return list(_operands(condition))


def _operands(node: ast.expr) -> Iterator[ast.expr]:
    match node:
        case ast.BoolOp(_, parts):
            for part in parts:
                yield from _operands(part)
        case ast.UnaryOp(ast.Not(), part):
            yield from _operands(part)
        case ast.Compare(left, [ast.In() | ast.NotIn()], [ast.Tuple(choices)]):
            yield from (part for part in (left, *choices) if _has_names(part))
        case ast.Compare(left, _, rights):
            yield from (part for part in (left, *rights) if _has_names(part))
        case ast.Call(ast.Attribute(owner, "all" | "any"), []):
            yield from _operands(owner)
        case ast.Call(_, arguments):
            for part in arguments:
                if isinstance(part, ast.GeneratorExp):
                    yield part.generators[0].iter
                elif isinstance(part, ast.BoolOp):  # as in `keeps_shape(zero or one, x)`
                    yield part
                else:
                    yield from _operands(part)
        case _ if _has_names(node):
            yield node


def _has_names(node: ast.expr) -> bool:
    return any(isinstance(each, ast.Name) for each in ast.walk(node))


@lru_cache(_KEPT)
def condition_at(code: CodeType, offset: int, text: str) -> ast.expr | None:
    """The first argument of the call that `code` makes at this bytecode offset."""
    _, last_line, _, last_column = list(code.co_positions())[offset // 2]
    return _first_arguments(text).get((last_line, last_column))


@lru_cache(64)
def _first_arguments(text: str) -> dict[tuple[int | None, int | None], ast.expr]:
    """Of each call in a file, by where the call ends."""
    try:
        nodes = ast.walk(ast.parse(text))
    except SyntaxError:  # the file was edited since it was loaded
        return {}
    calls = (each for each in nodes if isinstance(each, ast.Call) and each.args)
    return {(call.end_lineno, call.end_col_offset): call.args[0] for call in calls}
