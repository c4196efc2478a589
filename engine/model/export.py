"""Our graph to an ONNX ModelProto."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable

import onnx
from onnx import AttributeProto, TensorProto, helper

from engine.errors import BadInput
from engine.model import attributes
from engine.model.dims import Dim
from engine.model.fact import NOTHING_KNOWN, type_proto
from engine.model.graph import Graph, plain_domain
from engine.model.importer import each_node
from engine.model.node import Node, Scope
from engine.model.opsets import schema_of
from engine.model.tensor import Tensor, onnx_type

WriteTensor = Callable[[Tensor, TensorProto], None]
_ANONYMOUS = ("unk__", "?")  # how onnx's inference begins the names that it makes up, and how we do


def has_plain_bytes(tensor: Tensor) -> bool:
    """Whether ONNX stores the tensor as it lies in memory, unlike strings and 4-bit types."""
    return tensor.array.dtype.kind in "fiub" or tensor.array.dtype.name == "bfloat16"


def describe(tensor: Tensor, proto: TensorProto) -> None:
    proto.dims.extend(tensor.array.shape)
    proto.data_type = onnx_type(tensor.array.dtype)


def write_inline(tensor: Tensor, proto: TensorProto) -> None:
    proto.MergeFrom(tensor.to_proto(proto.name))


def write_external(tensor: Tensor, proto: TensorProto, **where: object) -> None:
    describe(tensor, proto)
    proto.data_location = proto.EXTERNAL
    for key, value in where.items():
        proto.external_data.add(key=key, value=str(value))


def to_proto(
    graph: Graph, write_tensor: WriteTensor = write_inline, *, inferred: bool = True
) -> onnx.ModelProto:
    """The model as it is now. The same graph always gives the same bytes.

    With `inferred`, its value_info holds the type and shape of each node's results. Runtimes infer
    fewer by themselves, and fuse less without them. Outputs get the types that the file left out,
    and tensors and attributes their doc strings.
    """
    if graph.is_between_opsets:
        raise BadInput("At this step the model is between two opsets. Go to the first or the last.")
    model = onnx.ModelProto()
    model.CopyFrom(graph.header)
    _Exporter(graph, write_tensor, inferred).fill(model.graph, graph.main)
    if graph.pinned:
        _state_fixed_sizes(graph, model.graph)
    if inferred:
        _state_output_types(graph, model.graph)
    del model.functions[:]
    model.functions.extend(called_functions(graph, model.graph.node))
    imported = {plain_domain(each.domain) for each in model.opset_import}
    used = {node.domain for node in graph.nodes.values() if not node.tensor} - imported
    for domain in sorted(used & graph.opsets.keys()):  # from a rule, or an inlined function
        model.opset_import.add(domain=domain, version=graph.opsets[domain])
    return model


def _state_fixed_sizes(graph: Graph, proto: onnx.GraphProto) -> None:
    """The file's own types still have the names of the dims that were pinned."""
    for info in (*proto.input, *proto.output):
        shape, stated = graph.fact(info.name).shape, info.type.tensor_type.shape
        if shape is None or not info.type.HasField("tensor_type"):
            continue
        if len(stated.dim) != len(shape):
            stated.CopyFrom(onnx.TensorShapeProto(dim=[{}] * len(shape)))
        for dim, size in zip(stated.dim, shape, strict=True):
            if isinstance(size, int) or dim.dim_param in graph.pinned:
                dim.dim_value = size if isinstance(size, int) else graph.pinned[dim.dim_param]


def _state_output_types(graph: Graph, proto: onnx.GraphProto) -> None:
    """onnx's checker wants a type and a rank for each."""
    for info in proto.output:
        fact = graph.fact(info.name)
        if fact.container and not info.type.WhichOneof("value"):
            info.type.CopyFrom(type_proto(fact))
        elif fact.dtype is not None:
            stated = info.type.tensor_type
            stated.elem_type = stated.elem_type or onnx_type(fact.dtype)
            if fact.shape is not None and not stated.HasField("shape"):
                sizes = [{"dim_value": n} if isinstance(n, int) else {} for n in fact.shape]
                stated.shape.CopyFrom(onnx.TensorShapeProto(dim=sizes))


