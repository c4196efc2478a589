"""Which step broke the outputs, although it passed its own check?"""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import replace

from engine.check import Difference, Verdict, compare
from engine.model import Graph, Node
from engine.runtime import Failure, Fragment, runner
from engine.stepping.history import Step
from engine.stepping.stepper import Stepper

_MOST_POINTS = 40


def blame(stepper: Stepper) -> Step | None:
    """Bisect for the step after which the outputs first differ, and mark it `differs`.

    None if the current outputs do not differ, or if the original does not even match itself.
    """
    if stepper.checker is None or stepper.check_outputs().verdict is not Verdict.DIFFERS:
        return None

    def differs(step: Step) -> bool:
        return stepper.check_outputs(step).verdict is Verdict.DIFFERS

    path = stepper.current.path()
    culprit = path[bisect_left(path, True, lo=1, key=differs)]
    if culprit.number == 1:
        original = stepper.checker.on(stepper.original)
        if original.check_outputs().verdict is Verdict.DIFFERS:
            return None
    if culprit.outputs and culprit.verdict is not Verdict.DIFFERS:
        reason = (
            f"it passes where it applies, but the model's outputs change: {culprit.outputs.reason}"
        )
        culprit.outcome = replace(culprit.outputs, reason=reason)
    return culprit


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
        with runner.held(model, reference=baseline.reference) as run:
            if isinstance(result := run(inputs.values), Failure):
                return []
            results.append(result)
    rows = zip(nodes, *results, strict=True)
    return [(node, compare(node.outputs[0], inputs.label, old, new)) for node, old, new in rows]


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
