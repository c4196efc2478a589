"""A patch: nodes out, nodes in. The only code that changes a graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from onnx import ModelProto

from engine.model import Graph, Node, Scope
from engine.shapes import (
    Changes,
    ignores_content,
    infer_anew,
    infer_changes,
    infer_pinned,
    keeps_its_facts,
)

_HEAVY_BYTES = 2**22


class Alone(NamedTuple):
    """Another tool's change, made to the original model, so that no earlier error is in it."""

    graph: Graph
    patch: Patch  # for checking; it cannot be applied
    problem: str | None = None  # what keeps a runtime from loading its nodes


@dataclass(eq=False)
class Patch:
    """Valid for the graph as it was when the patch was made, and for no other."""

    scope: Scope
    matched: Sequence[Node]  # what the rule looked at, in running order
    removed: Sequence[Node]  # the replaced nodes and all that they leave dead, constants included
    added: Sequence[Node]
    rewired: Sequence[tuple[Node, Node]]  # (old, new): nodes that stay, reading other names
    replaced: Sequence[tuple[str, str]]  # (a value, the value that takes its place)
    planned: Sequence[Node]  # `added`, in the names that `replaced` uses
    next_ids: tuple[int, int]
    graph_version: int
    facts_before: Changes = field(default_factory=dict)
    facts_after: Changes | None = None
    headers: tuple[ModelProto, ModelProto] | None = None  # (old, new): opsets and functions
    is_approximate: bool = False  # inexact on purpose, by no stated amount
    pins: tuple[Mapping[str, int], Mapping[str, int]] | None = None  # (old, new); no node changes
    mains: tuple[Scope, Scope] | None = None  # (old, new): other inputs and outputs
    alone: Alone | None = None  # what is checked in its place

    @property
    def old_nodes(self) -> list[Node]:
        return [*self.removed, *(old for old, _ in self.rewired)]

    @property
    def new_nodes(self) -> list[Node]:
        return [*self.added, *(new for _, new in self.rewired)]

    @property
    def is_global(self) -> bool:
        """Whether it changes what holds for every node: opsets, functions, dims or inputs."""
        return bool(self.headers or self.pins or self.mains)

    @property
    def is_heavy(self) -> bool:
        """Whether it brings weights that are too large to keep without need."""
        return sum(node.tensor.array.nbytes for node in self.added if node.tensor) >= _HEAVY_BYTES

    def without_weights(self) -> Patch:
        """For listing only. It is valid for no graph, so the rule runs again when it is picked."""
        return replace(self, added=(), planned=(), graph_version=-1)

    def apply(self, graph: Graph) -> None:
        if self.facts_after is not None:
            travel(graph, [], [self])
            return
        old_nodes, new_nodes = self.old_nodes, self.new_nodes
        alike = {new for old, new in self.rewired if keeps_its_facts(graph, old, new)}
        if self.headers:
            graph.set_header(self.headers[1])
        graph.exchange(old_nodes, new_nodes)
        graph.next_id = self.next_ids[1]
        gone = _values(old_nodes) - _values(new_nodes)
        # A formula may know more of a constant than its fact says, as with Resize's scales.
        constants = (node.outputs[0] for node in self.added if node.tensor)
        readers = (node for name in constants for node in graph.readers(name).values())
        readers = (node for node in readers if not ignores_content(node))
        if self.mains:
            graph.set_main(self.mains[1])
            self.facts_before = infer_anew(graph)
        elif self.pins:
            graph.pinned = self.pins[1]
            self.facts_before = infer_pinned(graph)
        else:
            self.facts_before = infer_changes(graph, gone, {*new_nodes, *readers} - alike)
        self.facts_after = {name: graph.facts.get(name) for name in self.facts_before}
        graph.index_sizes([*self.facts_after, *_values(new_nodes)])

    def after(self, graph: Graph) -> Graph:
        """A fork of `graph` with this patch applied."""
        self.apply(fork := graph.fork())
        return fork

    def before(self, graph: Graph) -> Graph:
        """A fork of `graph`, to which this patch was the last one applied, without it."""
        self.undo(fork := graph.fork())
        return fork

    def undo(self, graph: Graph) -> None:
        travel(graph, [self], [])


def _values(nodes: list[Node]) -> set[str]:
    inner = (name for node in nodes for body in node.bodies.values() for name in body.inputs)
    return {name for node in nodes for name in node.outputs if name}.union(inner)


def travel(graph: Graph, undone: Sequence[Patch], redone: Sequence[Patch]) -> None:
    """Undo some patches, then apply others again, as one change.

    A node that comes and goes on the way never touches the graph.
    """
    moves = [(p.new_nodes, p.old_nodes, p.facts_before, p.next_ids[0]) for p in undone]
    moves += [(p.old_nodes, p.new_nodes, p.facts_after or {}, p.next_ids[1]) for p in redone]
    headers = [p.headers[0] for p in undone if p.headers]
    if headers := headers + [p.headers[1] for p in redone if p.headers]:
        graph.set_header(headers[-1])
    pins = [p.pins[0] for p in undone if p.pins] + [p.pins[1] for p in redone if p.pins]
    graph.pinned = pins[-1] if pins else graph.pinned
    mains = [p.mains[0] for p in undone if p.mains] + [p.mains[1] for p in redone if p.mains]
    if mains:
        graph.set_main(mains[-1])
    balance: Counter[Node] = Counter()
    facts: Changes = {}
    for going, coming, changes, next_id in moves:
        for node in going:
            balance[node] -= 1
        balance.update(coming)
        facts.update(changes)
        graph.next_id = next_id
    added = [node for node, count in balance.items() if count > 0]
    graph.exchange([node for node, count in balance.items() if count < 0], added)
    for name, fact in facts.items():
        if fact is None:
            graph.facts.pop(name, None)
        else:
            graph.facts[name] = fact
    graph.index_sizes([*facts, *_values(added)])
