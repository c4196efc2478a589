"""The graph: immutable nodes in a few tables.

A change takes nodes out and puts nodes in, so swapping the two lists undoes it exactly.
Value names are unique in the whole model, so the bodies of If, Loop and Scan share the tables.
"""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import onnx

from engine.model.dims import Size, lower_bound
from engine.model.fact import NOTHING_KNOWN, Fact
from engine.model.groups import Groups
from engine.model.node import Node, Position, Scope
from engine.model.node_index import NodeIndex
from engine.model.opsets import stated_attributes
from engine.model.tensor import Tensor

COMMUTATIVE = frozenset(
    {"Add", "Mul", "Sum", "Mean", "Max", "Min", "Equal"}
    | {"And", "Or", "Xor", "BitwiseAnd", "BitwiseOr", "BitwiseXor"}
)
_VERSIONS = itertools.count()
_INSIDE = -(2**62)  # sorts a body before any node that was placed right behind its owner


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
        self.stated_types: dict[str, bytes] = {}  # the file's TypeProtos, with their shapes
        self.stated_dims: dict[tuple[str, int], str] = {}  # value_info's names, by value and axis
        self.loaded_names: set[str] = set()
        self.loaded_bytes = 0  # of the constants
        self.converted_from: Graph | None = None  # the model as it was given, at another opset
        self.seeds: dict[int, int] = {}  # by id: a random node's id in that model
        self.pinned: Mapping[str, int] = {}  # the input dims that steps have given a fixed size
        self.nonzero: frozenset[Size] = (
            frozenset()
        )  # the model as loaded fails if one of these is 0
        self.annotated: frozenset[str] = (
            frozenset()
        )  # the values that quantisation annotations name
        self.doc_strings: Mapping[str, str] = {}  # of weights and other values, by name
        self.next_id = 0
        self._make_tables()

    def _make_tables(self) -> None:
        self.node_count = 0  # constants not counted
        self.version = next(_VERSIONS)  # a fork has the same one, until either of them changes
        self._by_signature, self._by_sizes = NodeIndex(), NodeIndex()
        self._unsigned: set[int] = set()  # filed when the index is next used, not on every jump
        self._unsized: set[str] = set()
        self._producers: dict[str, Node] = {}
        self._readers: Groups[str, dict[int, Node]] = Groups(dict)
        self._members: Groups[Scope, dict[int, Node]] = Groups(dict)
        self._outputs: Counter[str] = Counter(self.main.outputs)
        self._wide: set[int] = set()  # `_readers` may hold earlier copies of these nodes
        self._siblings: defaultdict[str, dict[str, list[Node]]] = defaultdict(dict)  # by op, value

    def __reduce__(self) -> tuple[Any, ...]:
        """For another process, which makes the tables anew."""
        state = {name: value for name, value in vars(self).items() if name[0] != "_"}
        return _restored, (state | {"nodes": list(self.nodes.values())},)

    def set_header(self, header: onnx.ModelProto) -> None:
        self.header = header  # opsets, functions and metadata; no graph
        imports = [*(i for f in header.functions for i in f.opset_import), *header.opset_import]
        self.imports = {plain_domain(each.domain): each.version for each in imports}
        self.opsets = self.opsets | self.imports
        self.opset = self.opsets.get("", 0)
        self.functions = {(f.domain, f.name, f.overload): f for f in header.functions}

    def set_main(self, main: Scope) -> None:
        self._outputs.subtract(self.main.outputs)
        self._outputs.update(main.outputs)
        self.main = main

    @property
    def is_between_opsets(self) -> bool:
        """Whether it has nodes of two opsets, so that it can be neither run nor saved."""
        return any(n.opset and n.opset != self.opsets[n.domain] for n in self.nodes.values())

    def fork(self) -> Graph:
        """A graph that changes independently of this one. The two share nodes and weights."""
        fork = object.__new__(Graph)
        vars(fork).update(vars(self))
        fork.nodes, fork.facts = self.nodes.copy(), self.facts.copy()
        fork._producers, fork._outputs = self._producers.copy(), self._outputs.copy()
        fork._readers, fork._members = self._readers.fork(), self._members.fork()
        fork._by_signature, fork._by_sizes = self._by_signature.fork(), self._by_sizes.fork()
        fork._unsigned, fork._unsized = self._unsigned.copy(), self._unsized.copy()
        fork._wide, fork._siblings = self._wide.copy(), defaultdict(dict)
        return fork

    @property
    def weight_bytes(self) -> int:
        tensors = {*self.main.defaults.values(), *(node.tensor for node in self.nodes.values())}
        return sum(each.array.nbytes for each in tensors if each)

    def producer(self, value: str) -> Node | None:
        return self._producers.get(value)

    def constant(self, value: str) -> Tensor | None:
        node = self._producers.get(value)
        return node.tensor if node else None

    def operands(self, values: Iterable[str]) -> Iterator[Hashable]:
        """Each value's name or, since equal constants are one operand, its tensor."""
        return (self.constant(name) or name for name in values)

    def fact(self, value: str) -> Fact:
        return self.facts.get(value, NOTHING_KNOWN)

    def readers(self, value: str) -> Mapping[int, Node]:
        """The nodes that read `value`, by id and in no fixed order, those in bodies included."""
        found = self._readers.get(value, {})
        if self._wide and (wide := found.keys() & self._wide):
            return found | {id: self.nodes[id] for id in wide}
        return found

    def is_output(self, value: str) -> bool:
        """Whether `value` leaves the main graph or a body."""
        return self._outputs.get(value, 0) > 0

    def keeps_name(self, value: str) -> bool:
        """Whether the file refers to `value` outside its nodes, so that no step may take it."""
        return self.is_output(value) or value in self.annotated

    def is_positive(self, size: Size) -> bool:
        """Whether `size` is over 0 in every run that does not fail."""
        return lower_bound(size, self.nonzero) > 0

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
        known = self._siblings[op_type]
        if value not in known:
            readers = (node for node in self.readers(value).values() if node.op_type == op_type)
            known[value] = sorted(readers, key=self.order)
        return known[value]

    def exchange(self, removed: Sequence[Node], added: Sequence[Node]) -> None:
        self.version = next(_VERSIONS)
        links: dict[Node, Iterable[str]] = {}  # of a wide node and its copy, the inputs that differ
        wide = {node.id: node for node in removed if node.is_wide}
        for new in added:
            if (old := wide.get(new.id)) and new.is_wide_copy_of(old):
                changed = new.changed_inputs(old)
                links[old] = {name for name, _ in changed}.difference(new.inputs)
                links[new] = [name for _, name in changed]
                self._siblings.pop(new.op_type, None)
        for node in removed:
            self._remove(node, links.get(node, node.inputs))
        for node in added:
            self._add(node, links.get(node, node.inputs))
        self._unsigned.update(node.id for node in added)
        for node in (*removed, *added):
            if node.tensor:  # signatures look up constants
                self._unsigned.update(self.readers(node.outputs[0]))

    def index_sizes(self, values: Iterable[str]) -> None:
        """Note that the facts or the producers of `values` have changed."""
        self._unsized.update(values)

    @property
    def by_signature(self) -> NodeIndex:
        """Nodes of equal op, attributes and leading operands."""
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

    def _add(self, node: Node, inputs: Iterable[str]) -> None:
        self.nodes[node.id] = node
        if node.is_wide:
            self._wide.add(node.id)
        self.node_count += node.tensor is None
        self._members.edit(node.scope)[node.id] = node
        for name in filter(None, node.outputs):
            self._producers[name] = node
        for name in filter(None, inputs):
            self._readers.edit(name)[node.id] = node
            self._siblings[node.op_type].pop(name, None)
        for body in node.bodies.values():
            self._outputs.update(body.outputs)

    def _remove(self, node: Node, inputs: Iterable[str]) -> None:
        del self.nodes[node.id]
        self._wide.discard(node.id)
        self.node_count -= node.tensor is None
        _discard(self._members, node.scope, node)
        self._by_signature.put(node, None)
        self._by_sizes.put(node, None)
        for name in node.outputs:
            self._producers.pop(name, None)
        for name in set(inputs) - {""}:
            _discard(self._readers, name, node)
            self._siblings[node.op_type].pop(name, None)
        for body in node.bodies.values():
            self._outputs.subtract(body.outputs)

    def _signature(self, node: Node) -> Hashable:
        operands = list(self.operands(node.leading_inputs))
        if len(operands) == 2 and node.kind in COMMUTATIVE:
            operands = [frozenset(operands)]
        stated = stated_attributes(node, self.opsets)
        sizes = len(node.inputs), len(node.outputs)
        return (node.op_type, node.domain, node.tensor, stated, sizes, *operands)


def _restored(state: dict[str, Any]) -> Graph:
    graph = object.__new__(Graph)
    vars(graph).update(state, nodes={})
    graph._make_tables()
    graph.exchange((), state["nodes"])
    graph.index_sizes(graph.facts)
    return graph


def _discard(table: Groups[Any, dict[int, Node]], key: Hashable, node: Node) -> None:
    entry = table.edit(key)
    del entry[node.id]
    if not entry:
        table.drop(key)


def plain_domain(name: str) -> str:
    """ONNX's own domain has two names."""
    return "" if name == "ai.onnx" else name
