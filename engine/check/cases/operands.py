"""What a step does with each operand. Data may be any number; a size or an index may not."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from engine.check.cases.bounds import ANY, Bounds, bounds_of, of_type
from engine.check.cases.edge_values import DIVIDING, MOVING
from engine.model import ELEMENTWISE, REDUCE, Node, is_float, numpy_type, opsets
from engine.runtime import Fragment

# From this input on, the op's operands decide how large its result is, or where it looks.
_LAYOUT_FROM = {"Range": 0, "ConstantOfShape": 0, "OneHot": 1, "Resize": 1, "Upsample": 1}
_ALL_DATA = ELEMENTWISE | {"Concat", "Where", "MatMul", "Gemm", "Einsum", "CastLike", "PRelu"}
_ALL_DATA |= {"Compress", "NonZero", "MatMulInteger", "ConvInteger", "QLinearMatMul", "QLinearConv"}
_FIRST_IS_DATA = MOVING | REDUCE | {"ArgMax", "ArgMin", "CumSum", "DequantizeLinear", "MaxPool"}
_FIRST_IS_DATA |= {"GatherElements", "GatherND", "ScatterElements", "ScatterND", "TopK", "Trilu"}
_FIRST_IS_DATA |= {"DepthToSpace", "SpaceToDepth"}
_WITHOUT_SUMS = MOVING | ELEMENTWISE | {"Where", "CastLike", "PRelu"}
_AXIS_INPUT = {"Slice": 3, "Pad": 3, "Squeeze": 1, "Unsqueeze": 1, "CumSum": 1}
_AXIS_INPUT |= dict.fromkeys(REDUCE, 1)
_SIZE_ATTRIBUTES = ("starts", "ends", "split", "k", "num_outputs")
_CUTTING = {"Gather", "Slice", "Split", "Reshape"}
_FEW = 16


class Operands:
    """The operands of a step's two sides."""

    def __init__(self, before: Fragment, after: Fragment) -> None:
        self.before, self.after, self.graph = before, after, before.graph
        self.nodes = [*before.all_nodes, *after.all_nodes]
        self.kinds = {node.kind for node in self.nodes}
        self.constants = before.constants | after.constants

    @property
    def has_sums(self) -> bool:
        """Whether an element of the result may be a sum of many terms."""
        return not self.kinds <= _WITHOUT_SUMS

    @cached_property
    def layout(self) -> set[str]:
        """The values from which a size is computed, whatever their type."""
        return self._sources(
            {name for node in self.nodes for name in node.inputs[_LAYOUT_FROM.get(node.kind, 99) :]}
        )

    @cached_property
    def _indices(self) -> set[str]:
        """The values that must stay as they are if they are integers."""
        # If only the new nodes take a value for an index, that they fail on it is a finding.
        nodes = [*self.before.nodes, *(n for n in self.after.nodes if n.kind != "Gather")]
        return self._sources({name for node in nodes for name in self._index_inputs(node)})

    @cached_property
    def divisors(self) -> set[str]:
        return {node.inputs[1] for node in self.nodes if node.kind in DIVIDING}

    def is_data(self, name: str, value: Any) -> bool:
        """Whether an input of the step may be given other numbers."""
        if not isinstance(value, np.ndarray) or name in self.layout:
            return False
        if self.before.input_facts[name].content is not None:
            return False  # sizes, which go with the shapes
        return is_float(value.dtype) or (value.dtype.kind in "iub" and name not in self._indices)

    def bounds(self, name: str, value: np.ndarray) -> Bounds:
        """What the graph guarantees of an input, and what the old nodes need of it."""
        bounds = of_type(value.dtype) & bounds_of(self.graph, name)
        if value.dtype.kind == "i" and not DIVIDING.isdisjoint(self.kinds):
            bounds &= Bounds(of_type(value.dtype).low + 1)
        for node in self.before.nodes:
            if node.kind == "Cast" and is_float(value.dtype):
                bounds &= _castable(node)
            elif node.kind == "BatchNormalization" and node.inputs[4] == name:
                bounds &= Bounds(0)  # a variance
            elif node.kind == "Gather" and node.inputs[1] == name:
                rows = self._rows(node) or 1
                bounds &= Bounds(-rows if self.graph.opset > 10 else 0, rows - 1)
        return bounds

    def own_numbers(self) -> tuple[float, ...]:
        """The numbers that the step computes with, weights aside."""
        numbers = [v for node in self.nodes for v in node.attrs.values() if isinstance(v, float)]
        for name, tensor in self.constants.items():
            array = tensor.array
            if array.size <= _FEW and is_float(array.dtype):
                numbers += array.astype(np.float64).ravel().tolist()
            elif array.size <= _FEW and array.dtype.kind in "iu" and name not in self._indices:
                numbers += array.ravel().tolist()
        return tuple(dict.fromkeys(n for n in numbers if abs(n) < np.inf))[:_FEW]

    def own_sizes(self) -> set[int]:
        """The integers of the step that may be compared with a size, or cut an axis."""
        sizes: set[int] = set()
        targets = {node.inputs[-1] for node in self.nodes if node.kind == "Reshape"}
        for node in self.nodes:
            shape = self.graph.fact(node.inputs[0]).shape if node.inputs else None
            if node.kind in _CUTTING and shape is not None and shape.is_static:
                continue
            rounds = node.attrs.get("ceil_mode") or node.attrs.get("auto_pad", "NOTSET") != "NOTSET"
            for name in (*_SIZE_ATTRIBUTES, *("strides", "kernel_shape") * bool(rounds)):
                if name in node.attrs:
                    sizes.update(np.ravel(node.attrs[name]).tolist())
            for index, name in enumerate(node.inputs):
                tensor = self.constants.get(name)
                if tensor and tensor.array.dtype.kind == "i" and tensor.array.size <= _FEW:
                    is_axis = index == _AXIS_INPUT.get(node.kind)
                    is_target = name in targets or node.outputs[0] in targets
                    named = set(() if is_axis else tensor.array.ravel().tolist())
                    only_states = is_target and node.kind in ("Reshape", "Concat")
                    sizes |= named - self._fixed_dims if only_states else named
                elif tensor and node.kind == "Slice":
                    sizes.update(tensor.array.shape)
        return {abs(size) for size in sizes} - {0, 1}

    @cached_property
    def _fixed_dims(self) -> set[int]:
        """Those of the operands and the results. A Reshape that names one only hands it on."""
        shapes = (
            self.graph.fact(name).shape or () for name in self.before.inputs + self.before.outputs
        )
        return {size for shape in shapes for size in shape if isinstance(size, int)}

    def _index_inputs(self, node: Node) -> Iterator[str]:
        is_input = node.inputs[-1:] and node.inputs[-1] in self.before.input_facts
        if node.kind in DIVIDING and is_input:
            return  # a probe leaves out 0
        if node.kind in ("Div", "Mod", "Pow", "BitShift"):
            yield node.inputs[1]
        elif node.kind == "Gather" and is_input and self._rows(node):
            return  # a probe stays within the rows
        elif node.kind not in _ALL_DATA:
            places = range(node.kind in _FIRST_IS_DATA, len(node.inputs))
            yield from (node.inputs[i] for i in places if not self._takes_numbers(node, i))

    def _takes_numbers(self, node: Node, index: int) -> bool:
        """Then that input is no index and no mask, whatever integers it was computed from."""
        version = opsets.schema_of(node, self.graph.opsets)
        types = version.allowed_types[version.input_type(index)] if version else frozenset()
        return "tensor(float)" in types and "tensor(bool)" not in types

    def _rows(self, gather: Node) -> int | None:
        shape, axis = self.graph.fact(gather.inputs[0]).shape or (), gather.attrs.get("axis", 0)
        rows = shape[axis] if -len(shape) <= axis < len(shape) else None
        return rows if isinstance(rows, int) else None

    def _sources(self, names: set[str]) -> set[str]:
        for node in reversed(self.nodes):
            if node.kind not in ("Shape", "Size") and not names.isdisjoint(node.outputs):
                names.update(node.inputs)
        return names


def _castable(cast: Node) -> Bounds:
    """ONNX leaves open what becomes of a float that the integer type cannot hold."""
    target = numpy_type(cast.attrs["to"])
    if target.kind not in "iu":
        return ANY
    low, high, _ = of_type(target)
    return Bounds(low, high if target.itemsize == 1 else (high + 1) * 0.75)
