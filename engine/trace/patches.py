"""Patches as JSON, and back. Nodes that are in the graph already go by their ids."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import onnx
from onnx import numpy_helper

from engine.model import Graph, Node, Scope, Tensor, attributes
from engine.rewrite import Patch
from engine.trace.fields import Damaged, Fields

Json = dict[str, Any]


class PatchWriter:
    """New weights gather in `tensors`, each of them once, and patches name them by number."""

    def __init__(self) -> None:
        self.tensors: dict[Tensor, int] = {}
        self._scopes: dict[Scope, str] = {}

    def learn_bodies(self, nodes: Sequence[Node]) -> None:
        self._scopes.update({b: f"{n.id}.{name}" for n in nodes for name, b in n.bodies.items()})

    def patch(self, patch: Patch) -> Json:
        self.learn_bodies(patch.added)
        added = {node.id: node for node in patch.added}
        renamed = (node for node in patch.planned if _wiring(node) != _wiring(added[node.id]))
        return _filled(
            scope=self._scopes.get(patch.scope),
            matched=[node.id for node in patch.matched],
            removed=[node.id for node in patch.removed],
            added=list(map(self._node, patch.added)),
            rewired=[_wiring(new) | {"position": new.position} for _, new in patch.rewired],
            replaced=patch.replaced,
            planned=list(map(_wiring, renamed)),
            next_id=patch.next_ids[1],
            header=patch.headers and _text(patch.headers[1]),
            tolerance=float(patch.tolerance),
            approximate=patch.is_approximate,
            pinned=patch.pins and dict(patch.pins[1]),
        )

    def _node(self, node: Node) -> Json:
        return _wiring(node) | _filled(
            op=node.op_type,
            domain=node.domain,
            name=node.name,
            scope=self._scopes.get(node.scope),
            position=node.position,
            attributes=[_text(attributes.to_proto(*each)) for each in node.attrs.items()],
            bodies={name: self._body(body) for name, body in node.bodies.items()},
            extras=base64.b64encode(node.extras).decode(),
            tensor=node.tensor and self._number(node.tensor),
            opset=node.opset,
        )

    def _body(self, body: Scope) -> Json:
        defaults = {name: self._number(tensor) for name, tensor in body.defaults.items()}
        return _filled(header=_text(body.header), defaults=defaults)

    def _number(self, tensor: Tensor) -> int:
        return self.tensors.setdefault(tensor, len(self.tensors) + 1)


def tensor_to_json(tensor: Tensor) -> str:
    return _text(tensor.to_proto())


def tensor_from_json(text: str) -> Tensor:
    try:
        return Tensor(_array(_proto(onnx.TensorProto, text)))
    except Exception as error:  # protobuf and numpy each have errors of their own
        raise Damaged("one of its tensors cannot be read") from error


def read_patch(fields: Fields, graph: Graph, tensors: Sequence[Tensor]) -> Patch:
    """The patch for `graph`. If the two do not fit, this may raise anything."""
    reader = _Reader(graph, dict(enumerate(tensors, 1)))
    added = {node.id: node for node in map(reader.node, fields.inner_list("added", ()))}
    planned = added | {each.id: each for each in _rewire(fields, "planned", added)}
    header, pinned = fields.get("header", str, ""), fields.inner("pinned", {})
    pins = {name: pinned.get(name, int) for name in pinned.values}
    return Patch(
        scope=reader.scope(fields),
        matched=[graph.nodes[id] for id in fields.items("matched", int, ())],
        removed=[graph.nodes[id] for id in fields.items("removed", int, ())],
        added=list(added.values()),
        rewired=[(graph.nodes[new.id], new) for new in _rewire(fields, "rewired", graph.nodes)],
        replaced=[(old, new) for old, new in fields.items("replaced", list, ())],
        planned=list(planned.values()),
        next_ids=(graph.next_id, fields.get("next_id", int)),
        graph_version=graph.version,
        headers=(graph.header, _proto(onnx.ModelProto, header)) if header else None,
        tolerance=fields.get("tolerance", float, 0.0),
        is_approximate=fields.get("approximate", bool, False),
        pins=(graph.pinned, {**graph.pinned, **pins}) if pins else None,
    )


class _Reader:
    def __init__(self, graph: Graph, tensors: Mapping[int, Tensor]) -> None:
        self.graph, self.tensors = graph, tensors
        self.owners: dict[int, Node] = {}  # new nodes with bodies

    def scope(self, fields: Fields) -> Scope:
        owner, _, body = fields.get("scope", str, "").partition(".")
        if not owner:
            return self.graph.main
        return (self.owners.get(int(owner)) or self.graph.nodes[int(owner)]).bodies[body]

    def node(self, fields: Fields) -> Node:
        id, scope, bodies = fields.get("id", int), self.scope(fields), fields.inner("bodies", {})
        protos = (_proto(onnx.AttributeProto, each) for each in fields.items("attributes", str, ()))
        tensor = fields.get("tensor", int, None)
        node = Node(
            id,
            fields.get("name", str, ""),
            fields.get("op", str),
            fields.items("inputs", str),
            fields.items("outputs", str),
            scope,
            fields.items("position", int, ()),
            {proto.name: attributes.from_proto(proto, _array) for proto in protos},
            fields.get("domain", str, ""),
            {name: self._body(bodies.inner(name), scope, id) for name in bodies.values},
            None if tensor is None else self.tensors[tensor],
            _proto(onnx.NodeProto, fields.get("extras", str, "")).SerializeToString(),
            fields.get("opset", int, 0),
        )
        self.graph.opsets.setdefault(node.domain, 1)
        if node.bodies:
            self.owners[id] = node
        return node

    def _body(self, fields: Fields, parent: Scope, owner: int) -> Scope:
        header = _proto(onnx.GraphProto, fields.get("header", str))
        inputs, outputs = (tuple(v.name for v in side) for side in (header.input, header.output))
        numbers = fields.get("defaults", dict, {})
        defaults = {name: self.tensors[number] for name, number in numbers.items()}
        return Scope(header, parent, owner, inputs, outputs, defaults)


def _rewire(fields: Fields, key: str, nodes: Mapping[int, Node]) -> list[Node]:
    return [
        replace(
            node := nodes[each.get("id", int)],
            inputs=each.items("inputs", str),
            outputs=each.items("outputs", str),
            position=each.items("position", int, node.position),
        )
        for each in fields.inner_list(key, ())
    ]


def _wiring(node: Node) -> Json:
    return {"id": node.id, "inputs": node.inputs, "outputs": node.outputs}


def _filled(**entries: Any) -> Json:
    return {key: value for key, value in entries.items() if value}


def _array(proto: onnx.TensorProto) -> Any:
    if proto.external_data:  # onnx would read whatever file it names
        raise Damaged("a tensor in it names a file")
    return numpy_helper.to_array(proto)


def _text(proto: Any) -> str:
    return base64.b64encode(proto.SerializeToString()).decode()


def _proto(kind: Any, text: str) -> Any:
    return kind.FromString(base64.b64decode(text, validate=True))
