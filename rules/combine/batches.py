"""Branches of one shape are stacked on a new leading axis, and computed as one batch."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from engine import Array, Draft, Shape, Value, broadcast_shapes, need, op, rule
from rules.helpers import need_free_broadcast

_SMALL = 1024  # elements; broadcasting may grow an operand to this size


def stacked(values: Sequence[Value], rank: int) -> Array | Draft:
    """The values along a new axis 0, each first given `rank` axes as broadcasting would."""
    need(
        len({each.dtype for each in values}) == 1,
        "only one type can be stacked",
        says="the operands are all {values[0].dtype}",
        routine=True,
    )
    shapes = [Shape((1,) * (rank - each.rank) + each.shape) for each in values]
    common = broadcast_shapes(*shapes)
    if not all(shape == common for shape in shapes):
        need(
            common.is_static,
            "operands of unequal shapes must be broadcast to a known one",
            says="the operands can be broadcast to the fixed shape {common}",
        )
        largest = max((math.prod(shape) for shape in shapes if shape.is_static), default=0)
        need(
            math.prod(common) <= max(largest, _SMALL),
            "broadcasting must not blow them up",
            says="broadcasting leaves them small",
            routine=True,
        )
    arrays = [each.array for each in values if each.array is not None]
    if len(arrays) == len(values):
        return np.stack([np.broadcast_to(each, common) for each in arrays])
    layers = [
        op.Unsqueeze(each, axes=range(1 + rank - each.rank))
        if shape == common
        else op.Expand(each, [1, *common])
        for each, shape in zip(values, shapes, strict=True)
    ]
    return op.Concat(*layers, axis=0)


def unstacked(batch: Draft, count: int) -> list[Draft]:
    return [op.Squeeze(part, axes=[0]) for part in op.Split(batch, axis=0, split=[1] * count)]


def applied(y: Value, x: Any, others: Any, on_left: bool) -> Draft:
    """The op of `y` on `x` and on the other operands of all branches."""
    need_free_broadcast(y)
    return y.op(others, x, **y.attrs) if on_left else y.op(x, others, **y.attrs)


@rule(
    """
    branch = ((MatMul | binary)(x, right) | (MatMul | binary)(left, x)
              | unary(x, *opt(const(limits))))
    y = many(branch, share=x, agree=[y.op_type, y.settings, y.shape, left is None, limits])
    """,
    late=True,
)
def batch_parallel_ops(
    x: Value, left: list[Value], right: list[Value], y: list[Value]
) -> list[Draft]:
    """Equal ops on one input can run as one batch, with their other operands stacked."""
    need(
        x.array is None,
        "ops that share only a constant are not parallel branches",
        says="{len(y)} equal ops read {x}, which is computed",
    )
    first, others = y[0], left if left[0] else right
    if not others[0]:
        batch = first.op(stacked([x] * len(y), x.rank), *first.inputs[1:], **first.attrs)
        return unstacked(batch, len(y))
    ranks = [each.rank for each in others]
    need(
        first.op_type != "MatMul" or min(ranks) >= 2,
        "stacked vectors would act as a matrix",
        says="no vector of a MatMul is stacked",
        routine=True,
    )
    batch = applied(first, x, stacked(others, max(x.rank, *ranks)), on_left=others is left)
    return unstacked(batch, len(y))


@rule("""
    part = one_of(Split(x, opt(_), axis=0))
    item = Squeeze(part, axes=[0])
    branch = ((binary | PRelu)(item, right) | binary(left, item)
              | unary(item, *opt(const(limits))))
    y = many(branch, share=x, agree=[y.op_type, y.settings, y.shape, left is None, limits])
""")
def batch_following_ops(
    x: Value, part: list[Value], left: list[Value], right: list[Value], y: list[Value]
) -> list[Draft]:
    """An op that every item of a batch goes through can run once, before the batch is split."""
    parts, first, others = part[0].outputs, y[0], left if left[0] else right
    need(
        set(part) == set(parts),
        "every item of the batch must go through the op",
        says="all {len(parts)} items of the batch go through {first.op_type}",
    )
    need(
        len(y) == len(parts),
        "no item may go through it twice",
        says="each does so once",
        routine=True,
    )
    if others[0]:
        new_axes = range(1, first.rank + 2 - x.rank)
        batch = op.Unsqueeze(x, axes=new_axes) if new_axes else x
        other_of = dict(zip(part, others, strict=True))
        in_order = [other_of[each] for each in parts]
        operand = others[0] if len(set(others)) == 1 else stacked(in_order, first.rank)
        result = applied(first, batch, operand, on_left=others is left)
    else:
        result = first.op(x, *first.inputs[1:], **first.attrs)
    item_of = dict(zip(parts, unstacked(result, len(parts)), strict=True))
    return [item_of[each] for each in part]
