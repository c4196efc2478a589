"""Text to Python's syntax tree, within limits, and errors that say where the mistake is."""

from __future__ import annotations

import ast
import difflib
import re
import warnings
from typing import Any

from engine import limits
from engine.errors import BadInput

_FROM_OTHER_LANGUAGES = {
    r"\b(where|when|provided)\b": 'start a condition with "if"',
    r"&&": 'write "and" for &&',
    r"\|\|": 'write "or" for ||',
    r"!(?!=)": 'write "not" for !',
}


class PatternError(BadInput):
    """A mistake in a pattern or an equation. `line` and `column` count from 1."""

    def __init__(self, problem: str, line: int = 1, column: int = 1) -> None:
        super().__init__(f"line {line}, column {column}: {problem}")
        self.problem, self.line, self.column = problem, line, column


def error_at(where: Any, problem: str) -> PatternError:
    return PatternError(problem, where.lineno, where.col_offset + 1)


def nearest(name: str, known: Any) -> str:
    """A hint for a mistyped name, to go after a full stop."""
    by_lower = {each.lower(): each for each in known}
    close = [by_lower[each] for each in difflib.get_close_matches(name.lower(), by_lower, n=3)]
    return f" Did you mean {' or '.join(close)}?" if close else ""


def parse_syntax(text: str) -> ast.Module:
    if len(text) > limits.MAX_PATTERN_CHARS:
        raise PatternError(f"the text is longer than {limits.MAX_PATTERN_CHARS:,} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text)
    except SyntaxError as error:
        raise PatternError(
            _in_our_words(text, error), error.lineno or 1, error.offset or 1
        ) from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise PatternError("the text cannot be parsed") from error
    level: list[ast.AST] = [module]
    for _ in range(limits.MAX_PATTERN_DEPTH):
        level = [child for each in level for child in ast.iter_child_nodes(each)]
    if level:
        raise PatternError(f"the text is nested more than {limits.MAX_PATTERN_DEPTH} deep")
    return module


def _in_our_words(text: str, error: SyntaxError) -> str:
    hints = (hint for habit, hint in _FROM_OTHER_LANGUAGES.items() if re.search(habit, text))
    return next(hints, error.msg)
