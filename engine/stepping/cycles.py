"""Notice when a run comes back to a model that it has had, names aside."""

from __future__ import annotations

from collections.abc import Iterable

from engine.model import Graph, Node, stated_attributes
from engine.stepping.history import Step
from engine.stepping.stepper import Stepper

_RECENT = 4  # a cycle comes by again, so only the last steps with a fingerprint need a look


class CycleWatch:
    """A cheap fingerprint is kept up to date; only when it repeats are whole graphs compared."""

    def __init__(self, stepper: Stepper) -> None:
        self.stepper = stepper
        self.fingerprint = 0
        self.steps: dict[int, list[Step]] = {0: [stepper.current]}
        self.structures: dict[Step, int] = {}

    def seen_before(self, step: Step) -> Step | None:
        """The earlier step with the same model as `step`, which was just applied."""
        self.fingerprint += self._mark(step.patch.new_nodes) - self._mark(step.patch.old_nodes)
        alike = self.steps.setdefault(self.fingerprint, [])
        same = (each for each in alike[-_RECENT:] if self._structure(each) == self._structure(step))
        earlier = next(same, None)
        alike.append(step)
        return earlier

    def _mark(self, nodes: Iterable[Node]) -> int:
        graph, total = self.stepper.graph, 0
        for node in nodes:
            names = (n in graph.loaded_names and n for n in (*node.leading_inputs, *node.outputs))
            attributes = stated_attributes(node, graph.opsets)
            total += hash(node.tensor or (node.kind, attributes, *names))
        return total

    def _structure(self, step: Step) -> int:
        if step not in self.structures:
            self.structures[step] = structure(self.stepper.graph_at(step))
        return self.structures[step]


def structure(graph: Graph) -> int:
    """A hash of what the graph computes, and how, whatever its nodes and values are called."""
    values: dict[str, int] = {}
    total = 0
    for node in graph.walk():
        operands = tuple(values.get(name) or name for name in node.inputs)
        content = node.tensor and node.tensor.key
        mark = hash((node.kind, content, stated_attributes(node, graph.opsets), operands))
        values.update((name, hash((mark, index))) for index, name in enumerate(node.outputs))
        total += mark
    return hash((total, *(values.get(name) for name in graph.main.outputs)))
