"""Changes as patches. Any choice of them, taken in order, gives a valid model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from engine.diff.pairing.pairs import Pairing, are_floats
from engine.diff.steps.changes import Change
from engine.diff.steps.copier import Copier
from engine.model import Graph, Node, Scope, cone, is_random, with_bodies
from engine.rewrite import Patch, place, renamed


@dataclass(frozen=True)
class Made:
    change: Change
    patch: Patch
    removed: list[Node]  # A's own ops
    added: list[Node]  # B's own ops


def copy_new_side(copier: Copier, change: Change) -> list[tuple[str, str]]:
    """Returns each root, with the value of the same type that takes its place."""
    pairing = copier.pairing
    for node in change.new.ops:
        if not all(map(copier.has, filter(None, node.outputs))):
            copier.copy(node)
    replaced = []
    for ours, theirs in change.roots:
        name = copier.read(theirs, change.scope)
        old, new = pairing.a.fact(ours).dtype, pairing.dtype(theirs)
        if are_floats(old, new) and old is not None and old != new:
            name = copier.cast(name, old, change.scope, copier.maker.new_name(ours))
        replaced.append((ours, name))
    return replaced


class Patcher:
    """Makes patches for `graph`. The caller applies each one before it asks for the next."""

    def __init__(self, pairing: Pairing, graph: Graph, changes: Sequence[Change]) -> None:
        self.pairing, self.graph = pairing, graph
        self.present: dict[str, str] = {}  # B's values, by their names in the graph
        self.current: dict[str, str] = {}  # A's values that now go by another name
        self.pending = {ours for each in changes for ours, _ in each.roots}
        self.staying = {node.id for node in pairing.kept.values()}

    def make(self, change: Change) -> Made:
        graph, pairing = self.graph, self.pairing
        copier = Copier(pairing, graph, self.present, self.current)
        replaced = copy_new_side(copier, change)
        roots = {ours for ours, _ in replaced}
        taken_over, renames = self._connect(copier, replaced)
        planned = [renamed(node, taken_over) for node in copier.nodes]
        replaced = [(ours, ours if ours in taken_over.values() else new) for ours, new in replaced]
        needed = {*renames.values(), *(name for n in planned for name in _reads(n))}
        tips = [node for name in sorted(roots) if (node := graph.producer(name))]
        tips = tips or [graph.nodes[n.id] for n in change.old.nodes if n.id in graph.nodes]
        self.pending -= roots
        removed = self._unneeded(tips, roots, needed - roots)
        readers = (node for name in renames for node in graph.readers(name).values())
        rewired = {n.id: renamed(n, renames) for n in readers if n.id not in removed}
        for node in tips:  # one that still has another result to give lets go of the name
            if node.id not in removed and (taken := set(node.outputs) & set(taken_over.values())):
                spare = {name: copier.maker.new_name(name) for name in sorted(taken)}
                outputs = tuple(spare.get(name, name) for name in node.outputs)
                rewired[node.id] = replace(rewired.get(node.id, node), outputs=outputs)
        added, moved = self._placed(change.scope, tips, planned, rewired, removed, renames)
        old_ids = {node.id for node in change.old.nodes}
        matched = cone(graph, tips, lambda name: not _among(graph, name, old_ids, removed)).nodes
        matched = matched or ([] if planned else graph.members(graph.main)[-1:])
        ids = (graph.next_id, copier.maker.next_id + 1)
        gone = sorted(removed.values(), key=graph.order)
        patch = Patch(
            change.scope, matched, gone, added, moved, replaced, added, ids, graph.version
        )
        self.present.update({b: taken_over.get(n, n) for b, n in copier.names.maps[0].items()})
        self.current.update(renames)
        self.staying.update(node.id for node in added if self._is_cut(node, change))
        old_draws = [node for node in change.old.ops if is_random(pairing.a, node)]
        new_draws = [node for node in added if not node.bodies and is_random(graph, node)]
        graph.seeds.update((new.id, old.id) for old, new in zip(old_draws, new_draws, strict=False))
        ours = [pairing.a.nodes[n.id] for n in gone if n.id in pairing.a.nodes and not n.tensor]
        return Made(change, patch, ours, copier.copied)

    def _is_cut(self, node: Node, change: Change) -> bool:
        """Whether a new node must stay, read or not. The Casts between two precisions need not."""
        return any(self.present.get(theirs) in node.outputs for _, theirs in change.roots)

    def _connect(
        self, copier: Copier, replaced: list[tuple[str, str]]
    ) -> tuple[dict[str, str], dict[str, str]]:
        """A new value takes over its root's name. Otherwise the root's readers are rewired."""
        made = {name for node in copier.nodes for name in node.outputs}
        made -= {name for n in copier.nodes for body in n.bodies.values() for name in body.outputs}
        taken_over: dict[str, str] = {}
        renames: dict[str, str] = {}
        for ours, name in replaced:
            producer, tensor = self.graph.producer(ours), self.graph.constant(name)
            assert producer
            if name in made and name not in taken_over:
                taken_over[name] = ours
            elif not self.graph.is_output(ours):
                renames[ours] = taken_over.get(name, name)
            elif tensor:
                taken_over[copier.constant(tensor, copier.maker.new_name(ours))] = ours
            else:
                spare = copier.maker.new_name(ours)
                taken_over[copier.op("Identity", name, producer.scope, spare)] = ours
        return taken_over, renames

    def _unneeded(self, tips: list[Node], roots: set[str], needed: set[str]) -> dict[int, Node]:
        """The nodes that nothing reads once the roots are replaced."""
        graph, removed, waiting = self.graph, dict[int, Node](), list(tips)
        leaving: dict[str, int] = defaultdict(int)  # as outputs of the bodies that are removed

        def is_needed(name: str) -> bool:
            return name not in roots and (
                name in needed
                or name in self.pending
                or graph.output_count(name) > leaving[name]
                or any(id not in removed for id in graph.readers(name))
            )

        while waiting:
            node = waiting.pop()
            if node.id in removed or node.id in self.staying or any(map(is_needed, node.outputs)):
                continue
            for each in with_bodies(graph, [node]):
                removed[each.id] = each
                for name in (name for body in each.bodies.values() for name in body.outputs):
                    leaving[name] += 1
            waiting += filter(None, map(graph.producer, graph.reads(node)))
        return removed

    def _placed(
        self,
        scope: Scope,
        tips: list[Node],
        planned: list[Node],
        rewired: dict[int, Node],
        removed: dict[int, Node],
        renames: dict[str, str],
    ) -> tuple[list[Node], list[tuple[Node, Node]]]:
        """New nodes of an outer scope go just before the node whose body reads them."""
        graph, fresh = self.graph, {name for node in planned for name in node.outputs}
        operands = {*renames.values(), *(name for n in planned for name in _reads(n))} - fresh
        anchors = [node for node in tips if node.scope is scope and not node.tensor]
        if anchors:
            planned, _ = place(graph, anchors, planned, rewired, removed, operands)
        for level, inner in zip(scope.lineage(), [*scope.lineage()[1:], None], strict=True):
            if inner or not anchors:
                planned = self._placed_late(level, inner, planned, operands, rewired)
        return planned, [(graph.nodes[id], rewired[id]) for id in sorted(rewired)]

    def _placed_late(
        self,
        level: Scope,
        inner: Scope | None,
        planned: list[Node],
        operands: set[str],
        rewired: dict[int, Node],
    ) -> list[Node]:
        """Right after their last operand. An owner that stands before that moves behind them."""
        graph = self.graph
        here = [node for node in planned if node.scope is level and not node.tensor]
        sources = (graph.producer(name) for name in operands)
        sources = (node for node in sources if node and node.scope is level)
        last = max((node.position for node in sources if node), default=(-1, -1))
        if inner and last > (owner := graph.nodes[inner.owner]).position:
            outer = [n for n in operands if (p := graph.producer(n)) and p.scope is level]
            (*placed, moved), _ = place(graph, [owner], [*here, owner], rewired, (), outer)
            rewired[owner.id] = moved
        else:
            placed = [
                replace(n, position=(*last, -2 - graph.next_id, i)) for i, n in enumerate(here)
            ]
        by_id = {node.id: node for node in placed}
        return [by_id.get(node.id, node) for node in planned]


def _reads(node: Node) -> list[str]:
    passed_on = (name for body in node.bodies.values() for name in body.outputs)
    return [name for name in (*node.inputs, *passed_on) if name]


def _among(graph: Graph, name: str, ids: set[int], removed: dict[int, Node]) -> bool:
    producer = graph.producer(name)
    return producer is not None and (producer.id in ids or producer.id in removed)
