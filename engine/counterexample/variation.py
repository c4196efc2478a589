"""Instances made by varying a given model, for rules that look beyond their pattern."""

from __future__ import annotations

import numpy as np
import onnx
from onnx import AttributeProto, numpy_helper

from engine.counterexample.choices import Choices
from engine.counterexample.instance import Instance, Misfit
from engine.counterexample.precision import retype
from engine.counterexample.values import STYLES, drawn
from engine.model import numpy_type

_ERRORS = (onnx.shape_inference.InferenceError, onnx.checker.ValidationError)


def variation(example: onnx.ModelProto, choices: Choices) -> Instance:
    """With the simplest choices it is the example itself. Raises Misfit."""
    model = onnx.ModelProto()
    model.CopyFrom(example)
    graph = model.graph
    for tensor in graph.initializer:
        if choices.rarely(f"{tensor.name} changes", 5):
            _vary_constant(tensor, choices)
    for index, node in enumerate(graph.node):
        for attribute in node.attribute:
            if choices.rarely(label := f"{index} {attribute.name}", 6):
                _vary_attribute(attribute, choices, f"{label} by")
    if choices.rarely("type changes", 5):
        retype(model, [np.float32], choices.pick("type", (np.float64, np.float16, np.int64)))
    instance = Instance(model, {})
    for info in graph.input:
        _add_input(instance, info, choices)
    del graph.value_info[:]
    for info in graph.output:
        for dim in info.type.tensor_type.shape.dim:
            dim.Clear()
    try:
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except _ERRORS as error:
        raise Misfit from error
    return instance


def _vary_constant(tensor: onnx.TensorProto, choices: Choices) -> None:
    array = numpy_helper.to_array(tensor).copy()
    if array.dtype.kind == "f":
        style = choices.pick(f"{tensor.name} style", ("small integers", "both signs", "fractions"))
        array = drawn(STYLES[style], array.shape, array.dtype, tensor.name)
    elif array.dtype.kind == "i" and array.size:
        place = choices.pick(f"{tensor.name} element", range(array.size))
        array.flat[place] = choices.pick(f"{tensor.name} becomes", (0, 1, -1, 2, 3, -2))
    tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))


def _vary_attribute(attribute: AttributeProto, choices: Choices, label: str) -> None:
    if attribute.type == AttributeProto.FLOAT:
        attribute.f *= choices.pick(label, (2, 0.5))
    elif attribute.name == "axis":
        attribute.i = choices.pick(label, (0, 1, -1, 2, -2))
    elif attribute.name in ("keepdims", "transA", "transB"):
        attribute.i = 1 - attribute.i
    elif attribute.name in ("perm", "axes", "pads", "strides") and attribute.ints:
        turn = choices.pick(label, range(len(attribute.ints)))
        attribute.ints[:] = np.roll(attribute.ints, turn).tolist()


def _add_input(instance: Instance, info: onnx.ValueInfoProto, choices: Choices) -> None:
    tensor = info.type.tensor_type
    if not tensor.elem_type or tensor.elem_type == onnx.TensorProto.STRING:
        raise Misfit
    shape = []
    for axis, dim in enumerate(tensor.shape.dim):
        size = dim.dim_value
        if not dim.HasField("dim_value"):
            size = choices.pick(f"size {dim.dim_param or (info.name, axis)}", (2, 1, 3, 4, 5))
        elif choices.rarely(f"size {size} changes", 6):
            size = dim.dim_value = choices.pick(f"size {size}", (1, 2, 3, size + 1, size * 2))
        elif size and choices.rarely(f"{info.name} {axis} is dynamic", 10):
            dim.dim_param = f"n{size}"
        shape.append(size)
    dtype = numpy_type(tensor.elem_type)
    numbers = choices.pick(f"{info.name} holds", ((1,), (0, 1), (2,), (1, 2, 3)))
    instance.inputs[info.name] = drawn(numbers, shape, dtype, info.name)
    if dtype == np.int64:  # it may be a shape
        instance.pinned.add(info.name)
