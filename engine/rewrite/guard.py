"""`need`, which explains itself from its own source line."""

from __future__ import annotations

import ast
import linecache
import sys
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from functools import lru_cache
from types import CodeType
from typing import Any

from engine.errors import Decline
from engine.pattern.attempt import Check, Source, Status
from engine.pattern.value import show
from engine.shapes.dims import UNKNOWN

recorded_checks: ContextVar[list[Check]] = ContextVar("recorded_checks")


class GuardFailed(Decline):
    """Raised by `need`, after it has recorded its check."""


def need(condition: Any, why: str = "") -> None:
    """Go on only if `condition` is true. Unknown counts as not true."""
    frame = sys._getframe(1)
    code, offset, scope = frame.f_code, frame.f_lasti, {**frame.f_locals}
    module = frame.f_globals
    status = status_of(condition)

    def describe() -> str:
        expression = _condition_at(code, offset)
        if expression is None:
            return why or "a guard"
        names = {**module, **scope}
        # The rule file is Python that the user has already run; nothing typed gets here.
        values = operand_values(expression, lambda part: eval(ast.unparse(part), names))
        return sentence(status, ast.unparse(expression), values, why)

    source = Source(code.co_filename, frame.f_lineno)
    record(Check(status, describe, why or source.code, source=source))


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
        text = f"{condition}: {found}" if found else condition
    elif status is Status.UNKNOWN:
        text = f"cannot tell whether {condition}" + (found and f": {found}")
    else:
        text = f"needs {condition}" + (found and f", but {found}")
    return f"{text} ({why})" if why else text


def operand_values(condition: ast.expr, value_of: Any) -> dict[str, str]:
    """The parts of a condition that are worth showing, with their values."""
    values = {}
    for part in _operands(condition):
        try:
            value = value_of(part)
        except Exception:  # the condition itself skipped this part, as in `b is None or b.any()`
            continue
        text = ast.unparse(part)
        if not callable(value) and show(value) != text:
            values[text] = show(value)
    return values


def _operands(node: ast.expr) -> Iterator[ast.expr]:
    match node:
        case ast.BoolOp(_, parts):
            for part in parts:
                yield from _operands(part)
        case ast.UnaryOp(ast.Not(), part):
            yield from _operands(part)
        case ast.Compare(left, _, rights):
            yield from (part for part in (left, *rights) if _has_names(part))
        case ast.Call(ast.Attribute(owner, "all" | "any"), []):
            yield from _operands(owner)
        case ast.Call(_, arguments):
            for part in arguments:
                if isinstance(part, ast.GeneratorExp):
                    yield part.generators[0].iter
                else:
                    yield from _operands(part)
        case _ if _has_names(node):
            yield node


def _has_names(node: ast.expr) -> bool:
    return any(isinstance(each, ast.Name) for each in ast.walk(node))


@lru_cache(maxsize=1024)
def _condition_at(code: CodeType, offset: int) -> ast.expr | None:
    """The first argument of the call that `code` makes at this bytecode offset."""
    _, last_line, _, last_column = list(code.co_positions())[offset // 2]
    try:
        module = ast.parse("".join(linecache.getlines(code.co_filename)))
    except SyntaxError:  # the file was edited since it was loaded
        return None
    for node in ast.walk(module):
        if isinstance(node, ast.Call) and (node.end_lineno, node.end_col_offset) == (
            last_line,
            last_column,
        ):
            return node.args[0] if node.args else None
    return None
