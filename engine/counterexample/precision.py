"""The same model in another element type."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import onnx
from onnx import numpy_helper

from engine.model import onnx_type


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
