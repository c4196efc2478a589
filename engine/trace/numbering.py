"""Patches name nodes by id, and ids follow the order of the file, which saving again can change."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from engine.model import Graph, Node
from engine.trace.format import Damaged


def numbering(graph: Graph) -> tuple[str | None, ...]:
    """For each id, its node's first output. None if no node has it."""
    nodes = map(graph.nodes.get, range(graph.next_id))
    return tuple(_key(node) if node else None for node in nodes)


def renumber(graph: Graph, wanted: Sequence[str | None]) -> None:
    """Give the nodes of a graph that was just loaded the ids that `wanted` has for them."""
    if numbering(graph) == tuple(wanted):
        return
    ids: dict[str | None, list[int]] = defaultdict(list)
    for id, key in enumerate(wanted):
        ids[key].append(id)
    old, new = list(graph.nodes.values()), []
    for node in old:
        if not ids[_key(node)]:
            raise Damaged(f"its numbering lacks the node {node.label}")
        id = ids[_key(node)].pop(0)
        new.append(replace(node, id=id, position=(-1, id) if node.tensor else (id,)))
        for body in node.bodies.values():
            body.owner = id
    graph.exchange(old, new)
    graph.index_sizes(graph.facts)
    graph.next_id = len(wanted)


def _key(node: Node) -> str:
    return next(filter(None, node.outputs), "")
