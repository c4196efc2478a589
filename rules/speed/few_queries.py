"""(q Wᵀ) xᵀ is q (x W)ᵀ, and costs less where there are far fewer queries than keys."""

from typing import Any

import numpy as np

from engine import Array, Draft, Value, need, op, rule, same
from rules.attention.neighbours import HEADS_FIRST, need_result_alone, scale_of
from rules.helpers import need_room_to_copy


def projected(name: str) -> str:
    return f"""
    {name}_product = MatMul({name}_source, const({name}_weights))
    {name} = Add({name}_product, const({name}_bias)) | {name}_product
"""


@rule(f"""{projected("k")}{projected("v")}
    attended = Attention(q, k, v, opt(mask))
    moved = Squeeze(attended, *opt(_)) | attended
    y = Where(IsNaN(moved), ReduceSum(Mul(v, full(0)), keepdims=0), moved) | attended
""")
def project_queries_not_keys(
    q: Value, mask: Value | None, attended: Value, moved: Value | None, y: Value,
    k_source: Value, k_product: Value, k_weights: Array, k_bias: Array | None,
    v_source: Value, v_product: Value, v_weights: Array, v_bias: Array | None,
) -> Draft:  # fmt: skip
    """The weights of many keys and values can be applied to a few queries and results instead."""
    need(
        q.rank == k_source.rank == v_source.rank == 3
        and attended.q_num_heads == attended.kv_num_heads,
        "the op must part queries, keys and values into as many heads",
        says="the op parts queries, keys and values into {attended.q_num_heads} heads",
    )
    need(
        not same(q.shape[1], k_source.shape[1]),
        "with a key for each query there is nothing to gain",
        says="there may be fewer queries ({q.shape[1]}) than keys ({k_source.shape[1]})",
    )
    need(
        q.dtype.itemsize >= 4 and q.dtype == v_source.dtype,
        "in 16 bits the new products could overflow",
        says="all products are taken in {q.dtype}",
        routine=True,
    )
    need(
        not attended.softcap,
        "a cap makes an infinite score finite, and the new products may make it NaN",
        says="the scores are not capped",
        routine=True,
    )
    need_result_alone(attended)
    heads = attended.q_num_heads
    keys, to_keys = _by_head(k_source, k_product, k_weights, k_bias, heads)
    values, to_values = _by_head(v_source, v_product, v_weights, v_bias, heads)
    parted = op.Transpose(op.Reshape(q, [0, 0, heads, to_keys.shape[2]]), perm=HEADS_FIRST)
    settings = {"scale": scale_of(attended), "q_num_heads": None, "kv_num_heads": None}
    queries = op.MatMul(parted, to_keys.swapaxes(1, 2))
    mixed = op.Attention(queries, keys, values, mask, **attended.attrs | settings)
    by_head = op.Transpose(op.MatMul(mixed, to_values), perm=HEADS_FIRST)
    result = op.Reshape(by_head, [0, 0, v_weights.shape[1]])
    if y == attended:
        return result
    if moved and moved != attended:
        result = op.Squeeze(result, *moved.inputs[1:])
    # With finite weights, the values are finite just if their source is.
    return op.Where(op.IsNaN(result), op.ReduceSum(op.Mul(v_source, 0), keepdims=0), result)


def _by_head(
    source: Value, product: Value, weights: Array, bias: Array | None, heads: int
) -> tuple[Draft, Array]:
    """`source` as one head that all share, and the weights that make each head of it.

    A bias is the weight of one more channel, which is always 1.
    """
    need(
        weights.ndim == 2 and (bias is None or bias.shape == weights.shape[1:]),
        "keys and values must each come from one matrix, and a bias for each column",
        says="{product} comes from one matrix, and at most a bias for each column",
        routine=True,
    )
    need_room_to_copy(product.inputs[1])
    rows: Any = source
    if bias is not None:
        rows = op.Pad(source, pads=[0, 0, 0, 0, 0, 1], constant_value=1)
        weights = np.vstack([weights, bias])
    need(
        weights.size and np.isfinite(weights).all(),
        "inf and NaN would spread",
        says="the weights of {product} are finite",
        routine=True,
    )
    return op.Unsqueeze(rows, axes=[1]), weights.reshape(len(weights), heads, -1).swapaxes(0, 1)
