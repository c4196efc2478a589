"""Nodes by a key, in running order."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Hashable, Sequence
from itertools import count
from operator import attrgetter

from engine.model.groups import Groups
from engine.model.node import Node, Scope

_POSITION = attrgetter("position")
_NUMBERS = count()


class NodeIndex:
    """Keys are slow to hash, so each list is found by a number that its nodes remember."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[Hashable, Node, int]] = {}
        self._numbers: dict[tuple[Hashable, Scope], int] = {}
        self._lists: Groups[int, list[Node]] = Groups(list)

    def fork(self) -> NodeIndex:
        fork = NodeIndex()
        fork._entries, fork._numbers = self._entries.copy(), self._numbers.copy()
        fork._lists = self._lists.fork()
        return fork

    def key(self, node: Node) -> Hashable:
        return self._entries[node.id][0] if node.id in self._entries else None

    def find(self, key: Hashable, scope: Scope) -> Sequence[Node]:
        return self._lists.get(self._numbers.get((key, scope), -1), ())

    def put(self, node: Node, key: Hashable) -> None:
        """File `node` under `key` alone, or under nothing if that is None."""
        if node.id in self._entries:
            old_key, old, number = self._entries.pop(node.id)
            nodes = self._lists.edit(number)
            del nodes[bisect_left(nodes, old.position, key=_POSITION)]
            if not nodes:
                self._lists.drop(self._numbers.pop((old_key, old.scope)))
        if key is not None:
            number = self._numbers.setdefault((key, node.scope), next(_NUMBERS))
            insort(self._lists.edit(number), node, key=_POSITION)
            self._entries[node.id] = (key, node, number)
