"""The numbers that stand for dynamic dims when costs are estimated."""

from __future__ import annotations

from collections.abc import Mapping

from engine.check.input_guesses import Guesser, InputSet
from engine.shapes.dims import Size, Symbol
from engine.shapes.fact import Fact
from engine.stepper import Stepper

Sizes = Mapping[str, int]


class SizeUnknown(Exception):
    """A shape is not known, or depends on the numbers in a tensor."""


def typical_inputs(stepper: Stepper) -> InputSet:
    """The first input set that steps are checked on."""
    if stepper.checker:
        return stepper.checker.baseline.input_sets[0]
    return next(Guesser(stepper.graph, stepper.inputs).guesses(0))


def input_sizes(stepper: Stepper) -> dict[str, int]:
    """The size of each of the inputs' dynamic dims in `typical_inputs`, by its symbol."""
    graph = stepper.graph
    shapes = {name: graph.fact(name).shape for name in graph.main.inputs}
    dynamic = {name: shape for name, shape in shapes.items() if shape and not shape.is_static}
    values = typical_inputs(stepper).values if dynamic else {}
    return {
        size.spelled(): given
        for name, shape in dynamic.items()
        for size, given in zip(shape, values[name].shape, strict=False)
        if not isinstance(size, int)
    }


def concrete_shape(fact: Fact | None, sizes: Sizes) -> tuple[int, ...]:
    if fact is None or fact.shape is None:
        raise SizeUnknown
    return tuple(max(0, _number(size, sizes)) for size in fact.shape)


def _number(size: Size, sizes: Sizes) -> int:
    if isinstance(size, int):
        return size
    total = 0
    for symbols, term in size.terms.items():
        for symbol in symbols:
            term *= _symbol_number(symbol, sizes)
        total += term
    return total


def _symbol_number(symbol: Symbol, sizes: Sizes) -> int:
    if symbol in sizes:
        return sizes[symbol]
    operands = [_number(each, sizes) for each in symbol.args]
    match symbol.kind:
        case "floor":
            return operands[0] // operands[1]
        case "min":
            return min(operands)
        case "max" | "either":
            return max(operands)
    raise SizeUnknown
