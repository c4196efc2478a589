"""B with some of its steps undone."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

from engine.check import Outcome, Verdict
from engine.diff.comparison import Comparison, Finding
from engine.diff.drift import Drift
from engine.diff.headers import joint_header
from engine.diff.patches import Patcher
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
        return self.outputs.verdict is not Verdict.DIFFERS or bool(self.outputs.differences)


def mend(comparison: Comparison, undone: Collection[Finding]) -> Mended:
    """Takes every other step on A. Casts join the parts that are of different precision."""
    cutting, a, b = comparison.cutting, comparison.a, comparison.b
    if cutting is None:
        raise BadInput(f"There is nothing to mend, as {comparison.outputs.reason}.")
    graph, skipped = a.fork(), set(undone)
    graph.set_header(joint_header(a, b))
    taken = [each for each in comparison.findings if each not in skipped]
    patcher = Patcher(cutting.pairing, graph, [each.change for each in comparison.findings])
    for finding in taken:
        try:
            patcher.make(finding.change).patch.apply(graph)
        except Decline:  # it reads what an undone step would have made independent of it
            skipped.add(finding)
    if graph.is_between_opsets:
        _move_to_opset_of(b, graph)
    _drop_unread(graph, a)
    drift = Drift(cutting.pairing.recording, graph, {})
    outputs = drift.outputs(comparison.allowed_at_outputs(skipped))
    if not (comparison.is_lossy or comparison.tolerance):
        strict = cutting.pairing.recording.checker.on(graph).check_outputs()
        outputs = replace(
            strict, error=0.0 if strict.verdict is Verdict.IDENTICAL else outputs.error
        )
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
