"""Matrix products, and what they can absorb."""

import numpy as np

from engine import Array, Draft, Value, fits_into, is_float, need, op, rule
from rules.helpers import wide


@rule("product = MatMul(a, b); y = Add(product, bias)")
def fuse_matmul_add(a: Value, b: Value, bias: Value, product: Value) -> Draft:
    """A product of two matrices plus a bias is one Gemm."""
    need(a.rank == 2 and b.rank == 2, "Gemm takes only matrices")
    need(is_float(product.dtype), "runtimes have no integer Gemm")
    need(fits_into(bias.shape, product.shape), "the bias must not enlarge the result")
    return op.Gemm(a, b, bias)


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
    need(x.rank == 2 and w.ndim == 2, "only in a matrix are the columns the channels")
    need(float(var.min()) + eps > 0, "the square root must be real")
    scale = wide(gamma) / np.sqrt(wide(var) + eps)
    bias = wide(beta) + scale * ((0 if b is None else g.beta * wide(b)) - wide(mean))
    weights = w * (scale[:, None] if g.attrs.get("transB") else scale)
    return op.Gemm(x, weights, bias, **g.attrs | {"beta": None})


@rule("g = Gemm(x, w, opt(const(b))); y = Add(g, const(k))")
def fuse_shift_into_gemm(x: Value, w: Value, b: Array | None, k: Array, g: Value) -> Draft:
    """A constant added to a Gemm's result is part of its bias."""
    need(is_float(g.dtype), "beta is a float")
    need(fits_into(k.shape, g.shape), "the constant must not enlarge the result")
    bias = k if b is None else g.beta * wide(b) + wide(k)
    return op.Gemm(x, w, bias, **g.attrs | {"beta": None})


@rule("""
    rows = (Reshape | Flatten)(x, *_)
    g = Gemm(rows, const(w), opt(const(b)), alpha=1.0, beta=1.0, transA=0) | MatMul(rows, const(w))
    y = Reshape(g, _)
""")
def drop_reshapes_around_gemm(
    x: Value, w: Array, b: Array | None, rows: Value, g: Value, y: Value
) -> Draft:
    """MatMul takes leading axes as they are, so they need not be flattened and restored."""
    need(x.rank > 2 and w.ndim == 2, "x must be a stack of matrices, and w one matrix")
    need(x.shape[-1] == rows.shape[-1], "the first Reshape must keep the last axis")
    need(y.shape == (*x.shape[:-1], g.shape[-1]), "the second must restore the leading axes")
    need(b is None or b.ndim < 2 or len(b) == 1, "the bias must be one row")
    transposed = g.attrs.get("transB")
    need(not (transposed and g.inputs[1].is_shared), "turning a shared weight would copy it")
    product = op.MatMul(x, w.T if transposed else w)
    return product if b is None else op.Add(product, b)
