"""One ONNX node at a time: its settings, its definition by other ops, and a run on numbers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import onnx
import onnxruntime
from onnx import helper

from engine.model import Array, DType, onnx_type
from engine.proof.question import NoMeaning


def attributes(node: onnx.NodeProto, opset: int) -> dict[str, Any]:
    """With their defaults."""
    values = {each.name: helper.get_attribute_value(each) for each in _with_defaults(node, opset)}
    return {name: v.decode() if isinstance(v, bytes) else v for name, v in values.items()}


def _with_defaults(node: onnx.NodeProto, opset: int) -> list[onnx.AttributeProto]:
    known = {} if node.domain else onnx.defs.get_schema(node.op_type, opset).attributes
    defaults = (each.default_value for each in known.values() if each.default_value.name)
    return list({each.name: each for each in (*defaults, *node.attribute)}.values())


def definition(
    node: onnx.NodeProto, opset: int, types: Sequence[tuple[DType, tuple[int, ...]] | None]
) -> onnx.FunctionProto:
    """The function by which ONNX defines this op. Raises NoMeaning."""
    schema: Any = None if node.domain else onnx.defs.get_schema(node.op_type, opset)
    protos = [
        helper.make_tensor_type_proto(onnx_type(each[0]), each[1]) if each else onnx.TypeProto()
        for each in types
    ]
    body = b""
    if schema and schema.has_context_dependent_function:
        version = _nearest(schema.context_dependent_function_opset_versions, opset)
        body = schema.get_context_dependent_function_with_opset_version(
            version, node.SerializeToString(), [each.SerializeToString() for each in protos]
        )
    elif schema and schema.has_function:
        version = _nearest(schema.function_opset_versions, opset)
        body = schema.get_function_with_opset_version(version)
    if not (function := onnx.FunctionProto.FromString(body)).node:
        raise NoMeaning(node.op_type)
    return function


def _nearest(versions: Sequence[int], opset: int) -> int:
    return max((each for each in versions if each <= opset), default=min(versions))


def body_of(function: onnx.FunctionProto, call: onnx.NodeProto, opset: int) -> list[onnx.NodeProto]:
    """The function's nodes, with the call's attributes filled in."""
    given = {each.name: each for each in (*function.attribute_proto, *_with_defaults(call, opset))}
    nodes = [onnx.NodeProto.FromString(each.SerializeToString()) for each in function.node]
    for node in nodes:
        for attribute in [each for each in node.attribute if each.ref_attr_name]:
            if (name := attribute.name) and attribute.ref_attr_name in given:
                attribute.CopyFrom(given[attribute.ref_attr_name])
                attribute.name = name
            else:
                node.attribute.remove(attribute)
    return nodes


def run(
    node: onnx.NodeProto, opset: int, inputs: Sequence[Array | None], **changed: Any
) -> list[Array]:
    """On onnxruntime, with some attributes `changed`. Raises NoMeaning."""
    feeds = {f"x{i}": array for i, array in enumerate(inputs) if array is not None}
    names = ["" if array is None else f"x{i}" for i, array in enumerate(inputs)]
    outputs = [f"y{i}" for i in range(len(node.output))]
    alone = helper.make_node(node.op_type, names, outputs, domain=node.domain, **changed)
    alone.attribute.extend(each for each in node.attribute if each.name not in changed)
    try:
        results = _session(_model(alone, opset, feeds)).run(None, feeds)
    except Exception as error:  # onnxruntime's errors have no common class
        raise NoMeaning(node.op_type) from error
    if any(isinstance(each, list) for each in results):
        raise NoMeaning(node.op_type)
    return list(results)


def _model(node: onnx.NodeProto, opset: int, feeds: Mapping[str, Array]) -> bytes:
    inputs = [helper.make_tensor_value_info(n, onnx_type(a.dtype), None) for n, a in feeds.items()]
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
    graph, imports = helper.make_graph([node], "node", inputs, outputs), [("", opset)]
    opsets = [helper.make_opsetid(*each) for each in imports]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets).SerializeToString()


@lru_cache(maxsize=256)
def _session(model: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
