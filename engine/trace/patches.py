"""Patches as a trace holds them, and back. Nodes that are in the graph already go by their ids."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import onnx
from onnx import numpy_helper

from engine.model import Array, Graph, Node, Scope, Tensor, attributes
from engine.rewrite import Patch, with_interface
from engine.trace.format import Damaged, RecordedBody, RecordedNode, RecordedPatch, Wiring


class PatchWriter:
    """New weights gather in `tensors`, each of them once, and patches name them by number."""

    def __init__(self) -> None:
        self.tensors: dict[Tensor, int] = {}
        self._scopes: dict[Scope, str] = {}

    def learn_bodies(self, nodes: Sequence[Node]) -> None:
        self._scopes.update({b: f"{n.id}.{name}" for n in nodes for name, b in n.bodies.items()})

    def patch(self, patch: Patch) -> RecordedPatch:
        self.learn_bodies(patch.new_nodes)
        added = set(map(_wiring, patch.added))
        return RecordedPatch(
            scope=self._scopes.get(patch.scope, ""),
            matched=tuple(node.id for node in patch.matched),
            removed=tuple(node.id for node in patch.removed),
            added=tuple(map(self._node, patch.added)),
            rewired=tuple(Wiring(n.id, n.inputs, n.outputs, n.position) for _, n in patch.rewired),
            replaced=tuple(patch.replaced),
            planned=tuple(each for each in map(_wiring, patch.planned) if each not in added),
            next_id=patch.next_ids[1],
            header=patch.headers[1].SerializeToString() if patch.headers else None,
            approximate=patch.is_approximate,
            pinned=dict(patch.pins[1]) if patch.pins else None,
            main=self._body(patch.mains[1]) if patch.mains else None,
        )

    def _node(self, node: Node) -> RecordedNode:
        protos = (attributes.to_proto(*each) for each in node.attrs.items())
        return RecordedNode(
            node.id,
            node.inputs,
            node.outputs,
            node.position,
            op=node.op_type,
            domain=node.domain,
            name=node.name,
            scope=self._scopes.get(node.scope, ""),
            attributes=tuple(proto.SerializeToString() for proto in protos),
            bodies={name: self._body(body) for name, body in node.bodies.items()},
            extras=node.extras,
            tensor=self._number(node.tensor) if node.tensor else None,
            opset=node.opset,
        )

    def _body(self, body: Scope) -> RecordedBody:
        defaults = {name: self._number(tensor) for name, tensor in body.defaults.items()}
        return RecordedBody(body.header.SerializeToString(), defaults)

    def _number(self, tensor: Tensor) -> int:
        return self.tensors.setdefault(tensor, len(self.tensors) + 1)


def read_tensor(data: bytes) -> Tensor:
    try:
        return Tensor(_array(onnx.TensorProto.FromString(data)))
    except Exception as error:  # protobuf and numpy each have errors of their own
        raise Damaged("a tensor cannot be read") from error


def read_patch(patch: RecordedPatch, graph: Graph, tensors: Sequence[Tensor]) -> Patch:
    """The patch for `graph`. If the two do not fit, this may raise anything."""
    reader = _Reader(graph, dict(enumerate(tensors, 1)))
    added = {node.id: node for node in map(reader.node, patch.added)}
    planned = added | {each.id: _rewire(each, added) for each in patch.planned}
    read = Patch(
        scope=reader.scope(patch.scope),
        matched=[graph.nodes[id] for id in patch.matched],
        removed=[graph.nodes[id] for id in patch.removed],
        added=list(added.values()),
        rewired=[(graph.nodes[each.id], _rewire(each, graph.nodes)) for each in patch.rewired],
        replaced=list(patch.replaced),
        planned=list(planned.values()),
        next_ids=(graph.next_id, patch.next_id),
        graph_version=graph.version,
        headers=(graph.header, onnx.ModelProto.FromString(patch.header)) if patch.header else None,
        is_approximate=patch.approximate,
        pins=(graph.pinned, {**graph.pinned, **patch.pinned}) if patch.pinned else None,
    )
    return with_interface(read, graph, reader.body(patch.main, None, -1)) if patch.main else read


class _Reader:
    def __init__(self, graph: Graph, tensors: Mapping[int, Tensor]) -> None:
        self.graph, self.tensors = graph, tensors
        self.owners: dict[int, Node] = {}  # new nodes with bodies

    def scope(self, path: str) -> Scope:
        owner, _, body = path.partition(".")
        if not owner:
            return self.graph.main
        return (self.owners.get(int(owner)) or self.graph.nodes[int(owner)]).bodies[body]

    def node(self, recorded: RecordedNode) -> Node:
        id, scope = recorded.id, self.scope(recorded.scope)
        protos = map(onnx.AttributeProto.FromString, recorded.attributes)
        node = Node(
            id,
            recorded.name,
            recorded.op,
            recorded.inputs,
            recorded.outputs,
            scope,
            recorded.position or (),
            {proto.name: attributes.from_proto(proto, _array) for proto in protos},
            recorded.domain,
            {name: self.body(body, scope, id) for name, body in recorded.bodies.items()},
            None if recorded.tensor is None else self.tensors[recorded.tensor],
            onnx.NodeProto.FromString(recorded.extras).SerializeToString(),
            recorded.opset,
        )
        self.graph.opsets.setdefault(node.domain, 1)
        if node.bodies:
            self.owners[id] = node
        return node

    def body(self, body: RecordedBody, parent: Scope | None, owner: int) -> Scope:
        header = onnx.GraphProto.FromString(body.header)
        inputs, outputs = (tuple(v.name for v in side) for side in (header.input, header.output))
        defaults = {name: self.tensors[number] for name, number in body.defaults.items()}
        return Scope(header, parent, owner, inputs, outputs, defaults)


def _rewire(wiring: Wiring, nodes: Mapping[int, Node]) -> Node:
    node = nodes[wiring.id]
    position = node.position if wiring.position is None else wiring.position
    return replace(node, inputs=wiring.inputs, outputs=wiring.outputs, position=position)


def _wiring(node: Node) -> Wiring:
    return Wiring(node.id, node.inputs, node.outputs)


def _array(proto: onnx.TensorProto) -> Array:
    if proto.external_data:  # onnx would read whatever file it names
        raise Damaged("a tensor in it names a file")
    return numpy_helper.to_array(proto)
