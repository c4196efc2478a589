"""The graph: immutable nodes in a few tables.

A change takes nodes out and puts nodes in, so swapping the two lists undoes it exactly.
Value names are unique in the whole model, so the bodies of If, Loop and Scan share the tables.
"""

from __future__ import annotations

import copy
import itertools
import operator
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import onnx

from engine.model.fact import NOTHING_KNOWN, Fact
from engine.model.groups import Groups
from engine.model.node_index import NodeIndex
from engine.model.opsets import stated_attributes
from engine.model.tensor import Tensor

Position = tuple[int, ...]
COMMUTATIVE = frozenset(
    {"Add", "Mul", "Sum", "Mean", "Max", "Min", "Equal"}
    | {"And", "Or", "Xor", "BitwiseAnd", "BitwiseOr", "BitwiseXor"}
)
_WIDE = 64
_VERSIONS = itertools.count()
_INSIDE = -(2**62)  # sorts a body before any node that was placed right behind its owner


@dataclass(eq=False)
class Scope:
    """The main graph, or one body of a control-flow node."""

    header: onnx.GraphProto  # name, declared inputs and outputs; no nodes and no weights
    parent: Scope | None = None
    owner: int = -1
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    defaults: dict[str, Tensor] = field(default_factory=dict)  # inputs that a caller may leave out

    def lineage(self) -> list[Scope]:
        """The scopes from the main graph down to this one."""
        return [*self.parent.lineage(), self] if self.parent else [self]


@dataclass(eq=False, slots=True)
class Node:
    """One op. Never changed once in a graph: a rewired copy keeps the `id`.

    Every constant, whether it was a Constant node or an initializer, is a node with a `tensor`.
    Constants belong to the main graph; saving moves them to where they are read.
    """

    id: int
    name: str
    op_type: str
    inputs: tuple[str, ...]  # "" is an optional input that was left out
    outputs: tuple[str, ...]
    scope: Scope
    position: Position  # within the scope, producers sort before their readers
    attrs: Mapping[str, Any] = field(default_factory=dict)
    domain: str = ""
    bodies: Mapping[str, Scope] = field(default_factory=dict)
    tensor: Tensor | None = None
    extras: bytes = b""  # a NodeProto with the doc string, metadata, overload and devices
    opset: int = 0  # set while a model moves to another opset, on the nodes that are there already
    kind: str = field(init=False)  # the op type, with its domain unless that is ONNX's own

    def __post_init__(self) -> None:
        self.kind = f"{self.domain}.{self.op_type}" if self.domain else self.op_type

    @property
    def label(self) -> str:
        """What messages call this node."""
        return self.name or next(filter(None, self.outputs), self.op_type)

    @property
    def is_wide(self) -> bool:
        """Whether it has so many inputs that a step on one of them should not visit the others."""
        return len(self.inputs) > _WIDE

    def is_wide_copy_of(self, old: Node) -> bool:
        """Whether it is wide, and is `old` but for the names of some inputs."""
        mine, theirs = ((n.kind, len(n.inputs), n.outputs, n.position) for n in (self, old))
        return self.is_wide and mine == theirs and self.attrs is old.attrs

    def changed_inputs(self, old: Node) -> list[tuple[str, str]]:
        """(old name, new name) of each input in which this node differs from its earlier copy."""
        differs = map(operator.ne, old.inputs, self.inputs)
        return list(itertools.compress(zip(old.inputs, self.inputs, strict=True), differs))

    def __repr__(self) -> str:
        return f"{', '.join(self.outputs)} = {self.kind}({', '.join(self.inputs)})"


