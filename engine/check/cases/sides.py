"""The two tiny models of a patch: the nodes before it, and the nodes after it."""

from __future__ import annotations

from collections.abc import Iterable

from engine.model import Dim, Fact, Graph, Node
from engine.rewrite import Patch
from engine.runtime import Fragment

_MOST_WIDENINGS = 8


def sides(graph: Graph, patch: Patch) -> tuple[Fragment, Fragment]:
    """Call this before the patch is applied.

    A rule may reach past its pattern, as to an earlier duplicate. The sides then grow upward until
    they start from the same data, so that both can be given other numbers.
    """
    if any(node.kind == "Scan" for node in patch.planned):  # its body must state its ranks
        facts, graph = patch.after(graph).facts, graph.fork()
        graph.facts = facts | graph.facts
    nodes = set(patch.matched)
    first = before, after = _sides(graph, patch, nodes)
    for _ in range(_MOST_WIDENINGS):
        old, new = data_inputs(before), data_inputs(after)
        if new <= old:
            return before, after
        producers = [node for name in old ^ new if (node := graph.producer(name))]
        if not producers:
            break
        nodes.add(max(producers, key=graph.order))
        before, after = _sides(graph, patch, nodes)
    return first


def data_inputs(fragment: Fragment) -> set[str]:
    """All inputs but the sizes, which stay right on other numbers of the same shapes."""
    return {name for name, fact in fragment.input_facts.items() if not holds_sizes(fact)}


def holds_sizes(fact: Fact) -> bool:
    symbols = (s for size in fact.content or () if isinstance(size, Dim) for s in size.symbols)
    return fact.content is not None and not any(s.kind == "value" and not s.args for s in symbols)


def _sides(graph: Graph, patch: Patch, nodes: set[Node]) -> tuple[Fragment, Fragment]:
    old, new = zip(*patch.replaced, strict=True)
    made = {name for node in patch.planned for name in node.outputs}
    read = {*new, *(name for node in patch.planned for name in node.inputs)} - made
    before = Fragment(graph, _leading_to(graph, old, nodes), old)
    return before, Fragment(graph, [*_leading_to(graph, read, nodes), *patch.planned], new)


def _leading_to(graph: Graph, values: Iterable[str], nodes: set[Node]) -> list[Node]:
    """Those of `nodes` that `values` depend on, in running order and with their bodies."""
    wanted, kept = set(values) - {""}, []
    for node in sorted(nodes, key=graph.order, reverse=True):
        if wanted.intersection(node.outputs):
            kept.append(node)
            wanted.update(graph.reads(node))
    return [each for node in reversed(kept) for each in (node, *graph.nested(node))]
