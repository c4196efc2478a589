"""Give new nodes their place in the running order, and move what must then come later."""

from __future__ import annotations

from collections.abc import Container, Iterable
from dataclasses import replace

from engine.errors import Decline
from engine.model import Graph, Node


def place(
    graph: Graph,
    roots: list[Node],
    added: list[Node],
    rewired: dict[int, Node],
    removed: Container[int],
    operands: Iterable[str],
) -> tuple[list[Node], list[tuple[Node, Node]]]:
    """The added nodes with positions, and (old, new) for every node that stays but changes.

    New nodes go where the first root was, or after their last operand if that is later. Readers
    of the roots that stand before that place move behind it.
    """
    if not roots:
        return added, []
    scope = roots[0].scope
    sources = [
        lifted
        for name in sorted(operands)
        if (producer := graph.producer(name)) and (lifted := graph.lift(producer, scope))
    ]
    anchor = max([min(node.position for node in roots), *(node.position for node in sources)])
    late = _readers_up_to(graph, roots, anchor, removed)
    if circular := next((node for node in sources if node in late), None):
        raise Decline(
            f"that would make a cycle: {circular.label} depends on what is replaced",
            "that would make a cycle",
        )

    # Later patches have higher ids, so theirs sort right behind the anchor, before older ones.
    positions = ((*anchor, -2 - graph.next_id, index) for index in range(len(added) + len(late)))
    added = [
        replace(node, position=next(positions)) if node.scope is scope and not node.tensor else node
        for node in added
    ]
    for node in sorted(late, key=lambda node: node.position):
        rewired[node.id] = replace(rewired.get(node.id, node), position=next(positions))
    return added, [(graph.nodes[id], rewired[id]) for id in sorted(rewired)]


def _readers_up_to(
    graph: Graph, roots: list[Node], anchor: tuple[int, ...], removed: Container[int]
) -> set[Node]:
    """All that depends on the roots and does not stand after `anchor`."""
    late: set[Node] = set()
    waiting = [node for node in roots if node.position < anchor]
    while waiting:
        for name in waiting.pop().outputs:
            for reader in graph.readers(name).values():
                node = graph.lift(reader, roots[0].scope)
                if node and node.position <= anchor and node not in late and node.id not in removed:
                    late.add(node)
                    waiting.append(node)
    return late
