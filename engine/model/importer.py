"""ONNX nodes to our nodes: sorted, with unique value names, and with constants in one form."""

from __future__ import annotations

import heapq
from collections import ChainMap
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, numpy_helper

from engine import limits
from engine.errors import BadInput, InvalidGraph
from engine.model import attributes
from engine.model.fact import Fact, declared_fact
from engine.model.graph import Graph, plain_domain
from engine.model.node import Node, Scope
from engine.model.tensor import Array, Tensor

Names = MutableMapping[str, str]  # the name in the proto -> the name in the graph
Weight = onnx.TensorProto | onnx.SparseTensorProto

_CONSTANT_TYPES: dict[str, Any] = {
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}


class Importer:
    """Makes nodes for `graph` without changing it. They gather in `nodes`."""

    def __init__(
        self, graph: Graph, read_tensor: attributes.ReadTensor = numpy_helper.to_array
    ) -> None:
        self.graph = graph
        self.read_tensor = read_tensor
        self.next_id = graph.next_id
        self.nodes: list[Node] = []
        self.names: set[str] = set()
        self.declared: dict[str, Fact] = {}
        self.stated_types: dict[str, bytes] = {}
        self.file_names: dict[str, str] = {}
        self.annotated: set[str] = set()
        self.doc_strings: dict[str, str] = {}
        self.dangling: list[str] | None = None  # a list lets nodes read what nothing makes

    def new_id(self) -> int:
        self.next_id += 1
        return self.next_id - 1

    def new_name(self, wish: str) -> str:
        name = wish
        while name in self.names or name in self.graph.loaded_names or name in self.graph.facts:
            name = f"{wish}_{self.new_id()}"
        self.names.add(name)
        if name != wish:
            self.file_names[name] = wish
        return name

    def _look_up(self, name: str, names: Names, role: str) -> str:
        if name not in names:
            if self.dangling is None:
                raise BadInput(f'Nothing produces "{name}", which is {role}.')
            names[name] = self.new_name(name)
            self.dangling.append(names[name])
        return names[name]

    def constant(self, name: str, array: Array) -> Node:
        id = self.new_id()
        node = Node(id, "", "Constant", (), (name,), self.graph.main, (-1, id))
        node.tensor = Tensor(array)
        self.nodes.append(node)
        return node

    def fill(self, scope: Scope, proto: onnx.GraphProto, outer: Names) -> None:
        """Import a whole graph into the empty `scope`."""
        if len(scope.lineage()) > limits.MAX_NESTING + 1:
            raise BadInput(f"Subgraphs are nested more than {limits.MAX_NESTING} deep.")
        names: Names = ChainMap({}, outer) if outer else {}
        weights = _weights(proto)
        # Below IR 4 every initializer is listed as an input, and none can be overridden.
        fixed = weights if self.graph.header.ir_version < 4 else {}
        inputs = [each for each in proto.input if each.name not in fixed]
        for info in inputs:
            names[info.name] = self.new_name(info.name)
            if info.name in weights:
                scope.defaults[names[info.name]] = Tensor(self._array(weights.pop(info.name)))
        for name, weight in weights.items():
            names[name] = self.new_name(name)
            self.constant(names[name], self._array(weight))
        self.add(proto.node, scope, names)

        scope.header.name = proto.name or "graph"
        scope.header.doc_string = proto.doc_string
        scope.header.metadata_props.extend(proto.metadata_props)
        scope.header.quantization_annotation.extend(proto.quantization_annotation)
        scope.header.input.extend(inputs)
        scope.header.output.extend(proto.output)
        for info in (*scope.header.input, *scope.header.output):
            info.name = self._look_up(info.name, names, "the graph's output")
        scope.inputs = tuple(info.name for info in scope.header.input)
        scope.outputs = tuple(info.name for info in scope.header.output)
        for info in (*proto.value_info, *proto.output):
            if info.name in names:
                self.declared[names[info.name]] = declared_fact(info.type, None)
        for each in (*proto.value_info, *proto.initializer):
            if each.doc_string and each.name in names:
                self.doc_strings[names[each.name]] = each.doc_string
        for annotation in scope.header.quantization_annotation:
            annotation.tensor_name = names.get(annotation.tensor_name, annotation.tensor_name)
            self.annotated.add(annotation.tensor_name)
            for entry in annotation.quant_parameter_tensor_names:
                entry.value = names.get(entry.value, entry.value)
                self.annotated.add(entry.value)
        for info in (*proto.value_info, *inputs, *proto.output):
            if info.name in names and info.type.WhichOneof("value"):
                self.stated_types[names[info.name]] = info.type.SerializeToString()

    def add(self, protos: Sequence[onnx.NodeProto], scope: Scope, names: Names) -> None:
        """Import nodes into `scope`. `names` resolves what they read and learns what they make."""
        ordered = _sorted(protos)
        for proto in ordered:  # before any body, so that outer values keep their names
            names.update((name, self.new_name(name)) for name in proto.output if name)
        for proto in ordered:
            self._node(proto, scope, names)

    def _node(self, proto: onnx.NodeProto, scope: Scope, names: Names) -> None:
        texts = (proto.name, proto.op_type, proto.domain, *proto.input, *proto.output)
        if bytes in map(type, (*texts, *(each.name for each in proto.attribute))):
            raise BadInput(f"Node {proto.name!r} is damaged: one of its names is not UTF-8.")
        domain = plain_domain(proto.domain)
        outputs = tuple(name and names[name] for name in proto.output)
        if proto.op_type == "Constant" and not domain and len(proto.attribute) == len(outputs) == 1:
            self.constant(outputs[0], self._constant_value(proto.attribute[0]))
            if text := proto.attribute[0].t.doc_string or proto.doc_string:
                self.doc_strings[outputs[0]] = text
            return
        reader = f"the input of node {proto.name or proto.op_type}"
        inputs = tuple(name and self._look_up(name, names, reader) for name in proto.input)
        id = self.new_id()
        attrs: dict[str, Any] = {}
        bodies: dict[str, Scope] = {}
        node = Node(id, proto.name, proto.op_type, inputs, outputs, scope, (id,), attrs, domain)
        node.bodies, node.extras = bodies, _extras(proto)
        self.nodes.append(node)
        for attribute in proto.attribute:
            if attribute.type == AttributeProto.GRAPHS:
                raise BadInput(f"Node {node.label} has a list of subgraphs, which is unsupported.")
            if attribute.type == AttributeProto.GRAPH:
                bodies[attribute.name] = Scope(onnx.GraphProto(), scope, id)
                self.fill(bodies[attribute.name], attribute.g, names)
            else:
                attrs[attribute.name] = attributes.from_proto(attribute, self.read_tensor)

    def _constant_value(self, attribute: AttributeProto) -> Array:
        if attribute.name == "sparse_value":
            return self._dense(attribute.sparse_tensor)
        if attribute.name == "value_string":
            return np.array(attribute.s.decode(), object)
        if attribute.name == "value_strings":
            return np.array([each.decode() for each in attribute.strings], object)
        if attribute.name not in _CONSTANT_TYPES:
            return self.read_tensor(attribute.t)
        return np.array(onnx.helper.get_attribute_value(attribute), _CONSTANT_TYPES[attribute.name])

    def _array(self, weight: Weight) -> Array:
        if isinstance(weight, onnx.SparseTensorProto):
            return self._dense(weight)
        return self.read_tensor(weight)

    def _dense(self, sparse: onnx.SparseTensorProto) -> Array:
        values, indices = self.read_tensor(sparse.values), self.read_tensor(sparse.indices)
        if np.prod(sparse.dims, dtype=float) * values.itemsize > limits.MAX_FILE_BYTES:
            raise BadInput(f"The sparse tensor {sparse.values.name} is over 2 GB when dense.")
        dense = np.zeros(tuple(sparse.dims), values.dtype)
        if values.dtype == object:
            dense.fill("")
        if indices.ndim == 1:
            dense.flat[indices] = values
        else:
            dense[tuple(indices.T)] = values
        return dense


