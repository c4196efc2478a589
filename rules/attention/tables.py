"""RotaryEmbedding takes each angle once. Models list it twice, once for each number of a pair."""

from typing import Any

import numpy as np

from engine import Value, op, same
from engine.model import RESHAPING, UNARY
from rules.helpers import positive_axes, reshape_target
from rules.positions import DEEPEST


def each_angle_once(table: Value, interleaved: bool, axis: int = -1, depth: int = DEEPEST) -> Any:
    """`table` without its repeats along this negative axis, or None if it is not known to have any.

    The ops that compute it are rebuilt on half the numbers.
    """
    kind = table.op_type
    if table.fact.shape is None or table.rank < -axis or not depth:
        return None
    if table.array is not None:
        return _half_of_array(table.array, interleaved, axis)
    if not table.node:
        return None
    source, *others = table.look_through()
    if kind == "Concat" and others == [source] and table.axis % table.rank == table.rank + axis:
        return None if interleaved else source
    if kind in RESHAPING and interleaved and axis == -1 and (once := _of_pairs(source, table)):
        return once
    if (inner := _source_axis(table, source, axis)) is None:
        return None
    if (half := each_angle_once(source, interleaved, inner, depth - 1)) is None:
        return None
    if kind == "Reshape":
        target = reshape_target(source, table.shape)
        target[axis] = table.shape[axis] // 2
        return op.Reshape(half, target)
    return table.op(half, *others, **table.attrs)


def _half_of_array(array: Any, interleaved: bool, axis: int) -> Any:
    if array.shape[axis] % 2:
        return None
    last = np.moveaxis(array, axis, -1)
    first, second = (last[..., ::2], last[..., 1::2]) if interleaved else np.split(last, 2, -1)
    return np.moveaxis(first, -1, axis).copy() if np.array_equal(first, second) else None


def _of_pairs(pairs: Value, table: Value) -> Any:
    """`repeat_interleave` and `stack` copy along a last axis, which is joined to the one before."""
    if pairs.op_type not in ("Expand", "Tile", "Concat") or pairs.fact.shape is None:
        return None
    once, *others = pairs.look_through()
    if pairs.op_type == "Concat" and others != [once]:
        return None
    half = [*table.shape[:-1], table.shape[-1] // 2]
    fits = pairs.shape == [*half, 2] and once.shape == [*half, 1]
    return op.Squeeze(once, axes=[-1]) if fits else None


def _source_axis(table: Value, source: Value, axis: int) -> int | None:
    """The axis of `source` that the op of `table` hands on whole as `axis`, if there is one."""
    kind, rank = table.op_type, table.rank
    if source.fact.shape is None:
        return None
    if kind == "Transpose":
        return int(table.perm[axis]) - rank
    if kind in ("Mul", "Div"):
        return axis if table.inputs[1].fact.shape == () else None
    if kind == "Gather":
        return axis if table.axis % source.rank < source.rank + axis else None
    if kind == "Slice":
        return axis if rank + axis not in positive_axes(table.axes, rank) else None
    if kind in ("Reshape", "Squeeze", "Unsqueeze"):
        return (
            -1 if axis == -1 and source.rank and same(source.shape[-1], table.shape[-1]) else None
        )
    return axis if kind in UNARY else None
