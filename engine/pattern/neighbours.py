"""Look around a match: down to the readers that might continue it, and up to what it depends on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import islice

from engine import limits
from engine.model.graph import Node, Scope
from engine.pattern import tree
from engine.pattern.tree import Part
from engine.pattern.value import Site, Value


def candidates(site: Site, part: Part, known: Mapping[str, Value], scope: Scope) -> list[Node]:
    """The nodes at which `part` might end, in running order, given the values of some names."""
    graph = site.graph
    reached: dict[Part, list[str]] = {}

    def values(each: Part) -> list[str]:
        if (name := getattr(each, "name", "")) in known:
            return [known[name].name]
        if each not in reached:
            below = list(dict.fromkeys(n for child in each.children for n in values(child)))
            if isinstance(each, tree.Op):
                below = [n for node in _readers(site, each, below) for n in node.outputs if n]
            reached[each] = below
        return reached[each]

    nodes = {node for name in values(part) if (node := graph.producer(name))}
    return sorted((node for node in nodes if node.scope is scope), key=lambda node: node.position)


def _readers(site: Site, op: tree.Op, values: Sequence[str]) -> list[Node]:
    op_types = sorted(kind.rpartition(".")[2] for kind in op.kinds)
    site.depends_on.update((op_type, name) for name in values for op_type in op_types)
    lists = (site.graph.siblings(name, op_type) for name in values for op_type in op_types)
    return [node for each in lists for node in islice(each, limits.MAX_SIBLINGS)]


class Dependents:
    """Tells which source a later node is computed from. Sources are added in running order."""

    def __init__(self, site: Site, first: Node) -> None:
        self.site, self.first = site, first
        self.source_of: dict[Node, Node | None] = {first: first}

    def add(self, source: Node) -> None:
        self.source_of[source] = source

    def source(self, node: Node) -> Node | None:
        waiting = [node]
        while waiting:
            operands = self._operands(waiting[-1])
            if unseen := [each for each in operands if each not in self.source_of]:
                waiting += unseen
            else:
                sources = (self.source_of[each] for each in operands)
                self.source_of[waiting.pop()] = next(filter(None, sources), None)
        return self.source_of[node]

    def _operands(self, node: Node) -> list[Node]:
        """The nodes that `node` reads. What stands before the first source cannot depend on one."""
        graph, first = self.site.graph, self.first
        names = graph.reads(node)
        self.site.depends_on.update(names)
        return [
            each
            for each in map(graph.producer, names)
            if each
            and not each.tensor
            and each.scope is first.scope
            and each.position >= first.position
        ]