def _weights(proto: onnx.GraphProto) -> dict[str, Weight]:
    sparse = {each.values.name: each for each in proto.sparse_initializer}
    return {**{each.name: each for each in proto.initializer}, **sparse}


def _extras(proto: onnx.NodeProto) -> bytes:
    described = [each for each in proto.attribute if each.doc_string]
    notes = proto.doc_string, proto.metadata_props, proto.overload, proto.device_configurations
    if not (described or any(notes)):
        return b""
    return onnx.NodeProto(
        doc_string=proto.doc_string or None,
        attribute=[AttributeProto(name=a.name, doc_string=a.doc_string) for a in described],
        metadata_props=proto.metadata_props,
        overload=proto.overload or None,
        device_configurations=proto.device_configurations,
    ).SerializeToString()


def each_node(protos: Sequence[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """The nodes, and those of their bodies."""
    for proto in protos:
        yield proto
        for attribute in proto.attribute:
            if attribute.type == AttributeProto.GRAPH:
                yield from each_node(attribute.g.node)


def _reads(proto: onnx.NodeProto) -> set[str]:
    names = set(proto.input)
    for attribute in proto.attribute:
        if attribute.type == AttributeProto.GRAPH:
            body = attribute.g
            inner = {each.name for each in body.input}.union(_weights(body))
            inner.update(name for node in body.node for name in node.output)
            names |= {each.name for each in body.output}.union(*map(_reads, body.node)) - inner
    return names


def _sorted(protos: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """Producers before readers; otherwise as in the file."""
    nodes = list(protos)
    producer: dict[str, int] = {}
    for index, node in enumerate(nodes):
        for name in filter(None, node.output):
            if producer.setdefault(name, index) != index:
                raise InvalidGraph(f'Two nodes produce "{name}".')
    waits_for = [{producer[name] for name in _reads(node) if name in producer} for node in nodes]
    readers: list[list[int]] = [[] for _ in nodes]
    for index, sources in enumerate(waits_for):
        for source in sources:
            readers[source].append(index)
    ready = [index for index, sources in enumerate(waits_for) if not sources]
    ordered = []
    while ready:
        index = heapq.heappop(ready)
        ordered.append(nodes[index])
        for reader in readers[index]:
            waits_for[reader].remove(index)
            if not waits_for[reader]:
                heapq.heappush(ready, reader)
    if len(ordered) < len(nodes):
        stuck = nodes[_on_a_cycle(lambda index: waits_for[index], len(nodes))]
        raise InvalidGraph(f"The graph has a cycle through node {stuck.name or stuck.output[0]}.")
    return ordered


def _on_a_cycle(waits_for: Callable[[int], set[int]], count: int) -> int:
    index = next(index for index in range(count) if waits_for(index))
    seen = set()
    while index not in seen:
        seen.add(index)
        index = min(waits_for(index))
    return index
