"""The few nodes around a match, as an onnx-ir model that onnxscript may do with as it likes."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import onnx
import onnx_ir as ir

from engine.model import Array, Node, Tensor, attributes, onnx_type
from engine.pattern import Draft, Site, splice

_LEVELS_ABOVE = 2  # a check may look at what produces a matched node's inputs
_MOST_READERS = 64
_COPIED_ELEMENTS = 4096  # rules edit small constants in place; weights are shared, read-only


class Window:
    """Constants appear as initializers, whatever they were in the file."""

    def __init__(self, site: Site, matched: Sequence[Node]) -> None:
        self.site, self.graph = site, site.graph
        self._values: dict[str, ir.Value] = {}
        nodes = sorted(self._around(matched), key=self.graph.order)
        self.nodes = {node: self._node(node) for node in nodes}
        self._names = {value: name for name, value in self._values.items()}
        free = {name: value for name, value in self._values.items() if value.producer() is None}
        graph = ir.Graph(
            [value for name, value in free.items() if not self.graph.constant(name)],
            [value for name, value in self._values.items() if self.graph.is_output(name)],
            nodes=self.nodes.values(),
            initializers=[value for value in free.values() if value.const_value is not None],
            opset_imports=dict(self.graph.opsets),
            name="window",
        )
        self.model = ir.Model(graph, ir_version=self.graph.header.ir_version)

    def _around(self, matched: Sequence[Node]) -> set[Node]:
        graph, nodes, level = self.graph, set(matched), list(matched)
        for _ in range(_LEVELS_ABOVE):
            producers = (graph.producer(name) for node in level for name in node.inputs)
            level = [p for p in producers if p and not p.tensor and p.scope is matched[0].scope]
            nodes.update(level)
        names = {name for node in matched for name in node.inputs}
        for name in names.union(*(node.outputs for node in nodes)) - {""}:
            self.site.depends_on.add(("readers", name))
            readers = graph.readers(name)
            nodes.update(readers[id] for id in heapq.nsmallest(_MOST_READERS, readers))
        return nodes

    def _node(self, node: Node) -> ir.Node:
        protos = (attributes.to_proto(name, value) for name, value in node.attrs.items())
        attrs = [ir.serde.deserialize_attribute(each) for each in protos]
        if node.tensor:
            attrs.append(ir.AttrTensor("value", _tensor(node.tensor, node.label)))
        extras = onnx.NodeProto.FromString(node.extras)
        return ir.Node(
            node.domain,
            node.op_type,
            [self._value(name) if name else None for name in node.inputs],
            attrs,
            overload=extras.overload,
            outputs=[self._value(name) if name else ir.Value(name="") for name in node.outputs],
            name=node.label,
            doc_string=extras.doc_string or None,
            metadata_props={each.key: each.value for each in extras.metadata_props},
        )

    def _value(self, name: str) -> ir.Value:
        if name not in self._values:
            fact = self.site.value(name).fact
            value = self._values[name] = ir.Value(name=name)
            if fact.dtype is not None:
                value.dtype = ir.DataType(onnx_type(fact.dtype))
            elif fact.container:
                value.type = _container_type(fact.container)
            if fact.shape is not None:
                value.shape = ir.Shape(n if isinstance(n, int) else n.spelled() for n in fact.shape)
            if tensor := self.graph.constant(name) or self.graph.main.defaults.get(name):
                value.const_value = _tensor(tensor, name)
        return self._values[name]

    def name_of(self, value: ir.Value) -> str:
        return self._names[value]

    def drafts(self, nodes: Iterable[ir.Node], outputs: Sequence[ir.Value]) -> list[Draft]:
        """What onnxscript built, as our rules would return it."""
        names: dict[ir.Value, str] = {}
        inputs: dict[str, Any] = {}

        def read(value: ir.Value | None) -> str:
            if value is None:
                return ""
            if value not in names:
                name = names[value] = f"input {len(names)}"
                if value in self._names:
                    inputs[name] = self.site.value(self._names[value])
                elif value.const_value is not None:
                    inputs[name] = _array(value.const_value)
            return names[value]

        protos = []
        for node in nodes:
            operands = [read(each) for each in node.inputs]
            while operands and not operands[-1]:
                operands.pop()
            for each in node.outputs:
                names[each] = f"{node.op_type.lower()}_{self.graph.next_id + len(names)}"
            results = [names[each] for each in node.outputs]
            proto = onnx.helper.make_node(node.op_type, operands, results, domain=node.domain)
            proto.attribute.extend(map(ir.serde.serialize_attribute, node.attributes.values()))
            for captured in _read_in_bodies(node):  # a serialized body knows them by name
                if captured in self._names:
                    inputs[self._names[captured]] = self.site.value(self._names[captured])
            protos.append(proto)
        return splice(protos, inputs, [read(each) for each in outputs])


def _tensor(tensor: Tensor, name: str) -> ir.TensorProtocol:
    array = tensor.array
    if array.dtype == object:
        return ir.serde.deserialize_tensor(tensor.to_proto(name))
    return ir.Tensor(array.copy() if array.size <= _COPIED_ELEMENTS else array, name=name)


def _array(tensor: ir.TensorProtocol) -> Array:
    if tensor.dtype == ir.DataType.STRING:  # onnx-ir holds them as bytes
        return onnx.numpy_helper.to_array(ir.serde.serialize_tensor(tensor))
    return tensor.numpy().copy()


def _container_type(serialized: bytes) -> ir.TypeProtocol | None:
    try:
        return ir.serde.deserialize_type_proto_for_type(onnx.TypeProto.FromString(serialized))
    except ir.serde.SerdeError:  # onnx-ir has no maps
        return None


def _read_in_bodies(node: ir.Node) -> Iterator[ir.Value | None]:
    for attribute in node.attributes.values():
        if attribute.type == ir.AttributeType.GRAPH:
            for inner in attribute.as_graph().all_nodes():
                yield from inner.inputs
