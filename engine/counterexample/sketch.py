"""A model under construction. Its nodes are checked as a rule's replacement would be."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import onnx
from onnx import helper

from engine.check import edge_values
from engine.counterexample.choices import Choices
from engine.counterexample.instance import Instance, Misfit
from engine.errors import Decline, InvalidRewrite
from engine.model import (
    BINARY,
    UNARY,
    Array,
    DType,
    Fact,
    Graph,
    Scope,
    onnx_type,
    type_proto,
    write_node,
)
from engine.pattern import Site, Value, op
from engine.rewrite import Plan

# What other ops, such as ReduceMax, make of an empty tensor depends on the runtime.
_TAKE_EMPTY = (edge_values.MOVING | UNARY | BINARY) - {"Pad"}


class Made(NamedTuple):
    name: str
    fact: Fact

    @property
    def shape(self) -> tuple[int, ...]:
        if self.fact.shape is None or not self.fact.shape.is_static:
            raise Misfit
        return tuple(self.fact.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> DType:
        if self.fact.dtype is None:
            raise Misfit
        return self.fact.dtype


class Sketch:
    def __init__(self, opset: int, most_elements: int) -> None:
        self.opset, self.most_elements = opset, most_elements
        imports = [helper.make_opsetid("", opset)]
        self.header = onnx.ModelProto(ir_version=10, opset_import=imports)
        graph = Graph(self.header, Scope(onnx.GraphProto()))
        self.site = Site(graph)
        self.plan = Plan(self.site, graph.main)
        self.inputs: dict[str, bool] = {}  # whether each is pinned
        self.titles: dict[str, str] = {}

    def constant(self, array: Array) -> Made:
        return self._made(self.plan.add(array))

    def input(self, example: Array, pinned: bool) -> Made:
        """Until the model is written an input is a constant, so that all shapes are known."""
        made = self.constant(example)
        self.inputs[made.name] = pinned
        return made

    def known(self, made: Made) -> Any:
        """The numbers in a constant or in a pinned input, as plain Python."""
        if tensor := self.plan.constant(made.name):
            return tensor.array.tolist()
        if made.fact.content is None:
            raise Misfit
        return list(made.fact.content) if made.rank else made.fact.content[0]

    def call(self, made: Made, name: str) -> None:
        """Name a value as the pattern does."""
        name = name.split()[-1]
        if made.name not in self.titles:
            taken = name in self.titles.values()
            self.titles[made.name] = f"{name}{len(self.titles)}" if taken else name

    def node(
        self, kind: str, inputs: Sequence[Any], settings: Mapping[str, Any], outputs: int = 1
    ) -> list[Made]:
        given = [each for each in inputs if isinstance(each, Made)]
        if kind not in _TAKE_EMPTY and any(0 in tuple(each.fact.shape or ()) for each in given):
            raise Misfit
        operands = [Value(self.site, x.name) if isinstance(x, Made) else x for x in inputs]
        try:
            drafts = op[kind](*operands, outputs=outputs, **settings)
            return [self._made(self.plan.add(each)) for each in drafts]
        except (Decline, InvalidRewrite) as error:
            raise Misfit from error

    def _made(self, name: str) -> Made:
        fact = self.plan.fact(name)
        sizes = [size for size in fact.shape or () if isinstance(size, int)]
        if math.prod(sizes) > self.most_elements or min(sizes, default=0) < 0:
            raise Misfit
        return Made(name, fact)

    def instance(self, results: Sequence[Made], choices: Choices) -> Instance:
        for each in results:
            self.call(each, "result")
        model = onnx.ModelProto()
        model.CopyFrom(self.header)
        graph, instance = model.graph, Instance(model, {})
        graph.name = "counterexample"
        for node in self.plan.nodes:
            name = self._title(node.outputs[0])
            if node.tensor is None:
                write_node(node, graph.node.add(), self._title)
            elif node.outputs[0] not in self.inputs:
                graph.initializer.append(node.tensor.to_proto(name))
            else:
                array = instance.inputs[name] = node.tensor.array
                if self.inputs[node.outputs[0]]:
                    instance.pinned.add(name)
                shape = array.shape if name in instance.pinned else _declared(name, array, choices)
                graph.input.append(
                    helper.make_tensor_value_info(name, onnx_type(array.dtype), shape)
                )
        for domain in sorted({node.domain for node in self.plan.nodes} - {""}):
            model.opset_import.add(domain=domain, version=self.plan.graph.opsets[domain])
        for each in {each.name: each for each in results}.values():
            info = graph.output.add(name=self._title(each.name), type=type_proto(each.fact))
            for dim in info.type.tensor_type.shape.dim:
                dim.Clear()
        return instance

    def _title(self, name: str) -> str:
        return self.titles.get(name, name)


def _declared(name: str, array: Array, choices: Choices) -> list[int | str]:
    """The shape that the model states, with some sizes left open."""
    style = choices.pick("dynamic", ("",) * 5 + ("batch", "by size", "each its own"))
    return [
        size
        if not style or size == 0 or (style == "batch" and axis)
        else f"{name}_{axis}"
        if style == "each its own"
        else f"n{size}"
        for axis, size in enumerate(array.shape)
    ]
