"""A cone: the nodes that compute some values, back to where the graph is cut."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from engine.model.graph import Graph
from engine.model.node import Node


class Cone(NamedTuple):
    nodes: list[Node]  # in running order, with constants and without the nodes of their bodies
    inputs: list[str]

    @property
    def ops(self) -> list[Node]:
        return [node for node in self.nodes if not node.tensor]


def cone(graph: Graph, tips: Iterable[Node], is_cut: Callable[[str], bool]) -> Cone:
    nodes, inputs = dict.fromkeys(tips), {}
    waiting = [name for node in nodes for name in graph.reads(node)]
    while waiting:
        producer = graph.producer(name := waiting.pop())
        if producer is None or is_cut(name):
            inputs[name] = True
        elif producer not in nodes:
            nodes[producer] = None
            waiting += graph.reads(producer)
    return Cone(sorted(nodes, key=graph.order), list(inputs))


def with_bodies(graph: Graph, nodes: Iterable[Node]) -> list[Node]:
    return [each for node in nodes for each in (node, *graph.nested(node))]
