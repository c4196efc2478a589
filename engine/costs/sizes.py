"""The numbers that stand for dynamic dims when costs are estimated."""

from __future__ import annotations

from collections.abc import Sequence

from engine.check import Case, Guesser, within_pins
from engine.model import Fact, Graph, Node, Size, Symbol
from engine.runtime import Fragment
from engine.stepping import Stepper


class SizeUnknown(Exception):
    """A rank is not known, or a dim has no number."""


def typical_inputs(stepper: Stepper) -> Case:
    """The first input set that steps are checked on."""
    if stepper.checker:
        return stepper.checker.baseline.input_sets[0]
    settings = within_pins(stepper.original, stepper.inputs, stepper.graph.pinned)
    return next(Guesser(stepper.original, settings).guesses(0))


class Sizes:
    """A number for each symbol: those of the inputs first, then any that `learn` is told of."""

    def __init__(self, stepper: Stepper) -> None:
        graph = stepper.original
        self.numbers: dict[str, int] = {}
        for name in graph.main.inputs:
            if self.lacks_a_dim(fact := graph.fact(name)):
                self.learn(fact, typical_inputs(stepper).values[name].shape)
        self.of_inputs = dict(self.numbers)

    def shape(self, fact: Fact | None) -> tuple[int, ...]:
        if fact is None or fact.shape is None:
            raise SizeUnknown
        return tuple(max(0, self._number(size)) for size in fact.shape)

    def lacks_a_dim(self, fact: Fact) -> bool:
        try:
            self.shape(fact)
        except SizeUnknown:
            return fact.shape is not None
        return False

    def learn(self, fact: Fact | None, real_shape: Sequence[int]) -> None:
        """A dim that is one symbol, give or take a number, tells that symbol's number."""
        for size, real in zip((fact and fact.shape) or (), real_shape, strict=False):
            if not isinstance(size, int) and len(size.symbols) == 1:
                (symbol,) = size.symbols
                if size.terms.keys() <= {(symbol,), ()}:
                    number = (real - size.terms.get((), 0)) // size.terms[symbol,]
                    self.numbers.setdefault(symbol, number)

    def _number(self, size: Size) -> int:
        if isinstance(size, int):
            return size
        total = 0
        for symbols, term in size.terms.items():
            for symbol in symbols:
                term *= self._symbol_number(symbol)
            total += term
        return total

    def _symbol_number(self, symbol: Symbol) -> int:
        if symbol in self.numbers:
            return self.numbers[symbol]
        operands = [self._number(each) for each in symbol.args]
        match symbol.kind:
            case "floor":
                return operands[0] // operands[1]
            case "min":
                return min(operands)
            case "max" | "either":
                return max(operands)
        raise SizeUnknown


def shape_probe(graph: Graph, values: Sequence[str]) -> Fragment:
    """The whole model, giving the shapes of `values` as its outputs."""
    probes = [
        Node(-1, "", "Shape", (name,), (f"shape of {name}",), graph.main, ()) for name in values
    ]
    return Fragment(graph, [*graph.walk(), *probes], [each.outputs[0] for each in probes])
