"""Is B valid, and do the steps really lead to it?"""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from engine.diff.pairing.pairs import Pairing, are_floats
from engine.diff.steps.changes import Change
from engine.model import Graph, Node, Scope, opsets, stated_attributes, with_bodies


def change_problem(pairing: Pairing, change: Change) -> str | None:
    b = pairing.b
    nodes = with_bodies(b, change.new.ops)
    for name in (*change.new.inputs, *(theirs for _, theirs in change.roots)):
        if name not in pairing.source and not (b.producer(name) or pairing.constant(name)):
            return f'nothing produces "{name}"'
    return next(filter(None, (node_problem(b, node) for node in nodes)), None)


def node_problem(graph: Graph, node: Node) -> str | None:
    """What keeps a runtime from loading the node, although its op may run."""
    schema = None if node.tensor else opsets.schema_of(node, graph.opsets)
    if schema and (problem := opsets.node_problem(node, schema)):
        return problem
    for name in node.outputs if schema else ():
        stated, real = graph.declared.get(name), graph.fact(name).dtype
        if stated and stated.dtype is not None and real is not None and stated.dtype != real:
            return f'the file says that "{name}" is {stated.dtype}, but {node.kind} gives {real}'
    return None


def same_computation(
    one: Graph,
    other: Graph,
    inputs: Sequence[tuple[str, str]],
    outputs: Sequence[tuple[str, str]],
    casts: bool = True,
) -> bool:
    """Whether the same ops and weights give the outputs. Names and Identity nodes do not count."""
    table: dict[Hashable, int] = {}
    left = Numbering(one, table, {a: a for a, _ in inputs}, casts)
    right = Numbering(other, table, {b: a for a, b in inputs}, casts)
    return all(left.numbers.get(a) == right.numbers.get(b) for a, b in outputs)


class Numbering:
    """Values that are computed alike get one number, in whichever graph they are."""

    def __init__(
        self, graph: Graph, table: dict[Hashable, int], inputs: dict[str, str], casts: bool
    ) -> None:
        self.graph, self.table, self.casts = graph, table, casts
        self.numbers = {name: self._number(each) for name, each in graph.main.defaults.items()}
        self.numbers |= {name: self._number(shared) for name, shared in inputs.items()}
        self._scope(graph.main)

    def _number(self, key: Hashable) -> int:
        return self.table.setdefault(key, len(self.table))

    def _scope(self, scope: Scope) -> tuple[int | None, ...]:
        graph, numbers = self.graph, self.numbers
        for index, name in enumerate(scope.inputs if scope.parent else ()):
            numbers[name] = self._number((len(scope.lineage()), index))
        for node in graph.members(scope):
            operands = [numbers.get(name) for name in node.inputs]
            while operands and operands[-1] is None:
                operands.pop()
            if node.tensor:
                numbers[node.outputs[0]] = self._number(node.tensor)
            elif self._passes_on(node) and operands[:1] and operands[0] is not None:
                numbers[node.outputs[0]] = operands[0]
            else:
                bodies = frozenset((key, self._scope(body)) for key, body in node.bodies.items())
                op = (node.kind, stated_attributes(node, graph.opsets), bodies, *operands)
                numbers |= {n: self._number((op, i)) for i, n in enumerate(node.outputs) if n}
        return tuple(map(numbers.get, scope.outputs))

    def _passes_on(self, node: Node) -> bool:
        if node.kind == "Cast" and not self.casts and node.outputs:
            return are_floats(self.graph.fact(node.outputs[0]).dtype)
        return node.kind == "Identity"
