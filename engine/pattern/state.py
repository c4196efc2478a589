"""A match so far. It is never changed, so going back to try another way is free."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from engine.errors import Remedy
from engine.model import Node
from engine.pattern.checks import Check, Status
from engine.pattern.tree import Part

Words = Callable[[], str]

_PASSED = Status.PASSED
_UNSET = (None, False, Remedy.NONE, None)  # a check's fields from `source` to `opset`
# Every attempt makes several of these tuples, and this takes a third of a constructor's time.
_new: Any = tuple.__new__


class State(NamedTuple):
    names: dict[str, Any]
    ops: dict[Any, Node]  # by the part of the pattern that they matched
    checks: tuple[Check, ...] = ()
    roots: tuple[str, ...] = ()
    context: tuple[Node, ...] = ()  # looked through, but not consumed
    notes: tuple[Check, ...] = ()

    def bind(self, name: str, thing: Any) -> State:
        return _new(State, ({**self.names, name: thing}, *self[1:])) if name else self

    def with_roots(self, roots: tuple[str, ...]) -> State:
        return _new(State, (*self[:3], self.roots + roots, *self[4:]))

    def with_check(self, check: Check) -> State:
        return _new(State, (self.names, self.ops, (*self.checks, check), *self[3:]))

    def passed(
        self, describe: Words, part: Part, node: Node | None = None, plain: Words | None = None
    ) -> State:
        return self.with_check(_new(Check, (_PASSED, describe, "", part, node, *_UNSET, plain)))

    def matched(self, part: Part, node: Node, describe: Words, plain: Words) -> State:
        check = _new(Check, (_PASSED, describe, "", part, node, *_UNSET, plain))
        return _new(State, (self.names, {**self.ops, part: node}, (*self.checks, check), *self[3:]))


NOTHING_MATCHED = State({}, {})
