"""The same model in another element type."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from engine.model import onnx_type

NARROW_FLOATS = (np.float32, np.float16, ml_dtypes.bfloat16)


def retype(model: onnx.ModelProto, old: Sequence[Any], new: Any) -> None:
    """Change the inputs, outputs and constants that have one of the `old` types."""
    codes, graph = set(map(onnx_type, old)), model.graph
    for info in (*graph.input, *graph.output):
        if info.type.tensor_type.elem_type in codes:
            info.type.tensor_type.elem_type = onnx_type(new)
    inline = (attribute.t for node in graph.node for attribute in node.attribute)
    for tensor in (*graph.initializer, *inline):
        if tensor.data_type in codes:
            array = numpy_helper.to_array(tensor).astype(new)
            tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))


def in_double(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy that computes in float64. A Cast still rounds, since that is what it is for."""
    wide = onnx.ModelProto()
    wide.CopyFrom(model)
    retype(wide, NARROW_FLOATS, np.float64)
    codes = set(map(onnx_type, NARROW_FLOATS))
    for node in list(wide.graph.node):
        if node.op_type == "Cast" and helper.get_node_attr_value(node, "to") in codes:
            result, node.output[0] = node.output[0], f"{node.output[0]} rounded"
            back = helper.make_node("Cast", node.output, [result], to=TensorProto.DOUBLE)
            wide.graph.node.append(back)  # loading sorts the nodes
    return wide
