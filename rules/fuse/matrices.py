"""Matrix products, and what they can absorb."""

from typing import Any

import numpy as np

from engine import Array, Draft, Shape, Value, fits_into, is_float, need, op, rule
from rules.helpers import (
    factor_of,
    need_faithful,
    need_room_to_copy,
    per_channel,
    reshape_target,
    shift_of,
    times,
    wide,
)


def scale_columns(g: Value, w: Array, scale: Array) -> Array:
    """Weights that give each column of the product `g` `scale` times as much."""
    need_room_to_copy(g.inputs[1])
    return need_faithful(times(w, scale[:, None] if g.attrs.get("transB") else scale), w.dtype)


def added_by(g: Value, b: Array | None) -> Array:
    """What the product `g` adds. With beta 0 its bias is not read, and may hold anything."""
    return wide(0) if b is None or g.beta == 0 else g.beta * wide(b)


@rule("product = (MatMul | Gemm)(a, b); y = Add(product, bias)")
def fuse_matmul_add(a: Value, b: Value, bias: Value, product: Value) -> Draft:
    """A product of two matrices plus a bias is one Gemm."""
    need(
        a.rank == 2 and b.rank == 2,
        "Gemm takes only matrices",
        says="{product} multiplies two matrices, of shapes {a.shape} and {b.shape}",
    )
    need(
        is_float(product.dtype),
        "runtimes have no integer Gemm",
        says="runtimes have Gemm for {product.dtype}",
        routine=True,
    )
    need(
        bias != product,
        "the product would be computed twice",
        says="the bias is not the product itself",
        routine=True,
    )
    need(
        fits_into(bias.shape, product.shape),
        "the bias must not enlarge the result",
        says="the bias, of shape {bias.shape}, does not enlarge the product, "
        "of shape {product.shape}",
    )
    return op.Gemm(a, b, bias, **product.attrs | {"beta": None})


@rule("""
    g = Gemm(x, const(w), opt(const(b))) | MatMul(x, const(w))
    y = BatchNormalization(g, const(gamma), const(beta), const(mean), const(var),
                           epsilon=eps, training_mode=0)
""")
def fuse_batch_norm_into_gemm(
    x: Value,
    g: Value,
    w: Array,
    b: Array | None,
    gamma: Array,
    beta: Array,
    mean: Array,
    var: Array,
    eps: float,
) -> Draft:
    """At inference a batch norm is a scale and a shift, and a Gemm already has both."""
    need(
        x.rank == 2 and w.ndim == 2,
        "only in a matrix are the columns the channels",
        says="{g} is a matrix, so its columns are the channels",
    )
    need(
        var.size and float(var.min()) + eps > 0,
        "the square root must be real",
        says="every variance plus epsilon ({eps}) is above 0, so it has a square root",
    )
    scale = wide(gamma) / np.sqrt(wide(var) + eps)
    bias = wide(beta) + scale * (added_by(g, b) - wide(mean))
    return op.Gemm(x, scale_columns(g, w, scale), bias, **g.attrs | {"beta": None})


@rule("g = Gemm(x, w, const(b)); y = Add(g, const(k)) | Sub(g, const(k))")
def fuse_shift_into_gemm(x: Value, w: Value, b: Array, k: Array, g: Value, y: Value) -> Draft:
    """A constant added to a Gemm's result is part of its bias."""
    need(is_float(g.dtype), "beta is a float", says="{g} is {g.dtype}, a float type", routine=True)
    need(
        fits_into(k.shape, g.shape),
        "the constant must not enlarge the result",
        says="the constant, of shape {k.shape}, does not enlarge the product, of shape {g.shape}",
    )
    need(
        np.broadcast(b, k).size <= max(b.size, k.size),
        "the new bias would be a whole matrix",
        says="the new bias is no larger than the old constants",
        routine=True,
    )
    return op.Gemm(x, w, added_by(g, b) + shift_of(y, k), **g.attrs | {"beta": None})


@rule("g = Gemm(x, const(w), opt(const(b))); y = Mul(g, const(k)) | Div(g, const(k))")
def fuse_scale_into_gemm(
    x: Value, w: Array, b: Array | None, k: Array, g: Value, y: Value
) -> Draft:
    """Scaling the columns of a Gemm's result is scaling its weights and its bias."""
    scale = per_channel(factor_of(y, k), g.shape[1], rank=2)
    return op.Gemm(x, scale_columns(g, w, scale), None if b is None else b * scale, **g.attrs)


@rule("""
    product = MatMul(x, const(w))
    linear = Add(product, const(b)) | product
    result = linear | Reshape(linear, target, allowzero=zero)
    y = Mul(result, const(k)) | Div(result, const(k))
""")
def fuse_scale_into_matmul(
    x: Value,
    w: Array,
    b: Any,
    k: Array,
    product: Value,
    target: Value,
    zero: int,
    result: Value,
    y: Value,
) -> Draft:
    """Scaling the columns of a linear layer's result is scaling its weights and its bias."""
    need(
        w.ndim == 2,
        "the weights must be one matrix",
        says="{product} multiplies with one matrix, of shape {w.shape}",
    )
    need(
        k.ndim == 0 or result.shape == y.shape,
        "the constant must not broadcast the result",
        says="the constant does not change the result's shape",
        routine=True,
    )
    need(
        target is None or k.size == 1,
        "after a Reshape the columns are elsewhere",
        says="no Reshape has moved the columns that are scaled",
        routine=True,
    )
    scale = per_channel(factor_of(y, k), w.shape[1], k.ndim or 1, axis=-1)
    scaled = op.MatMul(x, scale_columns(product, w, scale))
    if b is not None:
        need(
            b.ndim <= 1 or b.shape[-1] == len(scale),
            "the new bias would be larger",
            says="the scaled bias keeps its size",
            routine=True,
        )
        scaled = op.Add(scaled, b * scale)
    return op.Reshape(scaled, target, allowzero=zero or None) if target else scaled


@rule("""
    rows = (Reshape | Flatten)(x, *_)
    g = Gemm(rows, const(w), opt(const(b)), alpha=1.0, beta=1.0, transA=0) | MatMul(rows, const(w))
    y = Reshape(g, _)
""")
def drop_reshapes_around_gemm(
    x: Value, w: Array, b: Array | None, rows: Value, g: Value, y: Value
) -> Draft:
    """MatMul takes leading axes as they are, so they need not be flattened and restored."""
    need(
        y.rank > 2 and w.ndim == 2,
        "the result must be a stack of matrices, and w one matrix",
        says="{y}, of shape {y.shape}, is a stack of matrices, and the weights are one matrix",
    )
    need(
        y.shape[-1] == g.shape[-1],
        "the second Reshape must keep the last axis",
        says="{y} keeps the product's last axis, of size {y.shape[-1]}",
    )
    stack: Value | Draft = x
    stacked = Shape((*y.shape[:-1], rows.shape[-1]))
    if not stacked == x.fact.shape:  # the first Reshape also joins heads, say
        need(
            b is None or y.inputs[1].array is None,
            "there would be no node fewer",
            says="at least one node goes away",
            routine=True,
        )
        stack = op.Reshape(x, reshape_target(x, stacked))
    need(
        b is None or b.ndim < 2 or len(b) == 1,
        "the bias must be one row",
        says="every row gets the same bias",
        routine=True,
    )
    transposed = g.attrs.get("transB")
    if transposed:
        need_room_to_copy(g.inputs[1])
    product = op.MatMul(stack, w.T if transposed else w)
    return product if b is None else op.Add(product, b)
