"""Nodes by a key, in running order."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Hashable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from engine.model.graph import Node, Scope

_POSITION = attrgetter("position")


class NodeIndex:
    def __init__(self) -> None:
        self._entries: dict[int, tuple[Hashable, Node, list[Node]]] = {}
        self._lists: dict[tuple[Hashable, Scope], list[Node]] = {}

    def key(self, node: Node) -> Hashable:
        return self._entries[node.id][0] if node.id in self._entries else None

    def find(self, key: Hashable, scope: Scope) -> Sequence[Node]:
        return self._lists.get((key, scope), ())

    def put(self, node: Node, key: Hashable) -> None:
        """File `node` under `key` alone, or under nothing if that is None."""
        if node.id in self._entries:
            old_key, old, nodes = self._entries.pop(node.id)
            del nodes[bisect_left(nodes, old.position, key=_POSITION)]
            if not nodes:
                del self._lists[old_key, old.scope]
        if key is not None:
            nodes = self._lists.setdefault((key, node.scope), [])
            insort(nodes, node, key=_POSITION)
            self._entries[node.id] = (key, node, nodes)
