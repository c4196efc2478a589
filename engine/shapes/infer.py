"""Work out the facts of every value, and keep them up to date as the graph changes.

Facts follow from the graph's inputs alone. Shapes that a file states for other values may be
stale, so they are never used.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterable

from engine.model import Fact, Graph, Node, Scope, Shape, declared_fact, dim_name, fact_of_array
from engine.shapes import bodies
from engine.shapes.layers import sizes_that_a_conv_needs
from engine.shapes.layout import sizes_that_fail_at_zero
from engine.shapes.node_facts import node_facts
from engine.shapes.operands import Operands
from engine.shapes.wide import are_alike, ignores_content

Changes = dict[str, Fact | None]  # None: the value does not exist
_MIND_ZEROS = ("Reshape", "AveragePool", "LpPool", "MaxPool", "Div", "Range", "Slice")


def infer_all(graph: Graph) -> None:
    for info in graph.main.header.input:
        graph.facts[info.name] = declared_fact(info.type, info.name)
    _Inference(graph).scope(graph.main)
    _learn_nonzero(graph)
    graph.index_sizes(graph.facts)


def _learn_nonzero(graph: Graph) -> None:
    """Any dim may be 0, unless a Reshape or a Conv then fails. That may make more shapes known."""
    nodes = [node for node in graph.members(graph.main) if node.kind == "Reshape"]
    convs = [node for node in graph.members(graph.main) if node.kind == "Conv"]
    while True:
        known = graph.nonzero
        for shape in (graph.fact(node.outputs[0]).shape for node in convs):
            graph.nonzero = graph.nonzero.union(sizes_that_a_conv_needs(shape))
        for node in (each for each in nodes if len(each.inputs) == 2):
            operands = Operands(node, graph.opsets, graph.fact, graph.constant, known)
            found = sizes_that_fail_at_zero(operands, graph.fact(node.outputs[0]).shape)
            graph.nonzero = graph.nonzero.union(found)
        if graph.nonzero == known:
            return
        infer_changes(graph, (), (n for n in graph.nodes.values() if n.kind in _MIND_ZEROS))


def infer_pinned(graph: Graph) -> Changes:
    """Give the inputs the sizes in `graph.pinned`, and infer again. Return the old facts."""
    inference = _Inference(graph)
    for name in graph.main.inputs:
        if shape := (fact := graph.fact(name)).shape:
            pinned = (s if isinstance(s, int) else graph.pinned.get(dim_name(s), s) for s in shape)
            inference.put(name, fact._replace(shape=Shape(pinned)))
    inference.scope(graph.main)
    return inference.before


def infer_anew(graph: Graph) -> Changes:
    """For a model with other inputs. Return the old facts."""
    inference, old = _Inference(graph), graph.facts
    graph.facts = {
        info.name: declared_fact(info.type, info.name) for info in graph.main.header.input
    }
    inference.scope(graph.main)
    return {name: old.get(name) for name in (*old, *graph.facts)}


def infer_changes(graph: Graph, gone: Iterable[str], nodes: Iterable[Node]) -> Changes:
    """Update the facts at `nodes`, and onward while they change. Return what they were before."""
    inference = _Inference(graph)
    for name in gone:
        inference.before[name] = graph.facts.pop(name, None)
    waiting = [(node.tensor is None, graph.order(node), node.id) for node in nodes]
    heapq.heapify(waiting)
    queued = {id for *_, id in waiting}
    while waiting:
        *_, id = heapq.heappop(waiting)
        queued.remove(id)
        node = graph.nodes[id]
        for name in inference.node(node):
            old, new = inference.before[name], graph.fact(name)
            affected = [
                reader
                for reader in graph.readers(name).values()
                if not (ignores_content(reader) and are_alike(old, new))
            ]
            if node.scope.parent and name in node.scope.outputs:
                affected.append(graph.nodes[node.scope.owner])
            for reader in affected:
                if reader.id not in queued:
                    queued.add(reader.id)
                    heapq.heappush(waiting, (True, graph.order(reader), reader.id))
    return inference.before


class _Inference:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.before: Changes = {}

    def scope(self, scope: Scope) -> None:
        for node in self.graph.members(scope):
            self.node(node)

    def node(self, node: Node) -> list[str]:
        """Infer the node's outputs, and return those whose facts changed."""
        graph = self.graph
        if node.tensor:
            facts = [fact_of_array(node.tensor.array)]
        elif node.bodies:
            facts = bodies.owner_facts(graph, node, self.body)
        else:
            facts = node_facts(graph, node, graph.fact, graph.constant)
        pairs = zip(node.outputs, facts, strict=True)
        return [name for name, fact in pairs if name and self.put(name, fact)]

    def body(self, body: Scope, inputs: list[Fact]) -> list[Fact]:
        for name, fact in zip(body.inputs, inputs, strict=True):
            self.put(name, fact)
        self.scope(body)
        return [self.graph.fact(name) for name in body.outputs]

    def put(self, name: str, fact: Fact) -> bool:
        old = self.graph.facts.get(name)
        # numpy holds float64 equal to None, so the types are compared by identity as well.
        if old is not None and old == fact and (old.dtype is None) == (fact.dtype is None):
            return False
        self.before.setdefault(name, old)
        self.graph.facts[name] = fact
        return True
