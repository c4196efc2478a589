"""A smaller model as plain lists, and the patch that leads to it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import onnx

from engine.check import InputSettings
from engine.model import Array, Graph, Node, Scope, Tensor, fact_of_array, type_proto
from engine.rewrite import Patch, with_interface
from engine.runtime import Failure, FailureKind, Result, evaluator, whole_model

_MOST_SHOWN = 8


class Sample(NamedTuple):
    """A model and what it is fed."""

    graph: Graph
    values: Mapping[str, Any]

    @property
    def feeds(self) -> dict[str, Any]:
        """Without the inputs that are at their defaults."""
        defaults = {name: tensor.array for name, tensor in self.graph.main.defaults.items()}
        return {name: v for name, v in self.values.items() if v is not defaults.get(name)}

    @property
    def settings(self) -> InputSettings:
        return InputSettings(
            arrays={n: v for n, v in self.feeds.items() if isinstance(v, np.ndarray)}
        )

    def run(self) -> Result:
        if self.graph.dangling:
            return Failure(FailureKind.INVALID, f'nothing produces "{self.graph.dangling[0]}"')
        with evaluator(whole_model(self.graph)) as run:
            return run(self.values).only


@dataclass(frozen=True)
class Draft:
    nodes: Sequence[Node]  # with constants and the nodes of bodies
    values: Mapping[str, Any]  # of the inputs
    inputs: Mapping[str, onnx.TypeProto]
    outputs: Mapping[str, onnx.TypeProto]
    defaults: Collection[str]  # the inputs whose values are stored in the model
    header: onnx.ModelProto | None = None  # set for a model without its metadata

    @classmethod
    def of(cls, sample: Sample) -> Draft:
        main = sample.graph.main
        inputs, outputs = (
            {i.name: i.type for i in s} for s in (main.header.input, main.header.output)
        )
        return cls(list(sample.graph.walk()), sample.values, inputs, outputs, main.defaults.keys())

    @property
    def arrays(self) -> dict[str, Array]:
        """The inputs and the constants."""
        constants = {node.outputs[0]: node.tensor.array for node in self.nodes if node.tensor}
        return {n: v for n, v in self.values.items() if isinstance(v, np.ndarray)} | constants

    def with_arrays(self, arrays: Mapping[str, Array]) -> Draft:
        def changed(node: Node) -> Node:
            is_new = node.tensor and node.outputs[0] in arrays
            return replace(node, tensor=Tensor(arrays[node.outputs[0]])) if is_new else node

        values = {name: arrays.get(name, value) for name, value in self.values.items()}
        inputs = {name: resized_type(kind, values[name]) for name, kind in self.inputs.items()}
        return replace(self, nodes=list(map(changed, self.nodes)), values=values, inputs=inputs)

    def applied_to(self, graph: Graph) -> tuple[Patch, Sample]:
        same = {n.id: n for n in self.nodes if _is_same(graph.nodes.get(n.id), n)}
        removed = [node for node in graph.walk() if node.id not in same]
        added = [node for node in self.nodes if node.id not in same]
        rewired = [(graph.nodes[id], node) for id, node in same.items()]
        ids = (graph.next_id, max([graph.next_id, *(node.id + 1 for node in added)]))
        matched = _beside_the_change(graph, removed)
        patch = Patch(graph.main, matched, removed, added, rewired, [], added, ids, graph.version)
        patch.headers = (graph.header, self.header) if self.header else None
        patch = with_interface(patch, graph, self._main(graph))
        smaller = patch.after(graph)
        smaller.dangling = list(filter(smaller.is_read, graph.dangling))
        stated = ((n, kind) for side in (self.inputs, self.outputs) for n, kind in side.items())
        smaller.stated_types = {
            n: kind.SerializeToString() for n, kind in stated if kind.ByteSize()
        }
        defaults = {name: tensor.array for name, tensor in smaller.main.defaults.items()}
        return patch, Sample(smaller, {**self.values, **defaults})

    def _main(self, graph: Graph) -> Scope:
        header = onnx.GraphProto(name="graph" if self.header else graph.main.header.name)
        for infos, types in ((header.input, self.inputs), (header.output, self.outputs)):
            infos.extend(onnx.ValueInfoProto(name=n, type=kind) for n, kind in types.items())
        defaults = {
            name: Tensor(self.values[name]) for name in self.inputs if name in self.defaults
        }
        return Scope(header, None, -1, tuple(self.inputs), tuple(self.outputs), defaults)


def type_of(array: Array) -> onnx.TypeProto:
    kind = type_proto(fact_of_array(array))
    kind.tensor_type.shape.SetInParent()
    return kind


def without_sizes(kind: onnx.TypeProto) -> onnx.TypeProto:
    bare = onnx.TypeProto.FromString(kind.SerializeToString())
    for dim in bare.tensor_type.shape.dim:
        dim.Clear()
    return bare


def resized_type(kind: onnx.TypeProto, value: Any) -> onnx.TypeProto:
    """With the sizes of `value` in place of the fixed ones."""
    if not isinstance(value, np.ndarray):
        return kind
    new = type_of(value)
    for was, dim in zip(kind.tensor_type.shape.dim, new.tensor_type.shape.dim, strict=False):
        if not was.HasField("dim_value"):
            dim.CopyFrom(was)
    return new


def _beside_the_change(graph: Graph, removed: Sequence[Node]) -> list[Node]:
    """The nodes that stay and that a picture of the step shows."""
    gone = set(removed)
    cut = {name for node in removed for name in (*node.inputs, *node.outputs) if name}
    staying = [node for node in graph.members(graph.main) if not (node.tensor or node in gone)]
    beside = [n for n in staying if not cut.isdisjoint((*n.inputs, *n.outputs))]
    return (beside or staying)[:_MOST_SHOWN] or list(graph.walk())[-1:]


def _is_same(old: Node | None, new: Node) -> bool:
    """But for its place."""
    if old is None or old.tensor is not new.tensor or old.attrs is not new.attrs:
        return False
    return (old.name, old.outputs, old.bodies) == (new.name, new.outputs, new.bodies)
