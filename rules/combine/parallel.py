"""Ops that read one input become one wide op, and a Split hands each branch its share.

These rules are late: a Split would stand between a Conv and what could be fused into it.
"""

from collections.abc import Sequence

import numpy as np

from engine import Array, Draft, Value, need, op, rule


def joined_biases(biases: Sequence[Array | None], widths: Sequence[int]) -> Array | None:
    """The biases side by side along their last axis, with zeros for a branch that has none."""
    given = [each for each in biases if each is not None]
    if not given:
        return None
    rows = np.broadcast_shapes(*(each.shape[:-1] for each in given))
    zero = np.zeros((), given[0].dtype)
    pairs = zip(biases, widths, strict=True)
    return np.concatenate(
        [np.broadcast_to(zero if b is None else b, (*rows, n)) for b, n in pairs], -1
    )


@rule(
    """y = many(Conv(x, const(w), opt(const(b)), group=1), share=x,
                agree=[w.shape[2:], y.strides, y.pads, y.dilations, y.auto_pad])""",
    late=True,
)
def combine_parallel_convs(
    x: Value, w: list[Array], b: list[Array | None], y: list[Value]
) -> list[Draft]:
    """Convs that slide alike over one input are one Conv with all their filters."""
    widths = [len(each) for each in w]
    wide = op.Conv(x, np.concatenate(w), joined_biases(b, widths), **y[0].attrs)
    return op.Split(wide, axis=1, split=widths)


@rule(
    """y = many(Gemm(x, const(w), opt(const(b))), share=x,
                agree=[y.transA, y.transB, y.alpha, y.beta])""",
    late=True,
)
def combine_parallel_gemms(
    x: Value, w: list[Array], b: list[Array | None], y: list[Value]
) -> list[Draft]:
    """Gemms of one input are one Gemm with their weights side by side."""
    axis = 0 if y[0].transB else 1
    widths = [each.shape[axis] for each in w]
    wide = op.Gemm(x, np.concatenate(w, axis), joined_biases(b, widths), **y[0].attrs)
    return op.Split(wide, axis=1, split=widths)


@rule(
    "y = many(MatMul(x, w), share=x, agree=[w.rank, w.shape[:-2], w.shape[-1:].is_static])",
    late=True,
)
def combine_parallel_matmuls(x: Value, w: list[Value], y: list[Value]) -> list[Draft]:
    """MatMuls with one left operand are one MatMul with their right operands side by side."""
    need(
        w[0].rank >= 2,
        "a vector has no columns to put side by side",
        says="the right operands are matrices",
    )
    need(
        w[0].shape[-1:].is_static,
        "Split must know how many columns each branch has",
        says="each has a fixed number of columns",
    )
    arrays = [each.array for each in w if each.array is not None]
    wide = (
        np.concatenate(arrays, -1) if len(arrays) == len(w) else op.Concat(*w, axis=w[0].rank - 1)
    )
    return op.Split(op.MatMul(x, wide), axis=y[0].rank - 1, split=[each.shape[-1] for each in w])
