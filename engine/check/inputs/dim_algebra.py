"""Solve equations between the dims of a model's inputs, by substitution."""

from __future__ import annotations

import ast
import math
import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, cast

from engine.model import Dim, Size, Symbol, dims

Formulas = Mapping[str, Size]  # by the name of a dim

_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}


def name_of(symbol: Symbol) -> str:
    return symbol.removeprefix("?")


def free_symbols(size: Size) -> set[Symbol]:
    """The dims of the model's inputs that `size` is made of."""
    symbols = size.symbols if isinstance(size, Dim) else set()
    inner = (found for each in symbols for part in each.args for found in free_symbols(part))
    return {each for each in symbols if each.kind == "input"}.union(inner)


def is_formula(size: Size) -> bool:
    """Whether the dims of the model's inputs decide `size`."""
    symbols = size.symbols if isinstance(size, Dim) else ()
    return all(
        s.kind == "input" or (function_behind(s) and all(map(is_formula, s.args))) for s in symbols
    )


def substituted(size: Size, formulas: Formulas) -> Size:
    if isinstance(size, int):
        return size
    return sum(
        factor * dims.product(_substituted_symbol(each, formulas) for each in symbols)
        for symbols, factor in size.terms.items()
    )


def _substituted_symbol(symbol: Symbol, formulas: Formulas) -> Size:
    if symbol.kind == "input" and name_of(symbol) in formulas:
        return formulas[name_of(symbol)]
    if function := function_behind(symbol):
        return reduce(function, (substituted(each, formulas) for each in symbol.args))
    return Dim({(symbol,): 1})


def evaluated(size: Size, sizes: Mapping[Any, int]) -> int | None:
    """None if it needs a symbol that `sizes` has neither as it is spelled nor by its dim's name."""
    if isinstance(size, int):
        return size
    total = 0
    for symbols, term in size.terms.items():
        for each in symbols:
            if (value := _evaluated_symbol(each, sizes)) is None:
                return None
            term *= value
        total += term
    return total


def element_count(shape: Sequence[Size], sizes: Mapping[Any, int]) -> int:
    """0 if a dim cannot be evaluated."""
    return math.prod(evaluated(size, sizes) or 0 for size in shape)


def _evaluated_symbol(symbol: Symbol, sizes: Mapping[str, int]) -> int | None:
    if symbol in sizes:
        return sizes[symbol]
    if function := function_behind(symbol):
        values: list[Any] = [evaluated(each, sizes) for each in symbol.args]
        return None if None in values else reduce(function, values)
    return sizes.get(name_of(symbol)) if symbol.kind == "input" else None


def function_behind(symbol: Symbol) -> Callable[[Any, Any], Any] | None:
    """One that may be negative has the kind "value", and only its text tells what it is."""
    if not symbol.args:
        return None
    if symbol.kind == "floor" or symbol.startswith("("):
        return operator.floordiv
    if symbol.kind == "min" or symbol.startswith("min("):
        return dims.minimum
    if symbol.kind in ("max", "either") or symbol.startswith("max("):
        return dims.maximum  # "either" is the one that is not broadcast
    return None


def solved(left: Size, right: Size, order: Sequence[str]) -> tuple[str, Size] | None:
    """A dim, and the formula for it that makes the sizes equal.

    A sum is preferred to a difference, which may be negative; then the dim that is last in `order`.
    """
    gap = _without_common_factor(left - right)
    if isinstance(gap, int) or not is_formula(gap):
        return None
    solutions = []
    for (symbol, *others), factor in ((s, f) for s, f in gap.terms.items() if s):
        rest = gap - Dim({(symbol,): factor})
        if others or symbol.kind != "input" or symbol in free_symbols(rest):
            continue
        if (formula := dims.divide(-rest, factor)) is not None:
            solutions.append((name_of(symbol), formula))
    return max(
        solutions,
        key=lambda each: (dims.lower_bound(each[1]) >= 0, order.index(each[0])),
        default=None,
    )


def _without_common_factor(size: Size) -> Size:
    """`batch*a - batch*b` is 0 where `a - b` is."""
    if isinstance(size, int) or len(size.terms) < 2:
        return size
    common = reduce(operator.and_, map(Counter, size.terms))
    return dims.divide(size, Dim({tuple(common.elements()): 1})) or size if common else size


def with_formula(formulas: Formulas, name: str, formula: Size) -> dict[str, Size]:
    return {each: substituted(size, {name: formula}) for each, size in formulas.items()}


def formula_in_name(name: str, known: Formulas) -> Size | None:
    """Exporters name a dim by its formula, such as `past + 1`."""

    def value(part: ast.expr) -> Size:
        match part:
            case ast.Name(word):
                return known[word]
            case ast.Constant(int(number)):
                return number
            case ast.BinOp(left, ast.FloorDiv(), right):
                if isinstance(divisor := value(right), int) and divisor > 0:
                    return value(left) // divisor
            case ast.BinOp(left, sign, right):
                return cast(Size, _OPERATORS[type(sign)](value(left), value(right)))
        raise KeyError(part)

    try:
        formula = ast.parse(name, mode="eval").body
        return value(formula) if isinstance(formula, ast.BinOp) else None
    except (SyntaxError, ValueError, KeyError, RecursionError):
        return None