def write_node(
    node: Node, proto: onnx.NodeProto, rename: Callable[[str], str] = str, metadata: bool = True
) -> None:
    """Fill `proto` with all of `node` but its name and bodies."""
    if node.extras and (metadata or node.domain):  # a call may name an overload there
        proto.MergeFromString(node.extras)
        del proto.attribute[:]  # they hold only doc strings
    proto.op_type = node.op_type
    if node.domain:
        proto.domain = node.domain
    proto.input.extend([name and rename(name) for name in node.inputs])
    proto.output.extend([name and rename(name) for name in node.outputs])
    for name, value in node.attrs.items():
        proto.attribute.append(attributes.to_proto(name, value))
    if node.extras:
        _drop_stale_sharding(proto)


def _drop_stale_sharding(proto: onnx.NodeProto) -> None:
    """A sharding spec must name an input or output, and the node may have been rewired."""
    for configuration in proto.device_configurations:
        for spec in list(configuration.sharding_spec):
            if spec.tensor_name not in (*proto.input, *proto.output):
                configuration.sharding_spec.remove(spec)


def called_functions(graph: Graph, nodes: Iterable[onnx.NodeProto]) -> list[onnx.FunctionProto]:
    called = set()
    waiting = list(nodes) if graph.functions else []
    while waiting:
        for proto in each_node([waiting.pop()]):
            key = (proto.domain, proto.op_type, proto.overload)
            if key in graph.functions and key not in called:
                called.add(key)
                waiting += graph.functions[key].node
    return [function for key, function in graph.functions.items() if key in called]


