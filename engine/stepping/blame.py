"""Which step broke the outputs, although it passed its own check?"""

from __future__ import annotations

from bisect import bisect_left

from engine.check import Difference, compare
from engine.model import Graph, Node
from engine.runtime import Failure, Fragment, evaluator
from engine.stepping.history import Step
from engine.stepping.stepper import Stepper

_MOST_POINTS = 40


def blame(stepper: Stepper, last: Step | None = None) -> Step | None:
    """Bisect for the step after which the outputs first differ. Its own verdict stays as it is.

    None if the outputs at `last` do not differ, or if the original does not even match itself.
    """

    def differs(step: Step) -> bool:
        return stepper.check_outputs(step).differs

    path = (last or stepper.current).path()
    if not differs(path[-1]):
        return None
    first = path[bisect_left(path, True, key=differs)]
    return first if first.blame else None


def culprit(stepper: Stepper, last: Step | None = None) -> Step | None:
    """The first step at fault: one that differs, or else the one to blame for the outputs."""
    differing = (step for step in (last or stepper.current).path() if step.outcome.differs)
    return next(differing, None) or blame(stepper, last)


def error_growth(stepper: Stepper, step: Step) -> list[tuple[Node, Difference]]:
    """How `step` changes each value from its own place down to the outputs, in running order."""
    if stepper.checker is None or step.parent is None or stepper.checker.baseline.failure:
        return []
    baseline = stepper.checker.baseline
    worst = step.outputs and step.outputs.worst
    inputs = next(
        (s for s in baseline.input_sets if worst and s.label == worst.inputs),
        baseline.input_sets[0],
    )
    old_graph, new_graph = stepper.graph_at(step.parent), stepper.graph_at(step)
    renamed = {old: new for old, new in step.patch.replaced if old not in new_graph.facts}
    nodes = [
        node
        for node in _downstream(old_graph, step)
        if renamed.get(node.outputs[0], node.outputs[0]) in new_graph.facts
    ]
    nodes = nodes[: -1 : len(nodes) // _MOST_POINTS + 1] + nodes[-1:]
    names = [node.outputs[0] for node in nodes]
    before = Fragment(old_graph, old_graph.walk(), names)
    after = Fragment(new_graph, new_graph.walk(), [renamed.get(name, name) for name in names])
    results = []
    for model in (before, after):
        with evaluator(model, baseline.found.runtime) as run:
            if isinstance(result := run(inputs.values).only, Failure):
                return []
            results.append(result)
    rows = zip(nodes, *results, strict=True)
    return [(node, compare(node.outputs[0], inputs, old, new)) for node, old, new in rows]


def _downstream(graph: Graph, step: Step) -> list[Node]:
    """The main graph's nodes that depend on the values which `step` is about to replace."""
    producers = (graph.producer(name) for name, _ in step.patch.replaced)
    starts = {graph.lift(node, graph.main) for node in producers if node}
    changed: set[str] = set()
    nodes = []
    for node in graph.members(graph.main):
        if node.outputs[0] and (node in starts or changed.intersection(graph.reads(node))):
            changed.update(node.outputs)
            nodes.append(node)
    return nodes
