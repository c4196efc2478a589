"""Where names give no modules, cut the nodes into blocks at the graph's narrow places."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from engine.model import Graph, Node

_MOST_LOOSE = 40  # so many nodes can be read without blocks
_LEAST, _MOST = 5, 30  # nodes in a block
_MOST_SIDE_BY_SIDE = 12


def blocks(graph: Graph, nodes: Sequence[Node]) -> Iterator[tuple[Node, tuple[str, ...]]]:
    """Each of `nodes`, which are in running order, with its part and its block."""
    if len(nodes) <= _MOST_LOOSE:
        yield from ((node, ()) for node in nodes)
        return
    spans = list(pairwise(_cuts(nodes, _widths(graph, nodes))))
    in_a_part = math.ceil(math.sqrt(len(spans))) if len(spans) > _MOST_SIDE_BY_SIDE else 0
    for index, (start, end) in enumerate(spans):
        part = [f"part {index // in_a_part + 1}"] if in_a_part else []
        yield from ((node, (*part, f"block {index + 1}")) for node in nodes[start:end])


def _widths(graph: Graph, nodes: Sequence[Node]) -> list[int]:
    """After each node, how many values are still to be read by later ones."""
    places = {node.id: place for place, node in enumerate(nodes)}
    changes = [0] * len(nodes)
    for place, node in enumerate(nodes):
        for name in node.outputs:
            last = max((places.get(id, place) for id in graph.readers(name)), default=place)
            changes[place] += 1
            changes[last] -= 1
    return list(accumulate(changes))


def _cuts(nodes: Sequence[Node], widths: list[int]) -> list[int]:
    """At the narrowest place in reach. Of several, one before an op like the block's first."""
    cuts = [0]
    while (start := cuts[-1]) + _MOST < len(nodes):
        reach = range(start + _LEAST, start + _MOST)
        cuts.append(min(reach, key=lambda c: (widths[c - 1], nodes[c].kind != nodes[start].kind)))
    return [*cuts, len(nodes)]
