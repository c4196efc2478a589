"""Small things that rules of several families need."""

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

from engine import Array, Shape, Value, fits_into, need, same
from engine.toolkit import DType, depends_on_data


def wide(array: Any) -> Array:
    """New weights are computed in float64, so that they are rounded only once."""
    return np.asarray(array, np.float64)


def keeps_shape(operand: Value, x: Value) -> Any:
    """Whether broadcasting with `operand` leaves the shape of `x` as it is."""
    return operand.rank == 0 or fits_into(operand.shape, x.shape)


def in_place_of(old: Value, new: Any, values: Sequence[Value]) -> list[Any]:
    return [new if value == old else value for value in values]


def positive_axes(axes: Sequence[int] | int, rank: int) -> list[int]:
    return [axis % rank for axis in np.ravel(axes).tolist()]


def need_normal_number(numbers: Array, dtype: DType) -> None:
    sizes, limits = np.abs(numbers), ml_dtypes.finfo(dtype)
    in_range = (sizes == 0) | ((float(limits.tiny) <= sizes) & (sizes <= float(limits.max)))
    need(in_range.all(), f"the new constant must neither overflow nor vanish in {dtype}")


def reshape_target(x: Value, shape: Shape) -> list[int]:
    """A constant that makes Reshape give `x` this shape: 0 copies a dim, -1 takes the rest."""
    known = x.fact.shape or Shape()
    copied = [axis < len(known) and same(size, known[axis]) for axis, size in enumerate(shape)]
    target = [
        size if isinstance(size, int) and size > 0 else 0 if copies else -1
        for size, copies in zip(shape, copied, strict=True)
    ]
    need(target.count(-1) <= 1, "a constant shape can leave only one dim open")
    if -1 in target:
        copies = [size for size, entry in zip(shape, target, strict=True) if entry == 0]
        may_be_empty = any(same(size, 0) or depends_on_data(size) for size in copies)
        need(not may_be_empty, "-1 is ambiguous beside a dim that may be 0")
    return target
