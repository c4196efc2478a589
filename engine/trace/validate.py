"""A stored patch may have been edited. Its check must still cover all that it changes."""

from __future__ import annotations

from collections.abc import Iterator

from engine.check import free_dims
from engine.model import Graph, Node, opsets
from engine.rewrite import Patch


def patch_problems(patch: Patch, graph: Graph, is_foreign: bool) -> Iterator[str]:
    """What is wrong with applying `patch`. Another tool's may add invalid nodes, and differs."""
    if patch.mains:
        yield from _reduction_problems(patch, graph)
        return
    ids = [node.id for node in patch.added]
    if not all(patch.next_ids[0] <= id < patch.next_ids[1] for id in ids):
        yield "a new node has an id that is not free"
    if patch.pins:
        pinned = patch.pins[1].items() - patch.pins[0].items()
        if not pinned or any(name not in free_dims(graph) or size < 0 for name, size in pinned):
            yield "it pins no dynamic dim to a size"
        if patch.old_nodes or patch.new_nodes:
            yield "it pins a dim, and changes nodes as well"
    yield from _unlisted_changes(patch, graph)
    after = patch.after(graph)
    lost = (name for node in patch.old_nodes for name in node.outputs if name)
    if name := next((n for n in lost if after.is_read(n) and not after.producer(n)), None):
        yield f'it removes "{name}", which is still read'
    for node in () if is_foreign else patch.new_nodes:
        yield from _node_problems(node, after)


def _reduction_problems(patch: Patch, graph: Graph) -> Iterator[str]:
    """It is never green, so it only has to leave a graph."""
    if sorted(node.id for node in patch.old_nodes) != sorted(graph.nodes):
        yield "it does not say what becomes of every node"
    after = patch.after(graph)
    read = (name for node in after.members(after.main) for name in after.reads(node))
    for name in {*read, *after.main.outputs} - {*after.main.inputs, *graph.dangling}:
        if not after.producer(name):
            yield f'it removes "{name}", which is still read'


def _unlisted_changes(patch: Patch, graph: Graph) -> Iterator[str]:
    """A check compares the `replaced` values, so no other may come to mean something else."""
    partners: dict[str, set[str]] = {}
    for old, new in patch.replaced:
        group = partners.get(old, {old}) | partners.get(new, {new})
        partners.update(dict.fromkeys(group, group))
    for was, node in (*patch.rewired, *zip(patch.planned, patch.added, strict=True)):
        for old, new in zip(was.inputs + was.outputs, node.inputs + node.outputs, strict=True):
            lets_go = old in was.outputs and old in partners and new not in graph.facts
            if (
                old != new
                and new not in partners.get(old, ())
                and not (lets_go and was.id in graph.nodes)
            ):
                yield f'it puts "{new}" in place of "{old}" without saying so'
    gone, compared = {node.id for node in patch.removed}, {old for old, _ in patch.replaced}
    leaving = [n for node in patch.removed for b in node.bodies.values() for n in b.outputs]
    for name in {name for node in patch.removed for name in node.outputs if name} - compared:
        if graph.output_count(name) > leaving.count(name) or not gone.issuperset(
            graph.readers(name)
        ):
            yield f'it removes "{name}", which is still read'
    staying = (graph.producer(name) for node in patch.added for name in node.outputs)
    changing = gone | {old.id for old, _ in patch.rewired}
    if other := next((each for each in staying if each and each.id not in changing), None):
        yield f"it makes a value that {other.label} makes too"


def _node_problems(node: Node, graph: Graph) -> Iterator[str]:
    schema = None if node.tensor else opsets.schema_of(node, graph.opsets)
    if schema and not node.bodies and (problem := opsets.node_problem(node, schema)):
        yield problem
    inputs = {name for scope in node.scope.lineage() for name in scope.inputs}
    for name in set(node.inputs) - inputs - {""}:
        producer = graph.producer(name)
        if producer is None or graph.order(producer) >= graph.order(node):
            yield f'nothing makes "{name}" before {node.label} reads it'