class Graph:
    """A whole model. Only `engine.rewrite.patch` changes one after it is loaded."""

    def __init__(self, header: onnx.ModelProto, main: Scope) -> None:
        self.main = main
        self.opsets: dict[str, int] = {}  # the imports, and other domains that rules build nodes of
        self.set_header(header)
        self.file_names: dict[str, str] = {}  # of the values that were renamed to be unique
        self.dangling: list[str] = []  # values that nothing makes, in a model opened leniently
        self.nodes: dict[int, Node] = {}
        self.facts: dict[str, Fact] = {}
        self.declared: dict[str, Fact] = {}  # the file's own types, for ops that we do not know
        self.loaded_names: set[str] = set()
        self.loaded_bytes = 0  # of the constants
        self.converted_from: Graph | None = None  # the model as it was given, at another opset
        self.seeds: dict[int, int] = {}  # by id: a random node's id in that model
        self.pinned: Mapping[str, int] = {}  # the input dims that steps have given a fixed size
        self.next_id = 0
        self.node_count = 0  # constants not counted
        self.version = next(_VERSIONS)  # a fork has the same one, until either of them changes
        self._by_signature, self._by_sizes = NodeIndex(), NodeIndex()
        self._unsigned: set[int] = set()  # filed when the index is next used, not on every jump
        self._unsized: set[str] = set()
        self._producers: dict[str, Node] = {}
        self._readers: Groups[str, dict[int, Node]] = Groups(dict)
        self._members: Groups[Scope, dict[int, Node]] = Groups(dict)
        self._outputs: Counter[str] = Counter(main.outputs)
        self._siblings: dict[tuple[str, str], list[Node]] = {}

    def set_header(self, header: onnx.ModelProto) -> None:
        self.header = header  # opsets, functions and metadata; no graph
        imports = [*(i for f in header.functions for i in f.opset_import), *header.opset_import]
        self.imports = {plain_domain(each.domain): each.version for each in imports}
        self.opsets = self.opsets | self.imports
        self.opset = self.opsets.get("", 0)
        self.functions = {(f.domain, f.name, f.overload): f for f in header.functions}

    @property
    def is_between_opsets(self) -> bool:
        """Whether it has nodes of two opsets, so that it can be neither run nor saved."""
        return any(n.opset and n.opset != self.opsets[n.domain] for n in self.nodes.values())

    def fork(self) -> Graph:
        """A graph that changes independently of this one. The two share nodes and weights."""
        twin = copy.copy(self)
        twin.nodes, twin.facts = self.nodes.copy(), self.facts.copy()
        twin._producers, twin._outputs = self._producers.copy(), self._outputs.copy()
        twin._readers, twin._members = self._readers.fork(), self._members.fork()
        twin._by_signature, twin._by_sizes = self._by_signature.fork(), self._by_sizes.fork()
        twin._unsigned, twin._unsized = self._unsigned.copy(), self._unsized.copy()
        twin._siblings = {}
        return twin

    def producer(self, value: str) -> Node | None:
        return self._producers.get(value)

    def constant(self, value: str) -> Tensor | None:
        node = self._producers.get(value)
        return node.tensor if node else None

    def fact(self, value: str) -> Fact:
        return self.facts.get(value, NOTHING_KNOWN)

    def readers(self, value: str) -> Mapping[int, Node]:
        """The nodes that read `value`, by id and in no fixed order, those in bodies included."""
        return self._readers.get(value, {})

    def is_output(self, value: str) -> bool:
        """Whether `value` leaves the main graph or a body."""
        return self._outputs.get(value, 0) > 0

    def output_count(self, value: str) -> int:
        return self._outputs.get(value, 0)

    def is_read(self, value: str) -> bool:
        return value in self._readers or self.is_output(value)

    def members(self, scope: Scope) -> list[Node]:
        """The nodes directly in `scope`, in running order."""
        return sorted(self._members.get(scope, {}).values(), key=lambda node: node.position)

    def walk(self, scope: Scope | None = None) -> Iterator[Node]:
        """Every node in running order, each followed by the nodes of its bodies."""
        for node in self.members(scope or self.main):
            yield node
            yield from self.nested(node)

    def nested(self, node: Node) -> Iterator[Node]:
        for body in node.bodies.values():
            yield from self.walk(body)

    def order(self, node: Node) -> Position:
        """A key that sorts nodes of any scopes as `walk` yields them."""
        if node.scope.parent is None:
            return node.position
        owner = self.nodes[node.scope.owner]
        body = list(owner.bodies.values()).index(node.scope)
        return (*self.order(owner), _INSIDE, body, *node.position)

    def lift(self, node: Node, scope: Scope) -> Node | None:
        """The member of `scope` that is `node` or holds it in a body."""
        while node.scope is not scope:
            if node.scope.parent is None:
                return None
            node = self.nodes[node.scope.owner]
        return node

    def reads(self, node: Node) -> list[str]:
        """The node's inputs, and the outer values that its bodies read."""
        names = [name for name in node.inputs if name]
        for body in node.bodies.values():
            members = self.members(body)
            inner = {*body.inputs, *(name for each in members for name in each.outputs)}
            wanted = [*(name for each in members for name in self.reads(each)), *body.outputs]
            names += [name for name in wanted if name not in inner]
        return names

    def siblings(self, value: str, op_type: str) -> Sequence[Node]:
        """The readers of `value` that are of one op, in order."""
        if (value, op_type) not in self._siblings:
            readers = (node for node in self.readers(value).values() if node.op_type == op_type)
            self._siblings[value, op_type] = sorted(readers, key=self.order)
        return self._siblings[value, op_type]

    def exchange(self, removed: Sequence[Node], added: Sequence[Node]) -> None:
        self.version = next(_VERSIONS)
        wide = {node.id: node for node in removed if node.is_wide}
        kept = {n.id: n.inputs for n in added if n.id in wide and n.kind == wide[n.id].kind}
        for node in removed:
            self._remove(node, kept.get(node.id, ()))
        for node in added:
            self._add(node)
        self._unsigned.update(node.id for node in added)
        for node in (*removed, *added):
            if node.tensor:  # signatures look up constants
                self._unsigned.update(self.readers(node.outputs[0]))

    def index_sizes(self, values: Iterable[str]) -> None:
        """Note that the facts or the producers of `values` have changed."""
        self._unsized.update(values)

    @property
    def by_signature(self) -> NodeIndex:
        """Nodes of equal op, attributes and operands."""
        while self._unsigned:
            if node := self.nodes.get(self._unsigned.pop()):
                self._by_signature.put(node, self._signature(node))
        return self._by_signature

    @property
    def by_sizes(self) -> NodeIndex:
        """Nodes whose result is the same vector of symbolic sizes."""
        while self._unsized:
            name = self._unsized.pop()
            if (node := self._producers.get(name)) and len(node.outputs) == 1 and not node.tensor:
                fact = self.fact(name)
                self._by_sizes.put(node, fact if fact.content else None)
        return self._by_sizes

    def _add(self, node: Node) -> None:
        self.nodes[node.id] = node
        self.node_count += node.tensor is None
        self._members.edit(node.scope)[node.id] = node
        for name in filter(None, node.outputs):
            self._producers[name] = node
        for name in filter(None, node.inputs):
            self._readers.edit(name)[node.id] = node
            self._siblings.pop((name, node.op_type), None)
        for body in node.bodies.values():
            self._outputs.update(body.outputs)

    def _remove(self, node: Node, still_read: Iterable[str]) -> None:
        del self.nodes[node.id]
        self.node_count -= node.tensor is None
        _discard(self._members, node.scope, node)
        self._by_signature.put(node, None)
        self._by_sizes.put(node, None)
        for name in node.outputs:
            self._producers.pop(name, None)
        for name in set(node.inputs).difference(still_read, [""]):
            _discard(self._readers, name, node)
            self._siblings.pop((name, node.op_type), None)
        for body in node.bodies.values():
            self._outputs.subtract(body.outputs)

    def _signature(self, node: Node) -> Hashable:
        made = zip(node.inputs, map(self._producers.get, node.inputs), strict=True)
        operands: list[Hashable] = [(maker and maker.tensor) or name for name, maker in made]
        if len(operands) == 2 and node.kind in COMMUTATIVE:
            operands = [frozenset(operands)]
        stated = stated_attributes(node, self.opsets)
        return (node.op_type, node.domain, node.tensor, stated, len(node.outputs), *operands)


def _discard(table: Groups[Any, dict[int, Node]], key: Hashable, node: Node) -> None:
    entry = table.edit(key)
    del entry[node.id]
    if not entry:
        table.drop(key)


def plain_domain(name: str) -> str:
    """ONNX's own domain has two names."""
    return "" if name == "ai.onnx" else name
