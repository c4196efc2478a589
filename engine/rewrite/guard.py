"""`need`, which explains itself from its own source line."""

from __future__ import annotations

import ast
import linecache
import sys
from collections.abc import Callable, Iterator, Mapping, Sized
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np

from engine.errors import Decline
from engine.model import UNKNOWN
from engine.pattern import Check, Source, Status, show

_MOST_COPIED = 4_096

recorded_checks: ContextVar[list[Check]] = ContextVar("recorded_checks")


class GuardFailed(Decline):
    """Raised by `need`, after it has recorded its check."""


def need(condition: Any, why: str = "") -> None:
    """Go on only if `condition` is true. Unknown counts as not true."""
    frame = sys._getframe(1)
    code, offset, scope = frame.f_code, frame.f_lasti, _as_they_are(frame.f_locals)
    module, loaded = frame.f_globals, linecache.cache.get(code.co_filename, ())
    status = status_of(condition)

    def describe() -> str:
        # A rule file may have been saved and loaded again since this guard ran.
        lines = loaded[2] if len(loaded) > 2 else linecache.getlines(code.co_filename)
        expression = _condition_at(code, offset, "".join(lines))
        if expression is None:
            return why or "a guard"
        names = {**module, **scope}

        def value_of(part: ast.expr) -> Any:
            # The rule file is Python that the user has already run; nothing typed gets here.
            return eval(ast.unparse(part), names)

        if status is not Status.PASSED:
            expression = clause_at_fault(expression, value_of)
        values = operand_values(expression, value_of)
        if status is Status.FAILED and why and not values:
            return why
        return sentence(status, _as_typed(expression), values, why)

    source = Source(code.co_filename, frame.f_lineno)
    record(Check(status, describe, why or source.code, source=source))


def _as_they_are(variables: Mapping[str, Any]) -> dict[str, Any]:
    """The rule may go on to change a list or an array that its guard has looked at."""
    return {
        name: value.copy() if _may_change(value) else value for name, value in variables.items()
    }


def _may_change(value: Any) -> bool:
    if type(value) is np.ndarray:  # of a large one, only the shape is ever shown
        return value.flags.writeable and value.size <= _MOST_COPIED
    return type(value) in (list, dict, set)


def status_of(condition: Any) -> Status:
    if condition is UNKNOWN:
        return Status.UNKNOWN
    return Status.PASSED if condition else Status.FAILED


def record(check: Check) -> None:
    """Add a guard's check to the current attempt, and stop the rule unless it passed."""
    recorded_checks.get([]).append(check)
    if check.status is not Status.PASSED:
        raise GuardFailed(check.cause)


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


def _as_typed(node: ast.expr) -> str:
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
    for part in _operands(condition):
        try:
            value = value_of(part)
        except Exception:  # the condition itself skipped this part, as in `b is None or b.any()`
            continue
        text = ast.unparse(part)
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


@lru_cache(maxsize=1024)
def _condition_at(code: CodeType, offset: int, text: str) -> ast.expr | None:
    """The first argument of the call that `code` makes at this bytecode offset."""
    _, last_line, _, last_column = list(code.co_positions())[offset // 2]
    try:
        module = ast.parse(text)
    except SyntaxError:  # the file was edited since it was loaded
        return None
    for node in ast.walk(module):
        if isinstance(node, ast.Call) and (node.end_lineno, node.end_col_offset) == (
            last_line,
            last_column,
        ):
            return node.args[0] if node.args else None
    return None
