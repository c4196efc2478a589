"""Convert a model to another opset, with onnx's version converter."""

from __future__ import annotations

import re

import onnx
import onnx.inliner
import onnx.version_converter

from engine import limits
from engine.errors import BadInput, brief
from engine.model.export import to_proto, write_external, write_inline
from engine.model.external import TensorReader
from engine.model.graph import Graph
from engine.model.load import from_proto
from engine.model.tensor import Array, Tensor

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


def convert_opset(graph: Graph, opset: int) -> Graph:
    """A new graph at `opset`. Calls of the model's own functions are inlined."""
    if opset == graph.opset:
        return graph
    failure = f"The model cannot be converted from opset {graph.opset} to {opset}"
    newest = onnx.defs.onnx_opset_version()
    if not limits.MIN_OPSET <= opset <= newest:
        raise BadInput(f"{failure}: choose an opset from {limits.MIN_OPSET} to {newest}.")
    weights = _SetAside()
    model = to_proto(graph, weights.write)
    try:
        if model.functions:  # the converter would drop them
            model = onnx.inliner.inline_local_functions(model)
        converted = onnx.version_converter.convert_version(model, opset)
    except Exception as error:  # the converter's errors share no base class
        cause = re.sub(r"^.*Assertion `.*?` failed: ", "", brief(error, 2000))
        raise BadInput(f"{failure}: {brief(cause)}") from error
    needed = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)])
    if model.ir_version < 4 <= needed:  # from IR 4 on, these inputs could be overridden
        fixed = {each.name for each in converted.graph.initializer}
        inputs = [each for each in converted.graph.input if each.name not in fixed]
        del converted.graph.input[:]
        converted.graph.input.extend(inputs)
    converted.ir_version = max(model.ir_version, needed)
    return from_proto(converted, weights)
