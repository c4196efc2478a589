"""onnxruntime's Attention and RotaryEmbedding broadcast less than the ops that they replace."""

from collections.abc import Mapping
from typing import Any

from engine import Shape, Value, op, same
from engine.model import RESHAPING, Size, dims

_LAYOUT = RESHAPING | {"Transpose", "Expand", "Slice", "Split", "RotaryEmbedding", "Mul", "Concat"}


def spans(size: Size, full: Size) -> bool:
    """Whether an axis that broadcasts to `full` has that size already, in every run that works."""
    if any(same(each, full) for each in (size, *dims.parts_of(size, "either"))):
        return True
    limits = [each for each in dims.parts_of(size, "min") if not same(each, full)]
    return len(limits) < len(dims.parts_of(size, "min")) and all(each > 1 for each in limits)


def at_most(size: Size, full: Size) -> bool:
    """Whether `size` is `full`, broadcast with sizes that are no larger."""
    if same(size, full):
        return True
    parts = dims.parts_of(size, "either")
    return all(any(same(limit, full) for limit in dims.parts_of(each, "min")) for each in parts)


def measured(value: Value, size: Size) -> Any:
    """A vector that holds this size of `value`.

    It is read above the changes of layout that lead to `value`, so that they can be fused away.
    """
    if isinstance(size, int):
        return [size]
    if value.op_type in _LAYOUT:
        if any(same(size, each) for each in value.inputs[0].fact.shape or ()):
            return measured(value.look_through()[0], size)
        if value.op_type == "Concat" and len(value.inputs) == 2:
            first, second = value.look_through()
            if same(size, first.shape[value.axis] + second.shape[value.axis]):
                return op.Add(*(measured(each, each.shape[value.axis]) for each in (first, second)))
    axis = next(axis for axis, each in enumerate(value.shape) if same(each, size))
    return op.Shape(value, start=axis, end=axis + 1)


def spread(operand: Any, shape: Shape, wanted: Mapping[int, tuple[Value, int]]) -> Any:
    """`operand`, of this shape, expanded along each negative axis to that axis of that value."""
    padded = (*[1] * -min(wanted), *shape)
    lacking = {
        axis: measured(value, value.shape[source])
        for axis, (value, source) in wanted.items()
        if not spans(padded[axis], value.shape[source])
    }
    first = min(lacking, default=0) if len(shape) >= -min(wanted) else min(wanted)
    if not first:
        return operand
    sizes = [lacking.get(axis, [1]) for axis in range(first, 0)]
    if all(isinstance(each, list) for each in sizes):
        return op.Expand(operand, [size for (size,) in sizes])
    return op.Expand(operand, op.Concat(*sizes, axis=0))
