"""A change on its own, against A itself, so that one fault marks one step."""

from __future__ import annotations

from collections.abc import Collection

from engine.check import holds_sizes
from engine.diff.pairing.pairs import Pairing
from engine.diff.steps.changes import Change
from engine.diff.steps.copier import Copier
from engine.diff.steps.patches import copy_new_side
from engine.diff.steps.validity import change_problem
from engine.model import Graph, Node, cone
from engine.rewrite import Alone, Patch

_MOST_WIDENINGS = 32


def alone(pairing: Pairing, graph: Graph, change: Change) -> Alone:
    """`graph` is A, with the domains and functions of both models."""
    copier = Copier(pairing, graph, {}, {})
    replaced = copy_new_side(copier, change)
    made = {name for node in copier.nodes for name in node.outputs}
    read = {name for node in copier.nodes for name in node.inputs} | {new for _, new in replaced}
    matched = _linked(pairing, change, read - made)
    ids = (graph.next_id, copier.maker.next_id)
    patch = Patch(change.scope, matched, (), (), (), replaced, copier.nodes, ids, -1)
    return Alone(graph, patch, change_problem(pairing, change))


def _linked(pairing: Pairing, change: Change, read: set[str]) -> list[Node]:
    """The old nodes, and those above them that tie the two sides' operands together.

    Probes give each operand numbers of its own. So none may be a constant or an alias in B, and
    the two sides must start from the same ones.
    """
    a, roots = pairing.a, {ours for ours, _ in change.roots}

    def operands(names: set[str], nodes: Collection[Node]) -> set[str]:
        tips = {node for name in names if (node := a.producer(name)) and node in nodes}
        found = set(cone(a, tips, lambda name: a.producer(name) not in nodes).inputs)
        found |= {name for name in names if a.producer(name) not in nodes}
        return {n for n in found & a.facts.keys() if not (a.constant(n) or holds_sizes(a.fact(n)))}

    def is_free(name: str) -> bool:
        return pairing.source.get(pairing.successor.get(name, ""), name) == name and not (
            pairing.constant(pairing.successor.get(name, ""))
        )

    for widens_shared in (False, True):
        nodes = set(change.old.nodes)
        for _ in range(_MOST_WIDENINGS):
            old, new = operands(roots, nodes), operands(read, nodes)
            odd = (old ^ new) | {name for name in old | new if not is_free(name)}
            if not odd:
                return sorted(nodes, key=a.order)
            producers = [
                n for name in (old | new if widens_shared else odd) if (n := a.producer(name))
            ]
            if not producers:
                break
            nodes.add(max(producers, key=a.order))
    # One side has an operand of its own. What B takes for a constant is still no free operand.
    return cone(a, change.old.nodes, lambda name: name in pairing.successor and is_free(name)).nodes
