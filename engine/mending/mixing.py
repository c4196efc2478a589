"""A model that is B in some places, and A in the others."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from engine.diff import Comparison, Copier, Finding, Patcher, joint_header, with_joint_header
from engine.errors import BadInput, Decline
from engine.mending.pairs import Pair, Pairs, Role
from engine.model import Graph, opsets
from engine.rewrite import Patch, renamed


class Mixer:
    """Takes steps on A. Casts join the parts that are of different precision."""

    def __init__(self, comparison: Comparison) -> None:
        if comparison.pairing is None:
            raise BadInput(f"There is nothing to mend, as {comparison.outputs.reason}.")
        self.pairing, self.findings = comparison.pairing, comparison.findings
        self.pairs = Pairs(self.pairing, self.findings)

    def without(self, undone: Collection[Finding]) -> tuple[Graph, list[Finding]]:
        """B without these steps, and all the steps that had to go with them."""
        return self._mixed(*self.pairs.kept(undone))

    def with_only(self, finding: Finding) -> Graph:
        pairs = self.pairs
        is_bystander = pairs.roles[finding] is Role.BYSTANDER
        return self._mixed(
            {finding}, pairs.held_by(finding) if is_bystander else pairs.around[finding]
        )[0]

    def _mixed(self, ops: set[Finding], kept: set[Pair]) -> tuple[Graph, list[Finding]]:
        pairing, pairs = self.pairing, self.pairs
        bystanders = (each for each, role in pairs.roles.items() if role is Role.BYSTANDER)
        taken = ops | {each for each in bystanders if pairs.held_by(each) <= kept}
        graph, undone = with_joint_header(pairing.a, pairing.b), []
        patcher = Patcher(pairing, graph, [each.change for each in self.findings])
        for pair in filter(kept.__contains__, pairs.all):
            if left := [f for f in pairs.beside[pair] - taken if pair in pairs.held_by(f)]:
                self._rounding(patcher, pair, left).apply(graph)
        for finding in self.findings:
            try:
                if finding in taken:
                    patcher.make(finding.change).patch.apply(graph)
                    continue
            except Decline:  # it reads what an undone step would have made independent of it
                pass
            undone.append(finding)
        if graph.is_between_opsets:
            _move_to_opset_of(pairing.b, graph)
        _drop_unread(graph, pairing.a)
        return graph, undone

    def _rounding(self, patcher: Patcher, pair: Pair, undone: list[Finding]) -> Patch:
        """B's pair among A's nodes: before the `undone` steps, or behind one that ends in it."""
        graph, (first, last, value) = patcher.graph, pair
        copier, producer = Copier(self.pairing, graph, {}, {}), graph.producer(value)
        is_end = producer and self.pairing.is_cut(last.outputs[0])
        exact = copier.maker.new_name(f"{value}_float") if is_end else value
        copier.names[first.inputs[0]] = exact
        copier.copy(first)
        copier.copy(last)
        rounded, behind = (
            copier.names[last.outputs[0]],
            producer.position if producer else (-1, 2**62),
        )
        added = [n if n.tensor else replace(n, position=(*behind, n.id)) for n in copier.nodes]
        if producer and is_end:
            added = [renamed(node, {rounded: value}) for node in added]
            outputs = tuple(exact if name == value else name for name in producer.outputs)
            rewired = [(producer, replace(producer, outputs=outputs))]
        else:
            patcher.present.update(
                (n.outputs[0], copier.names[n.outputs[0]]) for n in (first, last)
            )
            ids = {node.id for each in undone for node in each.change.old.nodes}
            readers = [node for id, node in graph.readers(value).items() if id in ids]
            rewired = [(node, renamed(node, {value: rounded})) for node in readers]
        next_ids = (graph.next_id, copier.maker.next_id)
        return Patch(graph.main, [], [], added, rewired, [], added, next_ids, graph.version)


def _move_to_opset_of(b: Graph, graph: Graph) -> None:
    for node in graph.walk():
        schema = None if node.tensor else opsets.schema_of(node, b.opsets)
        if schema and (problem := opsets.node_problem(node, schema)):
            raise BadInput(
                f"The node {node.label} of A cannot go back into B, which has opset {b.opset}: "
                f"{problem}. Convert A to that opset first."
            )
    graph.set_header(joint_header(b, graph))


def _drop_unread(graph: Graph, a: Graph) -> None:
    """What only an undone step would have read."""
    for node in reversed(list(graph.walk())):
        was_dead = node.id in a.nodes and not any(map(a.is_read, a.nodes[node.id].outputs))
        if node.id in graph.nodes and not was_dead and not any(map(graph.is_read, node.outputs)):
            graph.exchange([node, *graph.nested(node)], ())
