"""A runnable model made of some of a graph's nodes.

Names are made up in order and weights are fed as inputs. So equal layers give equal bytes, whose
session the worker still has, and no model comes near protobuf's limit of 2 GB.
"""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto
from onnx.helper import make_tensor_type_proto

from engine.model import (
    MAX_CONTENT,
    Array,
    DType,
    Graph,
    Node,
    Scope,
    Tensor,
    called_functions,
    is_random,
    numpy_type,
    onnx_type,
    pass_outer_values_through,
    scan_output_types,
    state_ranks,
    type_proto,
    write_node,
)

# onnxruntime's time grows with the square of the number of inputs.
_MANY_CONSTANTS = 500
_SMALL_BYTES = 1024
_FED_FLOATS = (np.float16, np.float32, np.float64)  # onnxruntime takes no others from numpy


class Fragment:
    """`nodes` come in running order, with those of their bodies. Constants are found in `graph`.

    It stays valid when the graph changes.
    """

    def __init__(self, graph: Graph, nodes: Iterable[Node], outputs: Sequence[str]) -> None:
        self.graph, self.outputs = graph, list(outputs)
        self.nodes: list[Node] = []
        self.constants: dict[str, Tensor] = {}
        self.bodies: dict[Scope, list[Node]] = defaultdict(list)
        made: set[str] = set()
        read: list[str] = []
        planned = {}
        self._output_types: dict[Scope, dict[int, onnx.TypeProto]] = {}
        inner: set[Scope] = set()
        for node in nodes:
            if node.tensor:
                planned[node.outputs[0]] = node.tensor
                continue
            (self.bodies[node.scope] if node.scope in inner else self.nodes).append(node)
            made.update(node.outputs)
            read += node.inputs
            for body in node.bodies.values():
                inner.add(body)
                self._output_types[body] = scan_output_types(graph, node)
                made.update(body.inputs)
                read += body.outputs
        self.inputs: list[str] = []
        for name in dict.fromkeys([*read, *outputs]):
            if name and name not in made:
                if tensor := planned.get(name) or graph.constant(name):
                    self.constants[name] = tensor
                else:
                    self.inputs.append(name)
        self.input_facts = {name: graph.fact(name) for name in self.inputs}
        random = [node for node in self.all_nodes if not node.bodies and is_random(graph, node)]
        self.is_random = bool(random)
        self.draws_unseeded = any(node.domain for node in random)
        self._to_seed = {node.id for node in random if not node.domain and "seed" not in node.attrs}
        self._names: dict[str, str] = {}
        self.stored: Collection[str] = ()  # results that are written to memory in their own type
        self.stated_types: Mapping[str, bytes] = {}  # TypeProtos, for onnxruntime to believe

    @property
    def all_nodes(self) -> list[Node]:
        """With those of the bodies."""
        return [node for nodes in (self.nodes, *self.bodies.values()) for node in nodes]

    @cached_property
    def weights(self) -> dict[str, Array]:
        """The constants that are fed, and not written into the model."""
        crowded = len(self.constants) > _MANY_CONSTANTS
        return {
            name: array
            for name, tensor in self.constants.items()
            if (array := tensor.array).dtype in _FED_FLOATS
            or (array.dtype.kind in "iub" and array.size > MAX_CONTENT)
            if not (crowded and array.nbytes <= _SMALL_BYTES)
        }

    def with_constants(self, arrays: Mapping[str, Array]) -> Fragment:
        changed = copy.copy(self)
        changed.constants = {name: Tensor(array) for name, array in arrays.items()}
        vars(changed).pop("weights", None)
        return changed

    def storing_results(self, but: Collection[str] = ()) -> Fragment:
        """onnxruntime computes float16 chains in float32, which hides an overflow."""
        changed = copy.copy(self)
        made = (name for node in self.all_nodes for name in node.outputs if name not in but)
        changed.stored = {name for name in made if name and not self.graph.fact(name).container}
        return changed

    def embedding_weights(self) -> Fragment:
        """onnxruntime's optimiser fuses weights only if they are in the model."""
        changed = copy.copy(self)
        changed.weights = {}
        return changed

    def as_stated(self, names: Iterable[str]) -> Fragment:
        """With the types and shapes that the model's file states for `names`, right or wrong."""
        changed, stated = copy.copy(self), self.graph.stated_types
        changed.stated_types = {name: stated[name] for name in names if name in stated}
        return changed

    @property
    def uses_float16(self) -> bool:
        dtypes = [fact.dtype for fact in self.input_facts.values()]
        dtypes += [tensor.array.dtype for tensor in self.constants.values()]
        casts = (node.attrs.get("to") for node in self.nodes if node.kind == "Cast")
        return any(each == np.float16 for each in dtypes) or onnx.TensorProto.FLOAT16 in casts

    def alias(self, name: str) -> str:
        return self._names.get(name) or self._names.setdefault(name, f"v{len(self._names)}")

    def aliased(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {self.alias(name): value for name, value in values.items()}

    def feeds(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {self.alias(name): values[name] for name in self.inputs}

    def arrange(self, results: list[Any]) -> list[Any]:
        """The model's results, one for each of `outputs`, which may name a value twice."""
        by_name = dict(zip(dict.fromkeys(self.outputs), results, strict=True))
        return [by_name[name] for name in self.outputs]

    def serialize(self, example: Mapping[str, Any], node_names: bool = False) -> bytes:
        """The model. Its inputs get the types that they have in `example`."""
        header, weights = self.graph.header, self.weights
        model = onnx.ModelProto(ir_version=max(header.ir_version, 4))
        moved = {node.domain: node.opset for node in self.all_nodes if node.opset}
        for domain, version in (self.graph.opsets | moved).items():
            model.opset_import.add(domain=domain, version=version)
        proto = model.graph
        proto.name = "fragment"
        for name in self.inputs:
            self._declare(proto.input.add(name=self.alias(name)), name, example[name])
        # Without shapes, layers of any size share a session. onnxruntime's own ops need them.
        has_shapes = self.stated_types or any(node.domain for node in self.all_nodes)
        for name, array in weights.items():
            tensor_type = proto.input.add(name=self.alias(name)).type.tensor_type
            tensor_type.elem_type = onnx_type(array.dtype)
            if has_shapes:
                tensor_type.shape.CopyFrom(make_tensor_type_proto(0, array.shape).tensor_type.shape)
        for name, tensor in self.constants.items():
            if name not in weights:
                proto.initializer.append(tensor.to_proto(self.alias(name)))
        self._write(self.nodes, proto, node_names)
        for name in dict.fromkeys(self.outputs):
            output = proto.output.add(name=self.alias(name))
            if name in self.stated_types:
                output.type.ParseFromString(self.stated_types[name])
        if functions := called_functions(self.graph, proto.node):
            model.functions.extend(functions)
        return model.SerializeToString()

    def dtypes(self, example: Mapping[str, Any]) -> dict[str, DType]:
        """The types of the nodes' results, as far as ONNX can infer them."""
        proto = onnx.shape_inference.infer_shapes(self.serialize(example)).graph
        codes = {i.name: i.type.tensor_type.elem_type for i in (*proto.value_info, *proto.output)}
        names = (name for node in self.nodes for name in node.outputs if name)
        return {name: numpy_type(code) for name in names if (code := codes.get(self.alias(name)))}

    def _declare(self, info: onnx.ValueInfoProto, name: str, value: Any) -> None:
        fact = self.input_facts.get(name)
        if name in self.stated_types:
            info.type.ParseFromString(self.stated_types[name])
        elif fact and fact.container:
            info.type.CopyFrom(type_proto(fact))
        elif isinstance(value, list):
            element = info.type.sequence_type.elem_type.tensor_type
            element.elem_type = onnx_type(value[0].dtype if value else np.float32)
        else:
            info.type.tensor_type.elem_type = onnx_type(value.dtype)

    def _write(self, nodes: list[Node], graph_proto: onnx.GraphProto, node_names: bool) -> None:
        for node in nodes:
            proto = graph_proto.node.add()
            write_node(node, proto, self.alias, metadata=False)
            if node_names:
                proto.name = f"{node.label}#{node.id}"
            if node.id in self._to_seed:  # so that two runs can be compared
                number = self.graph.seeds.get(node.id, node.id)
                seed = number if node.kind == "Dropout" else float(number)
                proto.attribute.append(onnx.helper.make_attribute("seed", seed))
            for name, body in node.bodies.items():
                attribute = proto.attribute.add(name=name, type=AttributeProto.GRAPH)
                self._write_body(body, attribute.g, node_names)
            for name in filter(self.stated_types.__contains__, node.outputs):
                info = graph_proto.value_info.add(name=self.alias(name))
                info.type.ParseFromString(self.stated_types[name])
            if node.outputs and node.outputs[0] in self.stored:
                _store_results(proto, graph_proto)

    def _write_body(self, body: Scope, proto: onnx.GraphProto, node_names: bool) -> None:
        proto.name = "body"
        for infos, target in ((body.header.input, proto.input), (body.header.output, proto.output)):
            for info in infos:
                target.add(name=self.alias(info.name)).type.CopyFrom(info.type)
        state_ranks(proto, self._output_types[body])
        self._write(self.bodies[body], proto, node_names)
        pass_outer_values_through(proto, {name for node in proto.node for name in node.output})


def whole_model(graph: Graph) -> Fragment:
    return Fragment(graph, graph.walk(), graph.main.outputs)


def _store_results(node: onnx.NodeProto, graph: onnx.GraphProto) -> None:
    """onnxruntime does not see through two Identities in a row."""
    for index, name in enumerate(node.output):
        if name:
            node.output[index] = f"{name}_wide"
            graph.node.add(op_type="Identity", input=[f"{name}_wide"], output=[f"{name}_stored"])
            graph.node.add(op_type="Identity", input=[f"{name}_stored"], output=[name])
