"""ONNX defines many of its ops as functions of simpler ones."""

from __future__ import annotations

from collections.abc import Sequence

import onnx
from onnx import FunctionProto
from onnx.defs import OpSchema

from engine.errors import Decline, OpsetTooOld
from engine.model import Graph, Node, each_node, onnx_type, opsets, type_proto
from engine.pattern import Value
from engine.rewrite.services import node_proto


def is_function_op(node: Node) -> bool:
    """In any opset."""
    return any(_body_opsets(each.source) for each in opsets.versions(node.op_type, node.domain))


def defining_function(outputs: Sequence[Value | None]) -> FunctionProto | None:
    """The standard's body for the node with these outputs, as a function of the model's opset."""
    value = next(filter(None, outputs))
    graph, node = value.site.graph, value.node
    if node is None or not is_function_op(node):
        return None
    schema = opsets.schema_of(node, graph.opsets)
    if schema is None or not (written_for := _body_opsets(schema.source)):
        bodies = (_body_opsets(each.source) for each in opsets.versions(node.op_type, node.domain))
        raise _needs_opset(node, graph, min(min(each) for each in bodies if each))
    opset = max((each for each in written_for if each <= graph.opset), default=min(written_for))
    function = _body(schema.source, opset, value)
    defaults = (each.default_value for each in schema.source.attributes.values())
    function.attribute_proto.extend(each for each in defaults if each.name)
    _spell_out_casts(function, value)
    if problem := _problem_in(graph, function):
        unfit = f"ONNX's body for {node.kind} does not fit opset {graph.opset}: {problem}"
        raise _needs_opset(node, graph, opset) if opset > graph.opset else Decline(unfit)
    del function.opset_import[:]
    function.opset_import.extend(graph.header.opset_import)
    return function


def _body_opsets(schema: OpSchema) -> list[int]:
    return [*schema.function_opset_versions, *schema.context_dependent_function_opset_versions]  # type: ignore[attr-defined]


def _needs_opset(node: Node, graph: Graph, opset: int) -> Decline:
    return OpsetTooOld(f"ONNX's body for {node.kind}", opset, graph.opset)


def _body(schema: OpSchema, opset: int, value: Value) -> FunctionProto:
    """Some bodies depend on the node's attributes and on the types of its inputs."""
    assert value.node
    if opset in schema.function_opset_versions:  # type: ignore[attr-defined]
        return FunctionProto.FromString(schema.get_function_with_opset_version(opset))  # type: ignore[attr-defined]
    call = node_proto(value.site.graph, value.node)
    types = [type_proto(each.fact) if each else onnx.TypeProto() for each in value.inputs]
    made = schema.get_context_dependent_function_with_opset_version(  # type: ignore[attr-defined]
        opset, call.SerializeToString(), [each.SerializeToString() for each in types]
    )
    if not (function := FunctionProto.FromString(made)).node:
        raise Decline("ONNX gives no body for these types and attributes")
    return function


def _spell_out_casts(function: FunctionProto, value: Value) -> None:
    """Bodies give their constants an input's type with CastLike, which older opsets lack."""
    given = dict(zip(function.input, value.inputs, strict=False))
    for proto in function.node:
        like = given.get(proto.input[1]) if proto.op_type == "CastLike" else None
        if like and like.fact.dtype is not None:
            proto.op_type = "Cast"
            proto.attribute.append(onnx.helper.make_attribute("to", onnx_type(like.dtype)))
            del proto.input[1]


def _problem_in(graph: Graph, function: FunctionProto) -> str:
    """A body is written for one opset, and ops change between opsets."""
    for proto in each_node(function.node):
        schema = opsets.schema(proto.op_type, graph.opsets.get(proto.domain, 0), proto.domain)
        if schema is None:
            return f"there is no {proto.op_type}"
        names = {each.name for each in proto.attribute}
        if len(proto.input) not in schema.input_counts or names - schema.attribute_types.keys():
            return f"{proto.op_type} takes other inputs or attributes"
    return ""
