"""Matches that were open once: go back to just before a step, and try the rule there."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from engine.explain.around import attempt_around
from engine.explain.what_if import attempt_after
from engine.model import Graph, Node
from engine.rewrite import Attempt, Rule
from engine.stepping import Fork, Step, Stepper


@dataclass(frozen=True)
class Lost:
    match: Attempt  # as it was just before `step`
    step: Step


def lost_at_node(
    stepper: Stepper, rules: Sequence[Rule], node: Node, around: Iterable[Node]
) -> dict[Rule, Lost]:
    """For each rule, the last match that `node`, or a node that it replaced, took part in."""
    family, watched = {node.id}, {node.id, *(each.id for each in around)}
    watched_values = {name for each in around for name in each.outputs}
    found: dict[Rule, Lost] = {}
    fork = stepper.fork()
    for step in stepper.current.path()[:0:-1]:
        patch = step.patch
        touched = (each.id for each in (*patch.new_nodes, *patch.removed))
        reread = (new for _, new in patch.replaced)
        if watched.isdisjoint(touched) and watched_values.isdisjoint(reread):
            continue
        watched.update(each.id for each in patch.removed)
        if made := {each.kind for each in patch.added if each.id in family}:
            alike = [each.id for each in patch.removed if each.kind in made]
            family.update(alike or (each.id for each in patch.removed if not each.tensor))
        assert step.parent
        graph = fork.goto(step.parent)
        nodes = [graph.nodes[id] for id in sorted(family) if id in graph.nodes]
        for lost in _lost_to(fork, step, [r for r in rules if r not in found], nodes):
            found.setdefault(lost.match.rule, lost)
    return found


def lost_anywhere(stepper: Stepper, rule: Rule) -> list[Lost]:
    """Every match of `rule` that a step of another rule has taken away, in order."""
    found: list[Lost] = []
    fork = stepper.fork()
    for step in stepper.current.path()[:0:-1]:
        assert step.parent
        if step.origin.name != rule.name:
            found += _lost_to(fork, step, [rule], _touched(fork.goto(step.parent), step))
    return found[::-1]


def _touched(graph: Graph, step: Step) -> list[Node]:
    """What the step removes, and what it gives more readers."""
    sources = (graph.producer(new) for _, new in step.patch.replaced)
    return [node for node in (*step.patch.removed, *sources) if node and not node.tensor]


def _lost_to(
    fork: Fork, step: Step, rules: Sequence[Rule], nodes: Sequence[Node]
) -> Iterator[Lost]:
    """Call this with the graph just before `step`."""
    graph = fork.graph
    attempts = (attempt_around(graph, rule, node) for rule in rules for node in nodes)
    matches = {each.place: each for each in attempts if each and each.fired}
    before = [match.frozen() for match in matches.values()]
    if before:
        fork.goto(step)
    for match in before:
        after = attempt_after(graph, step.patch, match.rule, match.node)
        if match.place == step.origin.place or not (after and after.fired):
            yield Lost(match, step)
