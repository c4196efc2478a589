"""The same small model at another opset, with fixed dims, or in another type.

Only onnx and onnxruntime are used here, so that a fault of the engine cannot hide itself.
"""

import copy

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests import judge

OLD_NAMES = {"constant_value": "value"}


def runs(model):
    try:
        onnx.checker.check_model(model, full_check=True)
        judge._session(model).run(None, next(judge.feeds(model))[1])
    except Exception:  # onnxruntime's errors share no base class
        return False
    return True


def graphs(graph):
    yield graph
    for attribute in (each for node in graph.node for each in node.attribute):
        if attribute.HasField("g"):
            yield from graphs(attribute.g)


def tensor_types(model):
    values = (each for graph in graphs(model.graph) for each in (*graph.input, *graph.output))
    return [each.type.tensor_type for each in values]


def dims(model):
    return [dim for kind in tensor_types(model) for dim in kind.shape.dim]


def with_static_dims(model):
    model = copy.deepcopy(model)
    inputs = (dim for each in model.graph.input for dim in each.type.tensor_type.shape.dim)
    names = list(dict.fromkeys(dim.dim_param for dim in inputs if dim.dim_param))
    for dim in dims(model):
        if dim.dim_param in names:
            dim.dim_value = 2 + names.index(dim.dim_param)
    return model


def in_type(model, dtype):
    """With `dtype` in place of float32. In integers, fractions are multiplied by 10."""
    model, dtype = copy.deepcopy(model), np.dtype(dtype)
    new_type = helper.np_dtype_to_tensor_dtype(dtype)
    nodes = [node for graph in graphs(model.graph) for node in graph.node]
    attributes = [each for node in nodes for each in node.attribute]
    always_float = {name for node in nodes if node.op_type == "Resize" for name in node.input[1:]}
    for kind in tensor_types(model):
        if kind.elem_type == TensorProto.FLOAT:
            kind.elem_type = new_type
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == TensorProto.FLOAT:
            attribute.i = new_type
    for tensor in (*model.graph.initializer, *(each.t for each in attributes)):
        if tensor.data_type == TensorProto.FLOAT and tensor.name not in always_float:
            array = numpy_helper.to_array(tensor)
            if dtype.kind == "i" and (array % 1).any():
                array = np.round(array * 10)
            tensor.CopyFrom(numpy_helper.from_array(np.asarray(array, dtype), tensor.name))
    return model


def at_opset(model, opset):
    """Settings move between inputs and attributes as the opset wants. It may well not run."""
    model = copy.deepcopy(model)
    own = opset_of(model)
    constants = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    for node in model.graph.node:
        if all(onnx.defs.has(node.op_type, each, node.domain) for each in (own, opset)):
            old, new = (onnx.defs.get_schema(node.op_type, each) for each in (own, opset))
            _inputs_to_attributes(node, old, new, constants)
            _attributes_to_inputs(node, new, model.graph)
    for owner in (model, *model.functions):
        next(each for each in owner.opset_import if not each.domain).version = opset
    read = {name for graph in graphs(model.graph) for node in graph.node for name in node.input}
    for tensor in [each for each in model.graph.initializer if each.name not in read]:
        model.graph.initializer.remove(tensor)
    model.ir_version = max(model.ir_version, 10 if opset > 18 else 0)
    return model


def opset_of(model):
    return next(each.version for each in model.opset_import if not each.domain)


def _inputs_to_attributes(node, old, new, constants):
    for formal, name in reversed(list(zip(old.inputs, node.input, strict=False))):
        attribute = new.attributes.get(OLD_NAMES.get(formal.name, formal.name))
        if attribute and name in constants:
            value = constants[name].tolist()
            node.attribute.append(helper.make_attribute(attribute.name, value))
            node.input.pop()


def _attributes_to_inputs(node, new, graph):
    formals = [each.name for each in new.inputs]
    for attribute in [each for each in node.attribute if each.name in formals]:
        value, index = helper.get_attribute_value(attribute), formals.index(attribute.name)
        array = np.array(value, np.float32 if isinstance(value, float) else np.int64)
        node.input.extend([""] * (index + 1 - len(node.input)))
        node.input[index] = f"{node.output[0]}_{attribute.name}"
        graph.initializer.append(numpy_helper.from_array(array, node.input[index]))
        node.attribute.remove(attribute)
