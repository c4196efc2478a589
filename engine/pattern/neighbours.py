"""Look around a match: down to the readers that might continue it, and up to what it needs."""

from __future__ import annotations

import heapq
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from engine import limits
from engine.model import Node
from engine.pattern import tree
from engine.pattern.tree import Part
from engine.pattern.value import Site, Value

_FEW_READERS = 32


class Candidates:
    """The nodes at which `part` might end, given the values of some of its names.

    A value may have thousands of readers, so the graph's own lists of them are never copied.
    """

    def __init__(self, site: Site, part: Part, known: Mapping[str, Value]) -> None:
        self.site, self.graph, self.known = site, site.graph, known
        self._values: dict[Part, list[str]] = {}
        self._runs = [run for op in tree.top_ops(part) for run in self._readers(op) if run]

    def __iter__(self) -> Iterator[Node]:
        return self._merged([iter(run) for run in self._runs])

    def before(self, node: Node) -> Iterator[Node]:
        """Nearest first."""
        runs = [map(r.__getitem__, reversed(range(self._index(r, node)))) for r in self._runs]
        return self._merged(runs, reverse=True)

    def after(self, node: Node) -> Iterator[Node]:
        runs = [map(r.__getitem__, range(self._index(r, node), len(r))) for r in self._runs]
        return (each for each in self._merged(runs) if each is not node)

    def _index(self, run: Sequence[Node], node: Node) -> int:
        return bisect_left(run, self.graph.order(node), key=self.graph.order)

    def _merged(self, runs: Sequence[Iterator[Node]], reverse: bool = False) -> Iterator[Node]:
        last = None
        for node in heapq.merge(*runs, key=self.graph.order, reverse=reverse):
            if node is not last:
                yield node
            last = node

    def _readers(self, op: tree.Op) -> Iterator[Sequence[Node]]:
        """Runs of nodes, each in running order, that are of this op and read what it must read."""
        for name in dict.fromkeys(name for each in op.inputs for name in self._values_at(each)):
            if len(readers := self.graph.readers(name)) <= _FEW_READERS:
                self.site.depends_on.add(("readers", name))
                yield sorted(filter(op.accepts, readers.values()), key=self.graph.order)
                continue
            for op_type in {kind.rpartition(".")[2] for kind in op.kinds}:
                self.site.depends_on.add((op_type, name))
                yield self.graph.siblings(name, op_type)

    def _values_at(self, part: Part) -> list[str]:
        if (name := getattr(part, "name", "")) in self.known:
            return [self.known[name].name]
        if part not in self._values:
            if isinstance(part, tree.Op):
                runs = self._readers(part)
                nodes = (node for run in runs for node in islice(run, limits.MAX_SIBLINGS))
                self._values[part] = [name for node in nodes for name in node.outputs if name]
            else:
                names = (name for child in part.children for name in self._values_at(child))
                self._values[part] = list(dict.fromkeys(names))
        return self._values[part]


class Ancestors:
    """What a node is computed from. The walk goes back only as far as a question needs."""

    def __init__(self, site: Site, node: Node) -> None:
        self.site, self.seen, self.waiting = site, {node}, [node]

    def include(self, other: Node) -> bool:
        earlier = []
        while self.waiting:
            node = self.waiting.pop()
            if node.position <= other.position:
                earlier.append(node)
                continue
            unseen = [each for each in _operands(self.site, node) if each not in self.seen]
            self.seen.update(unseen)
            self.waiting += unseen
        self.waiting = earlier
        return other in self.seen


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
            operands = _operands(self.site, waiting[-1])
            operands = [each for each in operands if each.position >= self.first.position]
            if unseen := [each for each in operands if each not in self.source_of]:
                waiting += unseen
            else:
                sources = (self.source_of[each] for each in operands)
                self.source_of[waiting.pop()] = next(filter(None, sources), None)
        return self.source_of[node]


def _operands(site: Site, node: Node) -> list[Node]:
    """The nodes of its own graph or body that `node` reads, constants aside."""
    graph = site.graph
    names = graph.reads(node)
    site.depends_on.update(names)
    producers = filter(None, map(graph.producer, names))
    return [each for each in producers if each.scope is node.scope and not each.tensor]
