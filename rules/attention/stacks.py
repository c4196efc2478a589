"""Between a stack of [batch * heads] matrices and [batch, heads] of them."""

from typing import Any

from engine import Draft, Shape, Value, need, op, same
from rules.attention.masks import Bias


def heads_in_stack(stack: Value, parted: Value) -> int | None:
    """How many heads `parted` finds in `stack`, unless they are the same value."""
    if parted == stack:
        return None
    need(
        (stack.rank, parted.rank) == (3, 4) and isinstance(parted.shape[1], int),
        "a Reshape of the scores must part them into a fixed number of heads",
        says="{parted} parts the scores into {parted.shape[1]} heads",
    )
    return int(parted.shape[1])


def with_heads(shape: Shape, heads: int | None) -> Shape:
    if heads is None or len(shape) != 3:
        return shape
    need(
        same(shape[0], shape[0] // heads * heads),
        "a stack must be known to hold every head",
        says="a stack of {shape[0]} holds every head",
        routine=True,
    )
    return Shape((shape[0] // heads, heads, *shape[1:]))


# These Reshapes compute their shape, since a -1 would fail beside a length of 0.
def unstacked(stack: Any, heads: int) -> Draft:
    batch = op.Div(op.Shape(stack, end=1), [heads])
    shape = op.Concat(batch, [heads], op.Shape(stack, start=1), axis=0)
    return op.Reshape(stack, shape, allowzero=1)


def stacked(parted: Draft, heads: Any) -> Draft:
    count = op.Mul(op.Shape(parted, end=1), heads)
    return op.Reshape(parted, op.Concat(count, op.Shape(parted, start=2), axis=0), allowzero=1)


def unstacked_bias(bias: Bias | None, heads: int | None) -> Bias | None:
    if bias is None or heads is None or len(bias.shape) != 3 or same(bias.shape[0], 1):
        return bias
    value = op.Unsqueeze(bias.value, axes=[1]) if heads == 1 else unstacked(bias.value, heads)
    return bias._replace(value=value, shape=with_heads(bias.shape, heads))
