"""When a node with very many inputs need not be inferred again after a step on one of them."""

from __future__ import annotations

from engine.model import Fact, Graph, Node

_VARIADIC = frozenset({"Concat", "Sum", "Mean", "Max", "Min"})


def ignores_content(node: Node) -> bool:
    """Whether its facts follow from the dtypes and shapes of its operands alone."""
    return node.is_wide and node.kind in _VARIADIC


def are_alike(a: Fact | None, b: Fact) -> bool:
    """Whether both have a known dtype, and differ in their content at most."""
    if a is None or a.dtype is None or b.dtype is None:
        return False
    return bool(a._replace(content=None) == b._replace(content=None))


def keeps_its_facts(graph: Graph, old: Node, new: Node) -> bool:
    """Whether the operands of `new`, a rewired copy, are known to be like those of `old`."""
    if not (ignores_content(new) and new.is_wide_copy_of(old)):
        return False
    return all(are_alike(graph.fact(a), graph.fact(b)) for a, b in new.changed_inputs(old))
