"""Attention and rotary embeddings, spelled out."""

from typing import Any

import numpy as np

from engine import Draft, Shape, Value, need, op, rule, same
from engine.model import DType, numpy_type
from rules.attention.causal import triangle_of
from rules.attention.guards import need_one_type
from rules.attention.masks import floor_of, is_coarse, lowest
from rules.attention.neighbours import HEADS_FIRST, need_no_window, scale_of
from rules.helpers import back_to, widened
from rules.lower.operands import working_type


def split_heads(x: Value, heads: int) -> Any:
    """`x` as [batch, heads, length, size]."""
    if x.rank == 4:
        return x
    shape: Any = [0, 0, heads, x.shape[2] // heads]
    if not isinstance(x.shape[2], int):  # a -1 would fail on an empty batch
        shape = op.Concat(shape[:3], op.Div(op.Shape(x, start=2), [heads]), axis=0)
    return op.Transpose(op.Reshape(x, shape), perm=HEADS_FIRST)


def join_heads(parted: Draft, y: Value) -> Draft:
    """`parted` in the shape of `y`."""
    if y.rank == 4:
        return parted
    turned, shape = op.Transpose(parted, perm=HEADS_FIRST), [0, 0, y.shape[2]]
    if isinstance(y.shape[2], int):
        return op.Reshape(turned, shape)
    return op.Reshape(turned, op.Concat([0, 0], op.ReduceProd(op.Shape(turned, start=2)), axis=0))


def for_each_query_head(x: Any, y: Value) -> Any:
    """Keys or values, with each head repeated for its group of the queries of the Attention `y`."""
    q, k = y.inputs[:2]
    heads = Shape((q.shape[1], k.shape[1]) if y.rank == 4 else (y.q_num_heads, y.kv_num_heads))
    need(
        heads.is_static,
        "the groups depend on the numbers of heads",
        says="queries and keys have {heads} heads",
        routine=True,
    )
    if heads[1] in (1, heads[0]):
        return x
    return op.Gather(x, np.repeat(np.arange(heads[1]), heads[0] // heads[1]), axis=1)


def length_of(x: Any) -> Draft:
    return op.Shape(x, start=-2, end=-1)


def hiding(visible: Any, dtype: DType, bias: Any = None) -> Draft:
    """As in onnxruntime, a hidden place is -inf even if `bias` has NaN there."""
    shown = np.zeros((), dtype) if bias is None else bias
    return op.Where(visible, shown, np.array(-np.inf, dtype))


def bias_of(y: Value, mask: Value | None, past: Value | None, keys: Any) -> Any:
    """What the Attention `y` adds to its scores, if anything."""
    q, k = y.inputs[:2]
    bias: Any = hiding(mask, y.dtype) if mask and mask.dtype == bool else mask
    if mask and not same(mask.shape[-1], k.shape[-2] + (past.shape[-2] if past else 0)):
        lacking = op.Sub(length_of(keys), op.Shape(mask, start=-1))  # a short mask hides the rest
        bias = op.Pad(bias, op.Concat([0], lacking, axis=0), -np.inf, axes=[-1])
    if y.is_causal:
        square = op.Expand(np.array(True), op.Concat(length_of(q), length_of(keys), axis=0))
        offset = op.Squeeze(length_of(past), axes=[0]) if past else None
        bias = hiding(op.Trilu(square, offset, upper=0), y.dtype, bias)
    return bias


def need_clear_rows(mask: Value) -> None:
    floor, triangle = floor_of(mask), triangle_of(mask)
    if mask.array is not None:
        is_clear = (
            np.atleast_1d(mask.array).max(axis=-1, initial=-np.inf) != lowest(mask.dtype)
        ).all()
    else:
        is_clear = floor.is_bound or floor.finite > lowest(mask.dtype)
    need(
        is_clear or (triangle is not None and triangle.lower == 0),
        "the mask may fill a row with the lowest float, of which onnxruntime makes zeros "
        "and ONNX's definition the mean of the values",
        says="the mask is not known to fill a row with the lowest float",
        routine=True,
    )


def rounded_sum(scores: Draft, bias: Draft) -> Draft:
    """In float32, their sum as float16 rounds it beside each row's largest bias.

    The op rounds it, while onnxruntime would keep the result of a float16 Add in float32.
    """
    top = op.Max(op.ReduceMax(bias, axes=[-1]), lowest(np.dtype("float16")))
    large = op.Mul(top, 2.0**13)  # float32 has 13 bits more
    return op.Sub(op.Add(op.Add(scores, bias), large), large)


@rule("[*ys] = Attention(q, k, v, opt(mask), opt(past_k), opt(past_v))", lowering=True)
def lower_attention(
    q: Value, k: Value, v: Value, mask: Value | None, past_k: Value | None, past_v: Value | None,
    ys: list[Value],
) -> list[Any]:  # fmt: skip
    """Attention is softmax(q kᵀ * scale + mask) v for each head, and 0 for a wholly masked row."""
    y, work = ys[0], working_type(q)
    need_one_type(q, v)
    need_no_window(y)
    need(
        mask is None or mask.dtype in (q.dtype, bool),
        "a mask of numbers must have the type of the queries",
        says="the mask, if any, is bool or {q.dtype}",
        routine=True,
    )
    keys, values = (split_heads(each, y.kv_num_heads) for each in (k, v))
    if past_k:
        keys, values = op.Concat(past_k, keys, axis=2), op.Concat(past_v, values, axis=2)
    queries = widened(split_heads(q, y.q_num_heads), q.dtype, work)
    turned = op.Transpose(for_each_query_head(keys, y), perm=[0, 1, 3, 2])
    product = op.Mul(op.MatMul(queries, widened(turned, q.dtype, work)), scale_of(y))
    capped = op.Mul(op.Tanh(op.Div(product, y.softcap)), y.softcap) if y.softcap > 0 else product
    bias = bias_of(y, mask, past_k, keys)
    masked = back_to(q.dtype, capped, work)
    if mask and mask.dtype != bool:
        need_clear_rows(mask)
    if mask and mask.dtype != bool and is_coarse(floor_of(mask), q.dtype):
        masked = back_to(q.dtype, rounded_sum(capped, widened(bias, q.dtype, work)), work)
    elif bias is not None:
        masked = op.Add(masked, bias)
    precision = numpy_type(y.softmax_precision) if y.softmax_precision else q.dtype
    weights = back_to(q.dtype, op.Softmax(widened(masked, q.dtype, precision), axis=-1), precision)
    if mask:  # as in onnxruntime, the lowest float masks as -inf does
        is_hidden = op.LessOrEqual(op.ReduceMax(bias, axes=[-1]), lowest(q.dtype))
        weights = op.Where(is_hidden, np.zeros((), q.dtype), weights)
    stages = [back_to(q.dtype, product, work), back_to(q.dtype, capped, work), masked, weights]
    result = join_heads(op.MatMul(weights, for_each_query_head(values, y)), y)
    results = [result, keys, values, stages[y.qk_matmul_output_mode]]
    return [new if old else None for old, new in zip(ys, results, strict=False)]


@rule("y = RotaryEmbedding(x, cos, sin, opt(positions))", lowering=True)
def lower_rotary_embedding(
    x: Value, cos: Value, sin: Value, positions: Value | None, y: Value
) -> Draft:
    """A rotary embedding turns each pair (a, b) into (a cos - b sin, b cos + a sin)."""
    need(
        x.rank == 4 or (x.rank == 3 and bool(y.num_heads)),
        "the input needs four axes, or three and num_heads",
        says="the number of heads is known",
        routine=True,
    )
    need(
        isinstance(x.shape[-1], int),
        "the pairs depend on the size of a head",
        says="a head has a fixed size",
        routine=True,
    )
    size = x.shape[-1] if x.rank == 4 else x.shape[-1] // y.num_heads
    count, work = y.rotary_embedding_dim or size, working_type(x)
    need(
        count % 2 == 0,
        "a number would be left over",
        says="{count} numbers form pairs",
        routine=True,
    )
    heads = widened(split_heads(x, y.num_heads), x.dtype, work)
    tables = (op.Gather(each, positions) if positions else each for each in (cos, sin))
    c, s = (op.Unsqueeze(widened(each, x.dtype, work), axes=[1]) for each in tables)
    cuts = (
        [(0, count, 2), (1, count, 2)]
        if y.interleaved
        else [(0, count // 2, 1), (count // 2, count, 1)]
    )
    a, b, rest = (
        op.Slice(heads, starts=[start], ends=[end], axes=[3], steps=[step])
        for start, end, step in [*cuts, (count, size, 1)]
    )
    parts = [op.Sub(op.Mul(a, c), op.Mul(b, s)), op.Add(op.Mul(b, c), op.Mul(a, s))]
    if y.interleaved:
        pairs = op.Concat(*(op.Unsqueeze(each, axes=[4]) for each in parts), axis=4)
        parts = [op.Reshape(pairs, [0, 0, 0, count])]
    parts += [rest] * (count < size)
    whole = op.Concat(*parts, axis=3) if len(parts) > 1 else parts[0]
    return join_heads(back_to(x.dtype, whole, work), y)
