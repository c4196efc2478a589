"""A patch that gives the model other inputs and outputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from engine.model import Graph, Node, Scope
from engine.rewrite.patch import Patch


def with_interface(patch: Patch, graph: Graph, main: Scope) -> Patch:
    """Forks share their scopes, so every node that stays moves to a copy of its scope in `main`.

    `patch.rewired` lists all that stay. The nodes of a body whose owner goes take its place.
    """
    staying = {node.id for node in patch.new_nodes}

    @cache
    def scope_for(scope: Scope) -> Scope:
        if scope.parent is None:
            return main
        outer = scope_for(scope.parent)
        return replace(scope, parent=outer) if scope.owner in staying else outer

    def moved(nodes: Sequence[Node]) -> list[Node]:
        bodies = ({name: scope_for(body) for name, body in n.bodies.items()} for n in nodes)
        pairs = zip(nodes, bodies, strict=True)
        return [replace(node, scope=scope_for(node.scope), bodies=own) for node, own in pairs]

    old, new = [old for old, _ in patch.rewired], [new for _, new in patch.rewired]
    added, rewired = moved(patch.added), list(zip(old, moved(new), strict=True))
    return replace(patch, added=added, planned=added, rewired=rewired, mains=(graph.main, main))
