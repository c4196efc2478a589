"""From the pieces of an equation's text to a rule. The text is never executed."""

from __future__ import annotations

import ast
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from engine.equation.body import Body
from engine.equation.functions import DTYPES
from engine.equation.spellings import slip_in
from engine.equation.text import EquationError, Piece, Pieces, split_equations
from engine.equation.validate import Validator
from engine.model import Graph, Node, onnx_type
from engine.pattern import Budget, Line, error_at, parse_pattern, parse_syntax, tree
from engine.rewrite import Attempt, Rule

TYPED = "<equations>"
_RESULT = "the result"
_budget: ContextVar[Budget] = ContextVar("budget")


class Equation(Rule):
    """`equation` is its own text, which parses to the same rule again."""

    slip: EquationError | None = None  # a spelling that is valid, and hardly means what was meant

    def __init__(self, pieces: Pieces, default_name: str, file: str) -> None:
        with pieces.pattern.placing_errors():
            pattern = parse_pattern(pieces.pattern.text)
        _name_types(pattern)
        self.replacement = _expression(pieces.replacement, Validator(pattern, may_build=True))
        _check_result_count(pattern, self.replacement, pieces.replacement)
        self.condition = None
        if pieces.condition:
            self.condition = _expression(pieces.condition, Validator(pattern, may_build=False))
        if self._fill and isinstance(root := pattern.roots[0], tree.Op | tree.Either):
            pattern = replace(pattern, roots=(tree.Named(root, _RESULT, text=root.text),))
        self.equation = pieces.all.as_typed
        self._condition_line = _line(pieces.condition or pieces.all, file)
        name = pieces.name.text if pieces.name else default_name
        reason = pieces.comment or " ".join(
            self.equation[pieces.pattern.start - pieces.all.start :].split()
        )
        super().__init__(name, reason, pattern, self._run, pattern.names, _line(pieces.all, file))

    @property
    def source_text(self) -> str:
        return self.equation

    def _definition(self) -> object:
        return [self.replacement, self.condition]

    def attempt(self, graph: Graph, node: Node) -> Attempt:
        _budget.set(Budget())  # one for all the ways in which the pattern fits here
        return super().attempt(graph, node)

    @property
    def _fill(self) -> ast.expr | None:
        match self.replacement:
            case ast.Call(ast.Name("full"), [number]):
                return number
        return None

    def _run(self, /, **matched: Any) -> Any:
        body = Body(matched, _budget.get(None))
        if self.condition:
            body.need(self.condition, self._condition_line)
        if self._fill and isinstance(root := self.pattern.roots[0], tree.Named):
            return body.filled(self._fill, matched[root.name])
        return body.value(self.replacement)


def parse_equations(text: str, file: str = TYPED, stem: str = "equation") -> list[Rule]:
    """Raises EquationError. Equations with no name are called `stem`_1, `stem`_2 and so on."""
    rules: dict[str, Rule] = {}
    for number, pieces in enumerate(split_equations(text), 1):
        slip = slip_in(pieces)
        try:
            equation = Equation(pieces, f"{stem}_{number}", file)
        except EquationError as error:
            raise slip or error from None
        equation.slip = slip
        if rules.setdefault(equation.name, equation) is not equation:
            raise pieces.all.error(f"there is an equation {equation.name} already")
    return list(rules.values())


def _line(piece: Piece, file: str) -> Line:
    return Line.of(file, piece.line, piece.whole.split("\n")[piece.line - 1].strip())


def _expression(piece: Piece, validator: Validator) -> ast.expr:
    with piece.placing_errors():
        statements = parse_syntax(piece.text).body
        if len(statements) > 1:
            raise error_at(statements[1], "start the next equation on a new line")
        if not statements:
            raise error_at(ast.Pass(lineno=1, col_offset=0), "expected an expression")
        if not isinstance(first := statements[0], ast.Expr):
            hint = "; to compare, write ==" if isinstance(first, ast.Assign) else ""
            raise error_at(first, f"expected an expression{hint * (not validator.may_build)}")
        validator.check(first.value)
        return first.value


def _name_types(pattern: tree.Pattern) -> None:
    """`to=float16` demands that type; it does not bind the name float16."""
    for part in pattern.parts():
        if isinstance(part, tree.Op) and (keyword := part.keywords.get("to")):
            word = keyword.name or keyword.literal
            if isinstance(word, str) and word in DTYPES:
                demand = tree.Keyword(literal=onnx_type(DTYPES[word]))
                part.keywords = {**part.keywords, "to": demand}


def _check_result_count(pattern: tree.Pattern, replacement: ast.expr, piece: Piece) -> None:
    roots = pattern.roots
    if any(isinstance(root, tree.Outputs | tree.Many) for root in roots):
        return
    if isinstance(replacement, ast.Tuple):
        if any(isinstance(each, ast.Starred) for each in replacement.elts):
            return
        given = len(replacement.elts)
    elif isinstance(replacement, ast.Name):
        given = 1
    else:
        return
    if given != len(roots):
        names = ", ".join(map(str, roots))
        raise piece.error(f"give one replacement for each result of the pattern: {names}")
