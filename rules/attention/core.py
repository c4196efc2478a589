"""softmax(q kᵀ * scale + mask) v, in the ways that exporters write it."""

import math
from typing import Any

from onnx import TensorProto

from engine import Draft, Shape, Value, op, rule
from engine.model import DType
from rules.attention import guards
from rules.attention.masks import Bias, for_masked_rows, with_mask
from rules.attention.not_finite import with_nan_guard, without_hidden
from rules.attention.products import key_order
from rules.attention.sizes import spans, spread
from rules.attention.stacks import heads_in_stack, stacked, unstacked, unstacked_bias, with_heads
from rules.helpers import back_to, factor_of, widened
from rules.transposes.perms import transposed


def maybe_scaled(x: str, by: str) -> str:
    return f"Mul({x}, full({by})) | Div({x}, full({by})) | {x}"


def maybe_masked(x: str) -> str:
    return f"Add({x}, _) | Where(_, {x}, full(_)) | Where(_, full(_), {x}) | {x}"


def maybe_widened(x: str) -> str:
    return f"Cast({x}, to=1) | {x}"


def maybe_reshaped(x: str) -> str:
    return f"Reshape({x}, _) | {x}"


SCORES = f"""
    product = (MatMul | Einsum)(q, k)
    wide_product = {maybe_widened("product")}
    scaled = {maybe_scaled("wide_product", by="first")}
    rescaled = {maybe_scaled("scaled", by="second")}
    capped = Mul(Tanh(rescaled), full(cap)) | rescaled
    scores = {maybe_widened("capped")}
"""
# Older models multiply stacks of [batch * heads] matrices, and part the heads only for the mask.
MASKS = f"""
    biased = {maybe_masked("scores")}
    parted = {maybe_reshaped("biased")}
    masked = {maybe_masked("parted")}
    remasked = Max(masked, full(_)) | {maybe_masked("masked")}
    logits = {maybe_reshaped("remasked")}
"""
# PyTorch takes the Softmax of float16 in float32, and turns the NaN of a masked row into 0.
WEIGHTS = f"""
    softmax = Softmax({maybe_widened("logits")}, axis=_)
    rounded = Cast(softmax) | softmax
    guarded = Where(IsNaN(rounded), full(0), rounded) | rounded
    weights = {maybe_reshaped("guarded")}
"""


def scaling(factors: list[tuple[Value, Any]], cap: Any) -> dict[str, Any]:
    """The op's `scale` and `softcap`. It computes cap * tanh(scale * product / cap)."""
    softcap = None if cap is None else guards.need_positive_scale(float(cap))
    scale = math.prod(float(factor_of(each, k)) for each, k in factors if k is not None)
    return {"scale": guards.need_positive_scale(scale * (softcap or 1)), "softcap": softcap}


def masking(
    bias: Bias | None, q: Value, k: Value, key_axis: int, dtype: DType, zeroes_nan: bool
) -> dict[str, Any]:
    """The op's mask, or its `is_causal`."""
    if bias is None:
        return {}
    rows = q.shape[-2]
    if bias.is_causal and rows == k.shape[key_axis] and spans(bias.shape[-1], rows):
        return {"is_causal": 1}
    mask = for_masked_rows(bias, dtype, zeroes_nan)
    return {"attn_mask": spread(mask, bias.shape, {-2: (q, -2), -1: (k, key_axis)})}


@rule(f"""{SCORES}{MASKS}{WEIGHTS}
    y = (MatMul | Einsum)(weights, v)
""")
def fuse_attention(
    q: Value, k: Value, v: Value, y: Value, first: Any, second: Any, cap: Any,
    product: Value, scaled: Value, rescaled: Value, scores: Value, biased: Value, parted: Value,
    masked: Value, remasked: Value, logits: Value, softmax: Value, guarded: Value, weights: Value,
) -> Draft:  # fmt: skip
    """Weighting values by the softmax of their keys' products with a query is Attention."""
    guards.need_no_lost_rounding(q, v)
    guards.need_softmax_over_keys(softmax)
    order, heads = key_order(product, y), heads_in_stack(biased, parted)
    k_shape = Shape(k.shape[axis] for axis in order)
    guards.need_operands(*(with_heads(each, heads) for each in (q.shape, k_shape, v.shape)))
    guards.need_same_rows(product, [biased, parted, masked, remasked, logits, guarded, weights])
    guards.need_value_for_each_key(product, weights, v)
    bias = unstacked_bias(with_mask(None, scores, biased), heads)
    bias = with_mask(with_mask(bias, parted, masked), masked, remasked)
    one_head = 1 if q.rank == 3 and not heads else None
    work = logits.dtype  # float32, if the model widens the queries or the scores for its masks
    queries, keys = (
        unstacked(each, heads) if heads else each for each in (q, transposed(k, order))
    )
    stages = [(scores, biased), (parted, masked), (masked, remasked)]
    operands = (
        *without_hidden(queries, keys, with_heads(k_shape, heads), q.dtype, stages),
        unstacked(v, heads) if heads and v.rank == 3 else v,
    )
    bias, zeroes_nan = unstacked_bias(bias, one_head), guarded.op_type == "Where"
    result = op.Attention(
        *(widened(new, old.dtype, work) for new, old in zip(operands, (q, k, v), strict=True)),
        **scaling([(scaled, first), (rescaled, second)], cap),
        **masking(bias, q, k, order[-2], work, zeroes_nan),
        q_num_heads=one_head,
        kv_num_heads=one_head,
        softmax_precision=None if softmax.dtype == work else TensorProto.FLOAT,
    )
    result = back_to(y.dtype, stacked(result, [heads]) if heads and v.rank == 3 else result, work)
    return with_nan_guard(result, v) if zeroes_nan else result
