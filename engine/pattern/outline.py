"""An index of patterns, so that a run need not try each rule at each node.

A node's outline is its op and the ops that make its operands. Most patterns are ruled out by
that alone, and a model has few distinct outlines. Only the matcher says that a pattern fits.
"""

from __future__ import annotations

from collections.abc import Sequence

from engine.model import COMMUTATIVE, Graph, Node
from engine.pattern import tree
from engine.pattern.tree import Pattern

Outline = tuple[str | None, ...]
_OPERANDS = 5  # further ones would only multiply the outlines


def outline(graph: Graph, node: Node) -> Outline:
    """It depends on `node.inputs`. An input of the graph has the op "", an absent one None."""
    kinds: list[str | None] = [node.kind]
    for name in node.inputs[:_OPERANDS]:
        producer = graph.producer(name)
        kinds.append(producer.kind if producer else "" if name else None)
    return tuple(kinds)


def may_fit(pattern: Pattern, outline: Outline) -> bool:
    """False only if the matcher would fail at every node with this outline."""
    kind, *operands = outline
    orders = [operands, operands[::-1]] if kind in COMMUTATIVE else [operands]
    ops = (op for op in tree.top_ops(pattern.roots[0]) if op.may_come_from(kind or ""))
    return any(_operands_may_fit(op, order) for op in ops for order in orders)


def _operands_may_fit(op: tree.Op, kinds: Sequence[str | None]) -> bool:
    parts = list(op.inputs)
    if parts and isinstance(parts[-1], tree.Star):
        parts += parts[-1:] * len(kinds)
    pairs = zip(parts, kinds, strict=False)
    return all(kind is None or part.may_come_from(kind) for part, kind in pairs)
