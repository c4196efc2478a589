"""The same model with numbers for names, and without its metadata."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import onnx

from engine.model import Graph, Node, Scope, called_functions, each_node, to_proto
from engine.reduction.draft import Draft, Sample

Rename = Callable[[str], str]

FUNCTION_DOMAIN = "local"


def _numbering(prefix: str) -> Rename:
    numbers: defaultdict[str, int] = defaultdict(lambda: len(numbers))
    return lambda name: name and f"{prefix}{numbers[name]}"


class Renaming:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.value, self.dim, self.function = map(_numbering, ("t", "d", "F"))
        self.scope = cache(self._scope)

    def of(self, sample: Sample) -> Draft:
        draft = Draft.of(sample)
        inputs, outputs = (
            {self.value(name): self._type(kind) for name, kind in side.items()}
            for side in (draft.inputs, draft.outputs)
        )
        values = {self.value(name): value for name, value in draft.values.items()}
        nodes, defaults = list(map(self._node, draft.nodes)), set(map(self.value, draft.defaults))
        return Draft(nodes, values, inputs, outputs, defaults, self._header(nodes))

    def _is_call(self, domain: str, op_type: str) -> bool:
        return any(key[:2] == (domain, op_type) for key in self.graph.functions)

    def _node(self, node: Node) -> Node:
        inputs, outputs = (tuple(map(self.value, side)) for side in (node.inputs, node.outputs))
        bodies = {name: self.scope(body) for name, body in node.bodies.items()}
        new = replace(node, name="", inputs=inputs, outputs=outputs, extras=b"", bodies=bodies)
        new = replace(new, scope=self.scope(node.scope), attrs=dict(node.attrs))
        if self._is_call(node.domain, node.op_type):
            overload = onnx.NodeProto.FromString(node.extras).overload
            return replace(
                new, domain=FUNCTION_DOMAIN, op_type=self.function(f"{node.kind} {overload}")
            )
        return new

    def _scope(self, scope: Scope) -> Scope:
        if scope.parent is None:
            return scope
        header = onnx.GraphProto(input=scope.header.input, output=scope.header.output)
        self._strip_graph(header)
        inputs, outputs = (tuple(map(self.value, side)) for side in (scope.inputs, scope.outputs))
        defaults = {self.value(name): tensor for name, tensor in scope.defaults.items()}
        return Scope(header, self.scope(scope.parent), scope.owner, inputs, outputs, defaults)

    def _type(self, kind: onnx.TypeProto) -> onnx.TypeProto:
        new = inner = onnx.TypeProto.FromString(kind.SerializeToString())
        while (container := inner.WhichOneof("value")) in ("sequence_type", "optional_type"):
            inner = getattr(inner, container).elem_type
        for dim in (each for each in inner.tensor_type.shape.dim if each.dim_param):
            dim.dim_param = self.dim(dim.dim_param)
        return new

    def _header(self, nodes: list[Node]) -> onnx.ModelProto:
        old = to_proto(self.graph, lambda tensor, proto: None, inferred=False)
        functions = list(map(self._function, called_functions(self.graph, old.graph.node)))
        used = {"", *(node.domain for node in nodes)}
        used.update(node.domain for each in functions for node in each_node(each.node))
        opsets = {FUNCTION_DOMAIN: 1, **self.graph.opsets}
        imports = [onnx.helper.make_opsetid(d, opsets[d]) for d in sorted(used & opsets.keys())]
        for function in functions:
            function.opset_import.extend(imports)
        return onnx.ModelProto(ir_version=old.ir_version, opset_import=imports, functions=functions)

    def _function(self, old: onnx.FunctionProto) -> onnx.FunctionProto:
        new = onnx.FunctionProto(
            name=self.function(f"{old.domain}.{old.name} {old.overload}"),
            domain=FUNCTION_DOMAIN,
            input=map(self.value, old.input),
            output=map(self.value, old.output),
            attribute=old.attribute,
            attribute_proto=old.attribute_proto,
            node=old.node,
        )
        for node in each_node(new.node):
            self._strip_node(node)
        return new

    def _strip_node(self, node: onnx.NodeProto) -> None:
        if self._is_call(node.domain, node.op_type):
            node.op_type = self.function(f"{node.domain}.{node.op_type} {node.overload}")
            node.domain = FUNCTION_DOMAIN
        for side in (node.input, node.output):
            side[:] = list(map(self.value, side))
        for field in ("name", "doc_string", "metadata_props", "overload"):
            node.ClearField(field)
        for attribute in node.attribute:
            attribute.ClearField("doc_string")
            if attribute.HasField("t"):
                attribute.t.ClearField("name")
            if attribute.HasField("g"):
                self._strip_graph(attribute.g)

    def _strip_graph(self, proto: onnx.GraphProto) -> None:
        proto.name = "body"
        for field in ("doc_string", "metadata_props", "value_info"):
            proto.ClearField(field)
        for info in (*proto.input, *proto.output):
            info.CopyFrom(
                onnx.ValueInfoProto(name=self.value(info.name), type=self._type(info.type))
            )
        for tensor in proto.initializer:
            tensor.name = self.value(tensor.name)
