"""What the Attention op asks of its operands."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from engine import Shape, Value, need, same
from engine.rewrite import need_opset
from rules.attention.sizes import at_most
from rules.simplify.casts import holds, is_plain_float


def need_kernel(q: Value) -> None:
    need_opset(q, 23, "Attention")
    need(
        q.dtype.name in ("bfloat16", "float16", "float32"),
        "the op keeps its scale in float32",
        says="{q.dtype} is no wider than float32, in which the op keeps its scale",
        routine=True,
    )


def need_one_type(q: Value, v: Value) -> None:
    need_kernel(q)
    need(
        v.dtype == q.dtype,
        "runtimes take queries and values of one type",
        says="queries and values are both {q.dtype}",
        routine=True,
    )


def need_no_lost_rounding(q: Value, v: Value) -> None:
    """The op works in the type of the masks, so it may be more precise than the old nodes."""
    need_kernel(q)
    need(
        is_plain_float(v.dtype) and holds(q.dtype, v.dtype),
        "the result must not be wider than the products, or it would show how they were rounded",
        says="the result, in {v.dtype}, is no wider than the products",
        routine=True,
    )


def need_softmax_over_keys(softmax: Value) -> None:
    need(
        softmax.axis in (-1, softmax.rank - 1),
        "the Softmax must be over the keys, which are the last axis",
        says="{softmax} is taken over the keys",
    )


def need_operands(q: Shape, k: Shape, v: Shape) -> None:
    need(
        len(q) == len(k) == len(v) and len(q) in (3, 4),
        "Attention takes [batch, heads, length, size], or one head without its axis",
        says="the queries are {q}, and keys and values have as many axes",
    )
    need(
        k[:-2] == v[:-2] and q[0] == v[0],
        "Attention does not broadcast the batch, nor keys against values",
        says="they have one batch size, and keys and values have the same heads",
    )
    need(
        Shape((*q[1:-2], *v[1:-2], q[-1])).is_static,
        "the op needs a fixed number of heads, of a fixed size",
        says="the number of heads and their size are fixed",
        routine=True,
    )
    need(
        len(q) == 3 or v[1] in (1, q[1]),
        "the keys must not broadcast the queries",
        says="each head of the queries has one head of keys",
        routine=True,
    )
    need(
        not any(same(size, 0) for size in (*q, *k, *v)),
        "runtimes refuse an empty attention",
        says="no axis is known to be empty",
        routine=True,
    )


def need_same_rows(product: Value, stages: Sequence[Value]) -> None:
    """From `product` through all `stages`, each query must keep its one row of scores."""
    rows, distinct = product.shape[-2], list(dict.fromkeys([product, *stages]))
    parted = next((each for each in distinct if each.rank == 4), product)
    for before, stage in pairwise(distinct):
        stack = stage.shape[:-2]
        if stage.op_type == "Reshape":
            need(
                stage.shape[-2:] == before.shape[-2:]
                and (stack == product.shape[:-2] or stack == parted.shape[:-2]),
                "a Reshape of the scores may only part or join the batch and the heads",
                says="{stage} only parts or joins the batch and the heads",
                routine=True,
            )
        else:
            need(
                stack == before.shape[:-2] and at_most(stage.shape[-2], rows),
                "a mask must not broadcast the queries",
                says="{stage} still has one row for each query",
                routine=True,
            )


def need_value_for_each_key(product: Value, weights: Value, v: Value) -> None:
    need(
        weights.rank == v.rank,
        "the values must be stacked as the weights are",
        says="the values are stacked as the weights are",
        routine=True,
    )
    need(
        product.shape[-1] == weights.shape[-1] or product.shape[-1] == v.shape[-2],
        "a mask must not broadcast the keys",
        says="each key has one value",
        routine=True,
    )


def need_positive_scale(scale: float) -> float:
    need(
        np.finfo(np.float32).tiny < scale < np.finfo(np.float32).max,
        "the op takes the square root of its scale, which must be positive",
        says="the scale is positive, {scale}",
    )
    return scale


def need_head_axis(y: Value) -> None:
    need(
        y.rank == 4,
        "the heads must be an axis of their own",
        says="the heads are an axis of their own, in {y.shape}",
        routine=True,
    )
