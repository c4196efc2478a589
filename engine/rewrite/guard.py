"""`need`, the guard of a rule. It records what it wanted, so that it can explain itself."""

from __future__ import annotations

import ast
import linecache
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from enum import IntEnum
from typing import Any

import numpy as np

from engine.errors import Decline, OpsetTooOld, Remedy
from engine.model import UNKNOWN, Node
from engine.pattern import Check, Source, Status, Value
from engine.rewrite import guard_words

_MOST_COPIED = 4_096  # elements

recorded_checks: ContextVar[list[Check]] = ContextVar("recorded_checks")


class Waived(IntEnum):
    """The guards that pass whatever their condition."""

    NONE = 0
    PREFERENCES = 1  # to take a recorded step again, even if its rule would now rather not
    ALL = 2  # to see what a rule would do if it were careless


_waived = ContextVar("waived", default=Waived.NONE)


@contextmanager
def waiving(guards: Waived) -> Iterator[None]:
    token = _waived.set(guards)
    try:
        yield
    finally:
        _waived.reset(token)


class GuardFailed(Decline):
    """Raised by `need`, after it has recorded its check."""


class _Condition(Source):
    """A guard's line. Its code is the condition alone, however many lines the call has."""

    find: Callable[[], ast.expr | None]

    @property
    def code(self) -> str:
        condition = self.find()
        return guard_words.as_typed(condition) if condition else super().code


class _Call(_Condition):
    """The line of a guard that failed. A call of several lines is shortened to its condition."""

    @property
    def code(self) -> str:
        condition = self.find()
        is_long = condition and condition.end_lineno != self.line
        return f"need({super().code}, ...)" if is_long else Source(*self).code


def need(
    condition: Any,
    why: str = "",
    *,
    says: str = "",
    routine: bool = False,
    preference: bool = False,
    remedy: Remedy = Remedy.NONE,
) -> None:
    """Go on only if `condition` is true. Unknown counts as not true.

    `why` tells what is wrong if it is not. `says` is the sentence for when it is, with the rule's
    variables in braces: "{x} holds floats, {x.dtype}". A `routine` guard is listed folded.
    A `preference` holds back a rewrite that is sound, but not worth making.
    `remedy` is what the user could do to make the condition true.
    """
    if _waived.get() >= (Waived.PREFERENCES if preference else Waived.ALL):
        return
    frame = sys._getframe(1)
    code, offset, scope = frame.f_code, frame.f_lasti, _as_they_are(frame.f_locals)
    module, loaded = frame.f_globals, linecache.cache.get(code.co_filename, ())
    status = status_of(condition)
    passed = status is Status.PASSED

    def find() -> ast.expr | None:
        # A rule file may have been saved and loaded again since this guard ran.
        lines = loaded[2] if len(loaded) > 2 else linecache.getlines(code.co_filename)
        return guard_words.condition_at(code, offset, "".join(lines))

    def describe() -> str:
        if says and passed:
            return guard_words.filled(says, module | scope)
        if expression := find():
            return guard_words.automatic(status, expression, why, module | scope)
        return why or "a guard"

    source = (_Condition if passed else _Call)(code.co_filename, frame.f_lineno)
    source.find = find
    if passed:
        record(Check(status, describe, why, None, _subject(says, scope), source, routine))
    else:
        record(Check(status, describe, why or source.code, source=source, remedy=remedy))


def need_opset(value: Value, opset: int, op_type: str) -> None:
    """Go on only if the model of `value` has `opset`, in which `op_type` came."""
    if value.opset < opset:
        raise OpsetTooOld(op_type, opset, value.opset)


def _subject(says: str, variables: Mapping[str, Any]) -> Node | None:
    """The node of the first value that the sentence names."""
    for _, expression in guard_words.pieces(says):
        value = variables.get(expression.partition(".")[0])
        if isinstance(value, Value) and value.node:
            return value.node
    return None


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
    if check.status is Status.UNKNOWN:
        check = check._replace(remedy=Remedy.FIX_DIMS)
    recorded_checks.get([]).append(check)
    if check.status is not Status.PASSED:
        raise GuardFailed(check.cause)
