"""What a few general rules need beyond their pattern."""

from __future__ import annotations

import copy
from collections import ChainMap
from collections.abc import Hashable, Iterator, Mapping, Sequence
from operator import ne
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto

from engine import limits
from engine.errors import CannotTell, Decline
from engine.model import (
    Array,
    Fact,
    Graph,
    Node,
    NodeIndex,
    Shape,
    Size,
    each_node,
    op_classes,
    opsets,
    plain_domain,
    write_node,
)
from engine.pattern import Draft, Value, splice
from engine.runtime import Failure, Fragment, Runtime, evaluate


def _node(values: Sequence[Value | None]) -> tuple[Value, Graph, Node]:
    value = next(filter(None, values), None)
    if value is None or value.node is None:
        raise Decline("the node has no outputs")
    return value, value.site.graph, value.node


def is_standard(outputs: Sequence[Value | None]) -> bool:
    """Whether the ONNX standard defines the node with these outputs, and all in its bodies."""
    _, graph, node = _node(outputs)
    return op_classes.is_standard(graph, node)


def is_random(outputs: Sequence[Value | None]) -> bool:
    _, graph, node = _node(outputs)
    return op_classes.is_random(graph, node)


def growth_limit(value: Value) -> int:
    """How many bytes one step may add to the model that holds `value`."""
    return max(limits.MAX_GROWTH_BYTES, value.site.graph.loaded_bytes // limits.GROWTH_SHARE)


def captured(outputs: Sequence[Value | None]) -> list[Value]:
    """The outer values that the node's bodies read."""
    value, graph, node = _node(outputs)
    names = graph.reads(node)[sum(map(bool, node.inputs)) :] if node.bodies else []
    return [value.site.value(name) for name in dict.fromkeys(names)]


def earlier_duplicate(outputs: Sequence[Value | None]) -> list[Value | None] | None:
    """The outputs of the first node before this one with equal op, attributes and operands."""
    value, graph, node = _node(outputs)
    index = graph.by_signature
    for duplicate in () if node.bodies else _earlier(value, index, index.key(node)):
        if node.is_wide and any(
            map(ne, graph.operands(node.inputs), graph.operands(duplicate.inputs))
        ):
            continue
        if all(
            theirs or not mine for mine, theirs in zip(node.outputs, duplicate.outputs, strict=True)
        ):
            return [value.site.value(name) if name else None for name in duplicate.outputs]
    return None


def earlier_equal(sizes: Value) -> Value | None:
    """The first value before this one that is known to hold the same sizes."""
    return _earlier_holding(sizes, sizes.fact)


def earlier_size(value: Value, size: Size) -> Value | None:
    """The first vector before `value`, and of its type, that is known to hold just `size`."""
    return _earlier_holding(value, Fact(value.dtype, Shape([1]), (size,)))


def earlier_shape(value: Value) -> Value | None:
    """The first vector before `value` that is known to hold its shape."""
    sizes = Fact(np.dtype(np.int64), Shape([value.rank]), tuple(value.shape))
    return _earlier_holding(value, sizes)


def _earlier_holding(value: Value, fact: Fact) -> Value | None:
    found = next(_earlier(value, value.site.graph.by_sizes, fact), None)
    return value.site.value(found.outputs[0]) if found else None


def _earlier(value: Value, index: NodeIndex, key: Hashable) -> Iterator[Node]:
    """The nodes that are filed under `key`, and that the value's own node can see."""
    _, graph, node = _node([value])
    value.site.depends_on.add(key)
    for scope in node.scope.lineage():
        here = graph.lift(node, scope)
        assert here
        for other in index.find(key, scope):
            if other.position >= here.position:
                break
            yield other


def compute(outputs: Sequence[Value | None]) -> list[Array | None]:
    """Run the node with these outputs, which reads only constants."""
    _, graph, node = _node(outputs)
    wanted = [each for each in outputs if each]
    results: Any = [_known_array(each) for each in wanted]
    if any(each is None for each in results):
        fragment = Fragment(graph, [node, *graph.nested(node)], [each.name for each in wanted])
        # A constant that onnx.reference made could be checked against nothing but onnx.reference.
        results = evaluate([fragment], [{}], Runtime.ONNXRUNTIME).only
    if isinstance(results, Failure):
        raise CannotTell(f"cannot compute {node.label}: {results.reason}", "it cannot be computed")
    if not all(isinstance(each, np.ndarray) for each in results):
        raise Decline(
            f"{node.label} gives no tensor, so no constant can hold it", "it is no tensor"
        )
    found = dict(zip(wanted, results, strict=True))
    return [found[each] if each else None for each in outputs]


def _known_array(value: Value) -> Array | None:
    """The value, if shape inference has it already or it is only another view of a constant."""
    dtype, shape, content, _ = value.fact
    if shape is None or not shape.is_static:
        return None
    if content is not None and Shape(content).is_static:
        return np.array(content, dtype).reshape(shape)
    if value.op_type in op_classes.RESHAPING or value.op_type == "Identity":
        return value.inputs[0].array.reshape(shape)
    return None


def inline_body(outputs: Sequence[Value | None], body_name: str) -> list[Draft]:
    """A copy of one of the node's bodies, which takes no inputs, for the graph around it."""
    value, graph, node = _node(outputs)
    body = node.bodies[body_name]
    protos = [node_proto(graph, each) for each in graph.members(body)]
    return splice(
        protos, {name: value.site.value(name) for name in graph.reads(node)}, body.outputs
    )


def node_proto(graph: Graph, node: Node) -> onnx.NodeProto:
    proto = onnx.NodeProto(name=node.name)
    write_node(node, proto)
    for name, body in node.bodies.items():
        inner = proto.attribute.add(name=name, type=AttributeProto.GRAPH).g
        inner.CopyFrom(body.header)
        inner.node.extend(node_proto(graph, each) for each in graph.members(body))
    return proto


def called_function(outputs: Sequence[Value | None]) -> onnx.FunctionProto | None:
    _, graph, node = _node(outputs)
    return op_classes.function_of(graph, node)


def inline_call(outputs: Sequence[Value | None], function: onnx.FunctionProto) -> list[Draft]:
    """A copy of the function's body, with the call's inputs and attributes put in."""
    value, graph, node = _node(outputs)
    _check_opsets(graph, function)
    given = {each.name: each for each in node_proto(graph, node).attribute}
    arguments = ChainMap(given, {each.name: each for each in function.attribute_proto})
    protos = copy.deepcopy(list(function.node))
    for proto in each_node(protos):
        _put_in(proto, arguments)
    inputs = dict.fromkeys(function.input) | dict(zip(function.input, value.inputs, strict=False))
    outer = {each.name: each for each in captured(outputs)}
    own_names = {*inputs, *(name for each in each_node(function.node) for name in each.output)}
    if hidden := own_names & outer.keys():
        raise Decline(f"a subgraph of the call reads {min(hidden)}, a name that the function uses")
    pairs = zip(function.output, outputs, strict=False)
    return splice(protos, outer | inputs, [name if wanted else "" for name, wanted in pairs])


def _put_in(proto: onnx.NodeProto, arguments: Mapping[str, AttributeProto]) -> None:
    for attribute in list(proto.attribute):
        if name := attribute.ref_attr_name:
            if name in arguments:
                own_name = attribute.name
                attribute.CopyFrom(arguments[name])
                attribute.name = own_name
            else:
                proto.attribute.remove(attribute)


def _check_opsets(graph: Graph, function: onnx.FunctionProto) -> None:
    own = {plain_domain(each.domain): each.version for each in function.opset_import}
    for proto in each_node(function.node):
        if (proto.domain, proto.op_type) == (
            function.domain,
            function.name,
        ) and proto.overload == function.overload:
            raise Decline(f"{function.name} calls itself")
        domain = plain_domain(proto.domain)
        there, here = (
            opsets.schema(proto.op_type, versions.get(domain, 0), domain)
            for versions in (own, graph.opsets)
        )
        if there and not (here and here.source.since_version == there.source.since_version):
            raise Decline(f"{proto.op_type} has another meaning at the function's opset")
