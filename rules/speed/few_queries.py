"""(q Wᵀ) xᵀ is q (x W)ᵀ, and costs less where there are far fewer queries than keys."""

import numpy as np

from engine import Array, Draft, Value, need, op, rule, same
from rules.attention.neighbours import HEADS_FIRST, need_no_window, need_result_alone, scale_of
from rules.helpers import need_room_to_copy
from rules.speed.blocked_layout import BLOCK


def projected(name: str) -> str:
    return f"""
    {name}_product = MatMul({name}_source, const({name}_weights))
    {name} = Add({name}_product, const({name}_bias)) | {name}_product
"""


@rule(f"""{projected("k")}{projected("v")}
    attended = Attention(q, k, v, opt(mask), is_causal=0)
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
        q.dtype == v_source.dtype == np.float32,
        "in 16 bits the new products could overflow, and runtimes have no Conv of float64",
        says="all products are taken in float32",
        routine=True,
    )
    need(
        not attended.softcap,
        "a cap makes an infinite score finite, and the new products may make it NaN",
        says="the scores are not capped",
        routine=True,
    )
    need_result_alone(attended)
    need_no_window(attended)
    heads = attended.q_num_heads
    keys, to_keys = _by_head(k_source, k_product, k_weights, k_bias, heads)
    values, to_values = _by_head(v_source, v_product, v_weights, v_bias, heads)
    # All heads now share their keys, so each head of each query is one query of a single head.
    queries = op.Reshape(_times(q, to_keys), [0, -1, to_keys.shape[1]])
    settings = {"scale": scale_of(attended), "q_num_heads": 1, "kv_num_heads": 1}
    rows = mask and _row_for_each_head(mask, q, heads)
    mixed = op.Attention(queries, keys, values, rows, **attended.attrs | settings)
    joined = op.Reshape(mixed, op.Concat(op.Shape(q, end=2), [heads * to_values.shape[1]], axis=0))
    result = _times(joined, to_values.swapaxes(1, 2))
    if y == attended:
        return result
    if moved and moved != attended:
        result = op.Squeeze(result, *moved.inputs[1:])
    # With finite weights, the values are finite just if their source is.
    return op.Where(op.IsNaN(result), op.ReduceSum(op.Mul(v_source, 0), keepdims=0), result)


def _by_head(
    source: Value, product: Value, weights: Array, bias: Array | None, heads: int
) -> tuple[Value | Draft, Array]:
    """`source`, and the weights that make each head of it, as [heads, channels, size of a head].

    A bias is the weight of one more channel, which is always 1. Others fill up its block.
    """
    need(
        weights.ndim == 2 and (bias is None or bias.shape == weights.shape[1:]),
        "keys and values must each come from one matrix, and a bias for each column",
        says="{product} comes from one matrix, and at most a bias for each column",
        routine=True,
    )
    need_room_to_copy(product.inputs[1])
    rows: Value | Draft = source
    if bias is not None:
        added = BLOCK - len(weights) % BLOCK
        rows = op.Pad(source, pads=[0, 0, 0, 0, 0, added], constant_value=1)
        weights = np.pad(np.vstack([weights, bias]), [(0, added - 1), (0, 0)])
    need(
        weights.size and np.isfinite(weights).all(),
        "inf and NaN would spread",
        says="the weights of {product} are finite",
        routine=True,
    )
    return rows, weights.reshape(len(weights), heads, -1).swapaxes(0, 1)


def _times(rows: Value | Draft, weights: Array) -> Draft:
    """Each head of a row times its own [outputs, inputs] matrix: a Conv with a group for each."""
    image = op.Transpose(op.Unsqueeze(rows, axes=[1]), perm=[0, 3, 1, 2])
    result = op.Conv(image, weights.reshape(-1, weights.shape[2], 1, 1), group=len(weights))
    return op.Squeeze(op.Transpose(result, perm=[0, 2, 3, 1]), axes=[1])


def _row_for_each_head(mask: Value, q: Value, heads: int) -> Draft:
    full = op.Expand(mask, op.Concat([1, heads], op.Shape(q, start=1, end=2), [1], axis=0))
    rows = op.Concat([0, 1, -1], op.Shape(full, start=3), axis=0)
    return op.Reshape(op.Transpose(full, perm=HEADS_FIRST), rows)
