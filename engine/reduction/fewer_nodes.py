"""Search for the fewest nodes that keep the fault, in a number of calls that grows as log(n).

Bisection finds the last node that the fault needs. The others are mostly near it, so a
neighbourhood is grown until the fault shows. What is left is dropped in halves, then one by one.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from engine.model import Graph, Node
from engine.reduction.cutting import Cutter
from engine.reduction.draft import Draft
from engine.reduction.reduction import Reduction

_GROWTH = 4
_FEW = 12  # so many are dropped one by one


def drop_nodes(reduction: Reduction, suspects: Collection[int]) -> None:
    """`suspects` are the ids of nodes that the fault is known to need."""
    while True:
        _Search(reduction, suspects).run()
        cutter = Cutter(reduction.best, reduction.hides_sizes)
        drafts = (cutter.entering(n, body) for n in cutter.ops for body in n.bodies.values())
        if not any(reduction.attempt("enter_body", draft) for draft in drafts):
            break
    _drop_outputs(reduction)


class _Search:
    def __init__(self, reduction: Reduction, suspects: Collection[int]) -> None:
        self.reduction, self.cutter = reduction, Cutter(reduction.best, reduction.hides_sizes)
        self.graph, self.kept = self.cutter.graph, self.cutter.ops
        known = (self.graph.nodes[id] for id in suspects if id in self.graph.nodes)
        owners = {self.graph.lift(node, self.graph.main) for node in known}
        self.needed = [node for node in self.kept if node in owners]
        self._failed: set[frozenset[Node]] = set()

    def run(self) -> None:
        if not self.kept:
            return
        if not self.needed:
            self.needed = [self._shortest("cut_outputs", [], self.kept, low=0)]
        self._keep_nearest()
        if len(self.kept) > _FEW:
            self._keeps("drop_nodes", self.needed)
        self._drop_in_chunks()
        if len(self.kept) == len(self.cutter.ops):  # unread inputs and weights may still go
            whole = self.cutter.keeping(self.kept)
            if whole and len(whole.arrays) < len(self.cutter.whole.arrays):
                self.reduction.attempt("drop_nodes", whole)

    def _keeps(self, name: str, nodes: Collection[Node]) -> bool:
        chosen = frozenset(nodes)
        if len(chosen) == len(self.kept):
            return True
        if chosen in self._failed or not self.reduction.attempt(name, self.cutter.keeping(chosen)):
            self._failed.add(chosen)
            return False
        self.kept = [node for node in self.kept if node in chosen]
        return True

    def _shortest(self, name: str, base: Sequence[Node], rest: Sequence[Node], low: int) -> Node:
        """The fault needs more than the first `low` of `rest`. Gives the last that it needs."""
        high = len(rest)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (
                (low, middle) if self._keeps(name, [*base, *rest[:middle]]) else (middle, high)
            )
        return rest[high - 1]

    def _keep_nearest(self) -> None:
        near, low, count = _by_distance(self.graph, self.needed, self.kept), 0, _GROWTH
        if self._keeps("keep_nearest", self.needed):
            return
        while not self._keeps("keep_nearest", [*self.needed, *near[:count]]):
            low, count = count, count * _GROWTH
        self.needed.append(self._shortest("keep_nearest", self.needed, near[:count], low))

    def _drop_in_chunks(self) -> None:
        size = len(self.kept)
        while size > 1:
            rest = [node for node in self.kept if node not in self.needed]
            size = (min(size, len(rest)) + 1) // 2 if len(rest) > _FEW else 1
            for start in range(0, len(rest), size):
                self._keeps("drop_nodes", set(self.kept) - set(rest[start : start + size]))


def _by_distance(graph: Graph, start: Sequence[Node], among: Sequence[Node]) -> list[Node]:
    """The other nodes, the nearest first, and at one distance producers before readers."""
    left, found = set(among) - set(start), list(start)
    for node in found:  # which grows
        producers = map(graph.producer, graph.reads(node))
        readers = (r for name in node.outputs for r in graph.readers(name).values())
        lifted = (graph.lift(each, graph.main) for each in sorted(readers, key=graph.order))
        for neighbour in (*producers, *lifted):
            if neighbour and neighbour in left:
                left.remove(neighbour)
                found.append(neighbour)
    return found[len(start) :] + [node for node in reversed(among) if node in left]


def _drop_outputs(reduction: Reduction) -> None:
    """Those that a node reads too. Each of the others keeps its node alive."""
    graph, draft = reduction.best.graph, Draft.of(reduction.best)
    tips = {name: kind for name, kind in draft.outputs.items() if not graph.readers(name)}
    if 0 < len(tips) < len(draft.outputs):
        reduction.attempt("drop_outputs", replace(draft, outputs=tips))
