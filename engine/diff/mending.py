"""B with some of its steps undone."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from engine.check import Outcome
from engine.diff.comparison import Comparison, Finding
from engine.diff.steps.headers import joint_header, with_joint_header
from engine.diff.steps.patches import Patcher
from engine.errors import BadInput, Decline
from engine.model import Graph, opsets


@dataclass(frozen=True)
class Mended:
    graph: Graph
    undone: list[Finding]  # with those that cannot be taken without the chosen ones
    outputs: Outcome  # against A's

    @property
    def runs(self) -> bool:
        """False if A runs and this model does not."""
        return not self.outputs.differs or bool(self.outputs.differences)


def mend(comparison: Comparison, undone: Collection[Finding]) -> Mended:
    """Takes every other step on A. Casts join the parts that are of different precision."""
    pairing, checker = comparison.pairing, comparison.stepper.checker
    if pairing is None or checker is None:
        raise BadInput(f"There is nothing to mend, as {comparison.outputs.reason}.")
    a, b = pairing.a, pairing.b
    graph, skipped = with_joint_header(a, b), set(undone)
    taken = [each for each in comparison.findings if each not in skipped]
    patcher = Patcher(pairing, graph, [each.change for each in comparison.findings])
    for finding in taken:
        try:
            patcher.make(finding.change).patch.apply(graph)
        except Decline:  # it reads what an undone step would have made independent of it
            skipped.add(finding)
    if graph.is_between_opsets:
        _move_to_opset_of(b, graph)
    _drop_unread(graph, a)
    outputs = checker.on(graph).check_outputs([f.step.outcome for f in taken if f not in skipped])
    return Mended(graph, [each for each in comparison.findings if each in skipped], outputs)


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
