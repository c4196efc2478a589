"""Which nodes of a graph to draw. However large the graph is, they are few."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Container, Iterable, Iterator
from itertools import chain, islice

from engine.model import Graph, Node

_MOST_NEIGHBOURS = 8  # above, and as many below
_MOST_READERS = 3  # of one value, as neighbours
_MOST_FOLLOWED = 12  # readers of one value, as a window grows


def neighbours(
    graph: Graph, nodes: Collection[Node], operands: Iterable[str] = (), minor: Container[Node] = ()
) -> list[Node]:
    """A few of the nodes that feed `nodes` or produce `operands`, and a few that read `nodes`.

    What reads a `minor` node is only included if it is the one reader.
    """
    inside = {node.id for node in nodes}
    wanted = [*operands, *(name for node in nodes for name in node.inputs)]
    producers = filter(None, map(graph.producer, wanted))
    above = dict.fromkeys(node for node in producers if not (node.tensor or node.id in inside))
    below: dict[Node, None] = {}
    for name, producer in {name: node for node in nodes for name in node.outputs}.items():
        readers = [each for id, each in graph.readers(name).items() if id not in inside]
        most = 1 if producer in minor else _MOST_READERS
        most -= len(readers) > most  # to make room for the note that counts the rest
        below.update(dict.fromkeys(heapq.nsmallest(most, readers, key=graph.order)))
    return [*islice(above, _MOST_NEIGHBOURS), *islice(below, _MOST_NEIGHBOURS)]


def shown_at(graph: Graph, node: Node) -> Node:
    """The node in whose box `node` is seen: a constant is folded into its readers."""
    if not node.tensor or graph.is_output(node.outputs[0]):
        return node
    return min(graph.readers(node.outputs[0]).values(), key=graph.order, default=node)


def window(graph: Graph, centre: Node | None, size: int) -> list[Node]:
    """Grow from `centre`, always by the neighbour that runs closest in time to it.

    Breadth first, a mask that every layer reads would bring in a shred of each layer.
    Room that is left goes to the parts which are not joined to `centre`.
    """
    nodes = [node for node in graph.walk() if _has_box(graph, node)]
    if len(nodes) <= size:
        return nodes
    places = {node: place for place, node in enumerate(nodes)}
    start = places[shown_at(graph, centre)] if centre else 0
    found: dict[int, Node] = {}
    waiting, unjoined = [(0, start)], iter(range(len(nodes)))
    while len(found) < size:
        place = heapq.heappop(waiting)[1] if waiting else next(unjoined)
        if place not in found:
            found[place] = nodes[place]
            for near in (places[n] for n in _adjacent(graph, nodes[place]) if n in places):
                heapq.heappush(waiting, (0 if place == start else abs(near - start), near))
    return list(found.values())


def _has_box(graph: Graph, node: Node) -> bool:
    value = node.outputs[0] if node.tensor else ""
    return not node.tensor or graph.is_output(value) or not graph.readers(value)


def _adjacent(graph: Graph, node: Node) -> Iterator[Node]:
    results = (name for body in node.bodies.values() for name in body.outputs)
    yield from filter(None, map(graph.producer, chain(node.inputs, results)))
    for name in node.outputs:
        if node.scope.parent and name in node.scope.outputs:
            yield graph.nodes[node.scope.owner]
        yield from heapq.nsmallest(_MOST_FOLLOWED, graph.readers(name).values(), key=graph.order)
