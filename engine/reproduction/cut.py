"""Cut a step out of its model: the nodes before, the nodes after, and values to run them on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from engine.check import Case, Checker, Unavailable, sides
from engine.errors import BadInput
from engine.model import Graph, Node
from engine.rewrite import Patch
from engine.runtime import Fragment
from engine.stepping import Step


@dataclass(frozen=True)
class Cut:
    before: Fragment
    after: Fragment
    cases: list[Case]
    note: str = ""


def cut_out(checker: Checker, step: Step) -> Cut:
    """The checker's graph is the model just before `step`."""
    if step.patch.mains or checker.is_reduced:
        raise BadInput("A step of a reduction has no reproduction. Save the model at it instead.")
    patch, blamed = step.patch, step.blame and not step.outcome.differs
    if patch.alone and patch.replaced and not blamed:
        checker, patch = checker.on(patch.alone.graph), patch.alone.patch
    graph, note = checker.graph, ""
    if blamed or not patch.replaced:
        before, after = _down_to_outputs(graph, patch)
        patch = replace(patch, scope=graph.main)
        note = (
            "The step passes where it applies, so the models go on to the outputs."
            if blamed
            else ""
        )
    else:
        before, after = sides(graph, patch)
    if before.uses_float16 or after.uses_float16:
        before, after = before.storing_results(), after.storing_results()
    try:
        cases = checker.cases(patch, before, after)
    except Unavailable as why:
        ones = {name: _ones(graph, name, str(why)) for name in (*before.inputs, *after.inputs)}
        return Cut(before, after, [Case("ones", ones)], f"The inputs are made up, because {why}.")
    witness = None if blamed else step.outcome.witness
    return Cut(before, after, [*cases, *filter(None, [witness])], note)


def _down_to_outputs(graph: Graph, patch: Patch) -> tuple[Fragment, Fragment]:
    """The step's nodes and all that depends on them. If they are dead, with one living output."""
    touched = {graph.lift(node, graph.main) for node in (*patch.matched, *patch.old_nodes)}
    changed = {name for name, _ in patch.replaced}
    nodes = []
    for node in graph.members(graph.main):
        depends = not changed.isdisjoint(graph.reads(node))
        if depends or (node in touched and node.bodies):
            changed.update(node.outputs)
        if depends or node in touched:
            nodes.append(node)
    outputs = [name for name in graph.main.outputs if name in changed]
    if not outputs:
        outputs = [graph.main.outputs[0]]
        nodes += filter(None, [graph.producer(outputs[0])])
    ids = {node.id for node in (*nodes, *patch.added)}
    before = Fragment(graph, _with_bodies(graph, ids), outputs)
    patched = patch.after(graph)
    return before, Fragment(patched, _with_bodies(patched, ids), outputs)


def _with_bodies(graph: Graph, ids: set[int]) -> list[Node]:
    members = (node for node in graph.members(graph.main) if node.id in ids)
    return [each for node in members for each in (node, *graph.nested(node))]


def _ones(graph: Graph, name: str, why: str) -> Any:
    fact = graph.fact(name)
    if fact.dtype is None or fact.container:
        raise BadInput(f"This step cannot be exported: {why}, and nothing is known of {name}.")
    shape = [size if isinstance(size, int) else 1 for size in fact.shape or ()]
    return np.full(shape, "1" if fact.dtype == object else 1, fact.dtype)