class _Exporter:
    def __init__(self, graph: Graph, write_tensor: WriteTensor, inferred: bool) -> None:
        self.graph, self.inferred = graph, inferred
        self.write_tensor = write_tensor
        self.node_names: set[str] = set()
        self.unnamed: dict[tuple[str, str], int] = {}
        self.constants: dict[Scope, list[Node]] = defaultdict(list)
        bodies = (body for node in graph.nodes.values() for body in node.bodies.values())
        self.leaving: dict[str, set[Scope]] = defaultdict(set)
        for scope in (graph.main, *bodies):
            for name in scope.outputs:
                self.leaving[name].add(scope)
        for node in graph.members(graph.main):
            if node.tensor:
                self.constants[self._home(node)].append(node)

    def _home(self, constant: Node) -> Scope:
        """The innermost scope that every reader can see."""
        graph, name = self.graph, constant.outputs[0]
        scopes = {reader.scope for reader in graph.readers(name).values()} | self.leaving[name]
        if graph.header.ir_version < 4 or not scopes or name in graph.annotated:
            return graph.main
        levels = zip(*(scope.lineage() for scope in scopes), strict=False)
        return [level[0] for level in levels if len(set(level)) == 1][-1]

    def fill(self, proto: onnx.GraphProto, scope: Scope) -> None:
        proto.MergeFrom(scope.header)
        for name, tensor in scope.defaults.items():
            self.write_tensor(tensor, proto.initializer.add(name=name))
        for node in self.constants[scope]:
            self._constant(node, proto)
        members = [node for node in self.graph.members(scope) if not node.tensor]
        for node in members:
            self._node(node, proto)
            if schema_of(node, self.graph.opsets) is None:
                self._state_types(node, proto)
            elif self.inferred:
                self._state_facts(node, proto)
        if self.inferred and self.graph.doc_strings:
            for each in (*proto.initializer, *proto.value_info):
                if each.name in self.graph.doc_strings:
                    each.doc_string = self.graph.doc_strings[each.name]
        if scope.parent:
            made = {name for node in members + self.constants[scope] for name in node.outputs}
            pass_outer_values_through(proto, made)

    def _constant(self, node: Node, proto: onnx.GraphProto) -> None:
        assert node.tensor
        if self.leaving[node.outputs[0]] - {self.graph.main} and self.graph.opset >= 9:
            made = proto.node.add(op_type="Constant", output=node.outputs)
            value = made.attribute.add(name="value", type=AttributeProto.TENSOR)
            self.write_tensor(node.tensor, value.t)
            return
        name, array = node.outputs[0], node.tensor.array
        self.write_tensor(node.tensor, proto.initializer.add(name=name))
        if self.graph.header.ir_version < 4:
            info = helper.make_tensor_value_info(name, onnx_type(array.dtype), array.shape)
            proto.input.append(info)

    def _state_types(self, node: Node, proto: onnx.GraphProto) -> None:
        """Only the file can tell the types that an op outside the standard gives."""
        for name in node.outputs:
            declared = type_proto(self.graph.declared.get(name, NOTHING_KNOWN))
            if declared.WhichOneof("value") and name not in node.scope.outputs:
                proto.value_info.add(name=name, type=declared)

    def _state_facts(self, node: Node, proto: onnx.GraphProto) -> None:
        for name in node.outputs:
            fact = self.graph.fact(name)
            if fact.dtype is None or node.scope in self.leaving.get(name, ()):
                continue
            if onnx_type(fact.dtype) > TensorProto.BFLOAT16:
                continue  # the checker refuses a stated type that is newer than the IR version
            tensor = proto.value_info.add(name=name).type.tensor_type
            tensor.elem_type = onnx_type(fact.dtype)
            if fact.shape is not None:
                tensor.shape.SetInParent()
                for axis, size in enumerate(fact.shape):
                    if isinstance(size, int):
                        tensor.shape.dim.add(dim_value=size)
                    else:
                        tensor.shape.dim.add(dim_param=self._dim_name(size, name, axis))

    def _dim_name(self, size: Dim, value: str, axis: int) -> str | None:
        """onnxruntime picks kernels by equal names, so dims that the file kept apart stay apart.

        A size that the inputs' named dims do not give gets a number: equal ones, the same.
        """
        stated = self.graph.stated_dims.get((value, axis), "")
        if not stated and (value in self.graph.loaded_names or not self.graph.stated_dims):
            return None
        anonymous = stated if stated.startswith(_ANONYMOUS) else ""
        if repr(size) != "?" and not anonymous:
            return repr(size)
        return f"?{self.unnamed.setdefault((size.spelled(), anonymous), len(self.unnamed))}"

    def _node(self, node: Node, graph_proto: onnx.GraphProto) -> None:
        proto = graph_proto.node.add()
        write_node(node, proto)
        if node.name:  # onnxruntime refuses a repeated node name
            proto.name = f"{node.name}_{node.id}" if node.name in self.node_names else node.name
            self.node_names.add(proto.name)
        for name, body in node.bodies.items():
            inner = proto.attribute.add(name=name, type=AttributeProto.GRAPH).g
            self.fill(inner, body)
            state_ranks(inner, scan_output_types(self.graph, node))
        if self.inferred and node.extras:
            for described in onnx.NodeProto.FromString(node.extras).attribute:
                for each in (a for a in proto.attribute if a.name == described.name):
                    each.doc_string = described.doc_string


def scan_output_types(graph: Graph, node: Node) -> dict[int, onnx.TypeProto]:
    """The type and rank of each output of a Scan's body, by position, where they are known."""
    facts = map(graph.fact, node.bodies["body"].outputs) if node.kind == "Scan" else ()
    return {
        index: helper.make_tensor_type_proto(onnx_type(fact.dtype), [None] * len(fact.shape))
        for index, fact in enumerate(facts)
        if fact.dtype is not None and fact.shape is not None
    }


def state_ranks(body: onnx.GraphProto, types: dict[int, onnx.TypeProto]) -> None:
    """onnxruntime refuses a Scan whose ranks it cannot infer, and it infers fewer than we do."""
    for index, known in types.items():
        if not body.output[index].type.tensor_type.HasField("shape"):
            body.output[index].type.CopyFrom(known)


def pass_outer_values_through(body: onnx.GraphProto, made_inside: set[str]) -> None:
    """A body must make its outputs itself: give any other one a node of its own."""
    own = made_inside | {info.name for info in body.input}
    for index, info in enumerate(body.output):
        if info.name not in own:
            copy = f"{info.name}_as_output_{index}"
            body.node.append(helper.make_node("Identity", [info.name], [copy]))
            info.name = copy
