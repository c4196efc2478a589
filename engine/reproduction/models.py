"""Make the two sides of a cut ordinary models: own names, stored weights, the same interface."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from engine.model import onnx_type
from engine.reproduction.cut import Cut
from engine.runtime import Fragment


def model_of(side: Fragment, cut: Cut, title: str) -> onnx.ModelProto:
    example = cut.cases[0].values
    model = onnx.ModelProto.FromString(side.serialize(example, node_names=True))
    graph = model.graph
    _restore_names(graph, {side.alias(name): name for name in _value_names(side)})
    graph.name = title
    del graph.input[:], graph.output[:]
    graph.input.extend(_input(name, [case.values[name] for case in cut.cases]) for name in example)
    graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in side.weights.items())
    made = {name for node in graph.node for name in node.output}
    for name, own in dict(zip(cut.before.outputs, side.outputs, strict=True)).items():
        if own != name and name not in made:
            graph.node.append(helper.make_node("Identity", [own], [name]))
        graph.output.add(name=name)
    _declare_outputs(model)
    return model


def _value_names(side: Fragment) -> set[str]:
    nodes = [*side.nodes, *(node for body in side.bodies.values() for node in body)]
    bodies = [body for node in nodes for body in node.bodies.values()]
    wired = (name for node in nodes for name in (*node.inputs, *node.outputs))
    declared = (name for body in bodies for name in (*body.inputs, *body.outputs))
    return {*wired, *declared, *side.outputs} - {""}


def _restore_names(graph: onnx.GraphProto, names: Mapping[str, str]) -> None:
    for named in (*graph.input, *graph.output, *graph.initializer):
        named.name = names.get(named.name, named.name)
    taken = set()
    for node in graph.node:
        if (label := node.name.rpartition("#")[0]) not in taken:
            taken.add(label)
            node.name = label
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _restore_names(attribute.g, names)


def _input(name: str, values: list[Any]) -> onnx.ValueInfoProto:
    """A dim is fixed if it is the same in every case."""
    if isinstance(values[0], list):
        dtype = values[0][0].dtype if values[0] else np.float32
        return helper.make_tensor_sequence_value_info(name, onnx_type(dtype), None)
    shapes = [value.shape for value in values]
    shape = None
    if len(set(map(len, shapes))) == 1:
        shape = [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes, strict=True)]
    return helper.make_tensor_value_info(name, onnx_type(values[0].dtype), shape)


def _declare_outputs(model: onnx.ModelProto) -> None:
    """Each side gets its own types: those of a wrong rule may not be the original's."""
    inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    types = {each.name: each.type for each in (*inferred.output, *inferred.input)}
    for weight in model.graph.initializer:
        types[weight.name] = helper.make_tensor_type_proto(weight.data_type, weight.dims)
    for info in model.graph.output:
        if types[info.name].WhichOneof("value"):
            info.type.CopyFrom(types[info.name])
