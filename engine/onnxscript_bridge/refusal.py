"""Where an onnxscript rule said no, and the values that it was looking at."""

from __future__ import annotations

import ast
import linecache
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import onnx_ir as ir
from onnxscript.rewriter import _basics, _matcher, _pattern_ir, _rewrite_rule

from engine.pattern import Check, Source, Status
from engine.rewrite import clause_at_fault, operand_values, sentence

_MACHINERY = {module.__file__ for module in (_basics, _matcher, _pattern_ir, _rewrite_rule)}
_WAYS_TO_FAIL = {_basics.MatchResult.fail.__code__, _basics.MatchFailureError.__init__.__code__}
_CALLERS_OF_RULES = ("wrapped", "get_replacement")
_OTHER_ORDER = "OpType mismatch|does not match uncomputed|is not a constant"
_SAYS_NOTHING = ("", "Condition function check failed")


class Refusal:
    """Serves as onnxscript's tracer too."""

    def __init__(self) -> None:
        self.match: Any = None
        self.status = _basics.MatchStatus.NO_MATCH
        self._failed: tuple[Source, dict[str, Any]] | None = None  # at a call of `fail`
        self._returned: tuple[Source, dict[str, Any]] | None = None  # from the rule's function

    def log(self, rule: Any, container: Any, node: Any, match: Any, status: Any) -> None:
        self.match, self.status = match, status

    @contextmanager
    def watching(self) -> Iterator[None]:
        """A MatchResult has a reason but no place, and False has neither."""
        earlier = sys.getprofile()
        if earlier is not None:  # a profiler has the hook; do without the place
            yield
            return
        sys.setprofile(self._see)
        try:
            yield
        finally:
            sys.setprofile(None)

    def _see(self, frame: FrameType, event: str, result: Any) -> None:
        caller = frame.f_back
        if caller is None or event not in ("call", "return"):
            return
        if caller.f_code.co_filename not in _MACHINERY:
            if event == "call" and frame.f_code in _WAYS_TO_FAIL:
                self._failed = _place(caller)
        elif event == "return" and caller.f_code.co_name in _CALLERS_OF_RULES:
            is_rule = frame.f_code.co_filename not in _MACHINERY
            self._returned = _place(frame) if is_rule else self._returned

    def check(self) -> Check:
        reason = self.match.reason.rstrip(".") if self.match is not None else ""
        if self.status is _basics.MatchStatus.NO_MATCH:
            return self._mismatch(reason)
        place = self._failed or self._returned
        reason = "" if reason in _SAYS_NOTHING else reason
        fallback = reason or "the rule's check declines"
        if place is None:
            return Check(Status.FAILED, fallback.__str__, fallback)
        source, names = place

        def describe() -> str:
            if (condition := _wanted_at(source)) is None:
                return fallback
            value_of = _evaluator(names)
            condition = clause_at_fault(condition, value_of)
            values = operand_values(condition, value_of)
            return sentence(Status.FAILED, ast.unparse(condition), values, reason)

        # Reasons often hold this place's names, so near misses are grouped by the line.
        cause = reason if reason and reason in source.code else f"line {source.line}: {source.code}"
        return Check(Status.FAILED, describe, cause, source=source)

    def _mismatch(self, reason: str) -> Check:
        if "other uses" in reason:
            nodes = self.match.nodes
            for value in (value for node in nodes[1:] for value in node.outputs):
                readers = [f"also read by {n.name}" for n in value.consumers() if n not in nodes]
                for reader in [*readers, *["also an output"] * value.is_graph_output()]:
                    text = f"{value.name} cannot be removed: it is {reader}"
                    return Check(Status.FAILED, text.__str__, "a matched value is read elsewhere")
        if re.search(_OTHER_ORDER, reason):  # our matcher, which tries both, has agreed
            text = "the operands are in the other order, and the rule has no commuted form"
            return Check(Status.FAILED, text.__str__, text)
        text = f"onnxscript's matcher refuses: {reason or 'no reason is given'}"
        cause = (
            "a value is not the constant in the pattern" if reason.startswith("Value ") else text
        )
        return Check(Status.FAILED, text.__str__, cause.partition(", got")[0])


def _place(frame: FrameType) -> tuple[Source, dict[str, Any]]:
    return Source(frame.f_code.co_filename, frame.f_lineno), {**frame.f_globals, **frame.f_locals}


def _evaluator(names: dict[str, Any]) -> Callable[[ast.expr], Any]:
    def value_of(part: ast.expr) -> Any:
        # The rule file is Python that the user has already run; nothing typed gets here.
        found = eval(ast.unparse(part), names)
        if isinstance(found, ir.Value | ir.Node):
            return found.name
        if isinstance(found, ir.Tensor):
            return found.numpy()
        return found.value if isinstance(found, ir.Attr) else found

    return value_of


def _wanted_at(source: Source) -> ast.expr | None:
    """What would have had to hold to get past this line: its `if` turned round, or its result."""
    try:
        module = ast.parse("".join(linecache.getlines(source.file)))
    except SyntaxError:
        return None

    def holds_line(node: ast.stmt) -> bool:
        return node.lineno <= source.line <= (node.end_lineno or 0)

    wanted = None
    for node in ast.walk(module):  # outer statements come first
        if isinstance(node, ast.If) and any(map(holds_line, node.body)):
            wanted = _negated(node.test)
        elif isinstance(node, ast.Return) and holds_line(node) and _is_a_test(node.value):
            wanted = node.value
    return wanted


def _is_a_test(node: ast.expr | None) -> bool:
    if isinstance(node, ast.Call):
        return not ast.unparse(node.func).endswith("fail")
    return isinstance(node, ast.Compare | ast.BoolOp | ast.UnaryOp)


_OPPOSITES: dict[type, type] = {ast.Eq: ast.NotEq, ast.Is: ast.IsNot, ast.In: ast.NotIn}
_OPPOSITES |= {ast.Lt: ast.GtE, ast.Gt: ast.LtE, ast.And: ast.Or}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}


def _negated(test: ast.expr) -> ast.expr:
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            return operand
        case ast.Compare(left, [sign], rights):
            return ast.Compare(left, [_OPPOSITES[type(sign)]()], rights)
        case ast.BoolOp(sign, parts):
            return ast.BoolOp(_OPPOSITES[type(sign)](), [_negated(each) for each in parts])
    return ast.UnaryOp(ast.Not(), test)
