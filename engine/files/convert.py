"""Convert a model to another opset, with onnx's version converter."""

from __future__ import annotations

import re
from typing import Any

import onnx
import onnx.inliner
import onnx.version_converter

from engine import limits
from engine.errors import BadInput, brief
from engine.files.external import TensorReader
from engine.files.load import from_proto
from engine.model import (
    Array,
    Graph,
    Node,
    Tensor,
    each_node,
    is_random,
    opsets,
    same,
    setting,
    to_proto,
    write_external,
    write_inline,
)

_LARGE_BYTES = 4096


class _SetAside(TensorReader):
    """Big weights skip the converter, which would copy them and fails over 2 GB."""

    def __init__(self) -> None:
        super().__init__()
        self.arrays: dict[str, Array] = {}

    def write(self, tensor: Tensor, proto: onnx.TensorProto) -> None:
        if tensor.array.nbytes < _LARGE_BYTES:
            write_inline(tensor, proto)
            return
        location = str(len(self.arrays))
        self.arrays[location] = tensor.array
        write_external(tensor, proto, location=location)

    def __call__(self, proto: onnx.TensorProto) -> Array:
        if proto.external_data:
            return self.arrays[proto.external_data[0].value]
        return super().__call__(proto)


def convert_opset(graph: Graph, opset: int, as_it_is: bool = False) -> Graph:
    """A new graph at `opset`. Calls of the model's own functions are inlined.

    The converter's known faults are repaired or refused, unless its work is wanted `as_it_is`.
    """
    if opset == graph.opset:
        return graph
    failure = f"The model cannot be converted from opset {graph.opset} to {opset}"
    newest = onnx.defs.onnx_opset_version()
    if not limits.MIN_OPSET <= opset <= newest:
        raise BadInput(f"{failure}: choose an opset from {limits.MIN_OPSET} to {newest}.")
    given, weights = graph.converted_from or graph.fork(), _SetAside()
    model = to_proto(graph, weights.write, inferred=False)
    try:
        if model.functions:  # the converter would drop them
            model = onnx.inliner.inline_local_functions(model)
            graph = from_proto(model, weights)
        flattened = _spare_last_axes(model, graph) if not as_it_is and graph.opset < 13 else set()
        converted = onnx.version_converter.convert_version(model, opset)
    except Exception as error:  # the converter's errors share no base class
        cause = re.sub(r"^.*Assertion `.*?` failed: ", "", brief(error, 2000))
        raise BadInput(f"{failure}: {_missing_ops(graph, opset) or brief(cause)}") from error
    for node in () if as_it_is else graph.walk():
        if change := _converters_fault(graph, node, opset):
            raise BadInput(f"{failure}: at node {node.label}, onnx's converter {change}.")
    _restore_interface(converted.graph, model.graph)
    for proto in each_node(converted.graph.node) if opset >= 14 else ():
        if proto.op_type == "Reshape" and proto.output[0] in flattened:  # a size may be 0
            proto.attribute.append(onnx.helper.make_attribute("allowzero", 1))
    if not converted.graph.quantization_annotation:  # the converter drops them
        converted.graph.quantization_annotation.extend(model.graph.quantization_annotation)
    needed = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)])
    if model.ir_version < 4 <= needed:  # from IR 4 on, these inputs could be overridden
        fixed = {each.name for each in converted.graph.initializer}
        inputs = [each for each in converted.graph.input if each.name not in fixed]
        del converted.graph.input[:]
        converted.graph.input.extend(inputs)
    converted.ir_version = max(model.ir_version, needed)
    result = from_proto(converted, weights)
    result.converted_from, result.stated_dims = given, given.stated_dims
    result.doc_strings = given.doc_strings
    for node in result.walk():
        if is_random(result, node) and (earlier := given.producer(node.outputs[0])):
            result.seeds[node.id] = earlier.id
    return result


def _missing_ops(graph: Graph, opset: int) -> str | None:
    """What to do about ops that came after `opset`. The converter names only the first."""
    kinds = sorted({node.op_type for node in graph.walk() if not node.domain})
    missing = [k for k in kinds if opsets.schema(k, graph.opset) and not opsets.schema(k, opset)]
    if not missing:
        return None
    return (
        f"opset {opset} has no {', '.join(missing)}. "
        "Forbid these ops to lower them, save the result, and convert that."
    )


def _converters_fault(graph: Graph, node: Node, opset: int) -> str | None:
    """How the converter would change, without a word, what `node` computes."""

    def given(name: str) -> Any:
        return setting(node, name, graph.opsets, graph.constant)

    if node.kind in ("Softmax", "LogSoftmax") and opset < 13 <= graph.opset:
        shape = graph.fact(node.inputs[0]).shape
        if given("axis") not in (-1, len(shape) - 1 if shape else -1):
            return "would normalise over the following axes too"
    if node.kind == "Resize" and graph.opset == 10 < opset and given("mode") == "nearest":
        scales = given("scales")
        if isinstance(scales, tuple) and any(0 < s < 1 and (1 / s) % 1 for s in scales):
            return "would pick other elements where it shrinks"
    if node.kind == "GroupNormalization" and graph.opset < 21 <= opset:
        channels = (graph.fact(node.inputs[0]).shape or ())[1:2]
        if not (channels and same(channels[0], given("num_groups"))):
            return "would leave one scale a group where each channel needs one"
    return None


def _restore_interface(converted: onnx.GraphProto, original: onnx.GraphProto) -> None:
    """The converter drops denotations and metadata, and makes up names for unknown dims."""
    for infos, before in ((converted.input, original.input), (converted.output, original.output)):
        declared = {info.name: info for info in before if info.type.WhichOneof("value")}
        for info in infos:
            if info.name in declared:
                info.CopyFrom(declared[info.name])


def _spare_last_axes(model: onnx.ModelProto, graph: Graph) -> set[str]:
    """The converter flattens a Softmax's operand, unless it knows that the axis is the last.

    Returns the results that it will still reshape.
    """
    flattened = set()
    for proto in (n for n in each_node(model.graph.node) if n.op_type in ("Softmax", "LogSoftmax")):
        shape, axis = graph.fact(proto.input[0]).shape, next((a.i for a in proto.attribute), 1)
        if shape and axis == len(shape) - 1:
            del proto.attribute[:]
            proto.attribute.append(onnx.helper.make_attribute("axis", -1))
        else:
            flattened.add(proto.output[0])
    return flattened
