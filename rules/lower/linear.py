"""Biases and matrix products."""

import numpy as np

from engine import Draft, Value, is_float, need, op, rule
from rules.helpers import back_to, wide
from rules.lower.operands import as_type, per_channel


@rule("y = (Conv | ConvTranspose | Gemm)(x, w, bias)")
def lower_bias(x: Value, w: Value, bias: Value, y: Value) -> Draft:
    """A bias is an Add after the product."""
    if y.op_type != "Gemm":
        return op.Add(y.op(x, w, **y.attrs), per_channel(bias, w.rank, y.dtype))
    no_bias = 0 if y.opset < 11 else None
    need(
        y.opset >= 11 or bias.array is None or bias.array.any(),
        "this opset's Gemm needs a bias",
        says="in opset {y.opset}, the Gemm can do without this bias",
        routine=True,
    )
    product = op.Gemm(x, w, no_bias, **y.attrs | {"beta": None})
    if y.beta in (0, 1):
        return op.Add(product, bias) if y.beta else product
    return op.Add(
        product, op.Mul(bias, y.beta) if bias.array is None else y.beta * wide(bias.array)
    )


@rule("y = Gemm(a, b, opt(c), alpha=alpha, beta=beta)", lowering=True)
def lower_gemm(a: Value, b: Value, c: Value | None, alpha: float, beta: float, y: Value) -> Draft:
    """A Gemm is alpha * a b + beta * c, and it may read a and b transposed."""
    need(
        is_float(y.dtype) or (alpha == 1 and beta in (0, 1)),
        "alpha and beta are floats, which a Mul of integers cannot take",
        says="a Mul of {y.dtype} can take alpha and beta",
        routine=True,
    )
    work = np.dtype(np.float32) if y.dtype == np.float16 and alpha != 1 else y.dtype
    left, right = (as_type(each, work) for each in (a, b))
    product = op.MatMul(
        *(
            op.Transpose(x, perm=[1, 0]) if t else x
            for x, t in ((left, y.transA), (right, y.transB))
        )
    )
    result = back_to(y.dtype, product if alpha == 1 else op.Mul(product, alpha), work)
    if c is None or beta == 0:
        return result
    return op.Add(result, c if beta == 1 else op.Mul(c, beta))
