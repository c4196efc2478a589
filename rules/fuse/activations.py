"""Activations that an exporter spelled out."""

from typing import Any

import ml_dtypes
import numpy as np

from engine import Array, Draft, Value, need, op, rule
from rules.helpers import wide

# x * gate * 0.5, in any grouping
HALF_OF_X_TIMES_GATE = """
    half = full(0.5)
    y = (Mul(Mul(x, gate), half) | Mul(Mul(x, half), gate) | Mul(x, Mul(gate, half))
         | Div(Mul(x, gate), full(2)))
"""


def need_float_kernel(x: Value, y: Value) -> None:
    need(
        x.shape == y.shape,
        "the constants must not broadcast x",
        says="the constants do not change the shape of {x}",
        routine=True,
    )
    need(
        x.dtype.name in ("bfloat16", "float16", "float32"),
        "runtimes have the op up to 32 bits",
        says="{x} is {x.dtype}, for which runtimes have the fused op",
    )


@rule(f"""
    gate = Add(Erf(Div(x, about(1.41421356)) | Mul(x, about(0.70710678))), full(1))
    {HALF_OF_X_TIMES_GATE}
""")
def fuse_gelu(x: Value, y: Value) -> Draft:
    """x * (1 + erf(x / √2)) / 2 is GELU."""
    need_float_kernel(x, y)
    return op.Gelu(x)


@rule(f"""
    c = about(0.044715)
    root = about(0.79788456)
    cubic = Mul(Pow(x, full(3)) | Mul(Mul(x, x), x), c) | Mul(Mul(Mul(x, c), x), x)
    factored = Mul(Mul(x, root), Add(Mul(Mul(x, c), x), full(1)))
    gate = Add(Tanh(Mul(Add(x, cubic), root) | factored), full(1))
    {HALF_OF_X_TIMES_GATE}
""")
def fuse_tanh_gelu(x: Value, y: Value) -> Draft:
    """x * (1 + tanh(√(2/π) * (x + 0.044715 x³))) / 2 is the tanh form of GELU."""
    need_float_kernel(x, y)
    return op.Gelu(x, approximate="tanh")


RAMP = "ramp = Clip(Add(x, full(3)), min=0, max=6)"
X_TIMES_SIXTH_OF_RAMP = """(Div(Mul(x, ramp), full(6)) | Mul(Mul(x, ramp), about(0.16666667))
         | Mul(x, Div(ramp, full(6)) | Mul(ramp, about(0.16666667))))"""


@rule(f"""
    {RAMP}
    gate = HardSigmoid(x, alpha=alpha, beta=0.5)
    y = Mul(x, gate) | {X_TIMES_SIXTH_OF_RAMP}
""")
def fuse_hard_swish(x: Value, alpha: float | None, y: Value) -> Draft:
    """x * clip(x + 3, 0, 6) / 6 is HardSwish."""
    need(
        alpha is None or abs(alpha * 6 - 1) < 1e-6,
        "HardSwish has the slope 1/6",
        says="the gate has the slope 1/6, as HardSwish has",
    )
    need_float_kernel(x, y)
    return op.HardSwish(x)


@rule(f"""
    {RAMP}
    y = {X_TIMES_SIXTH_OF_RAMP}
""")
def fuse_hard_sigmoid_gate(x: Value, y: Value) -> Draft:
    """Before opset 14 there is no HardSwish, but its gate is a HardSigmoid."""
    need_float_kernel(x, y)
    return op.Mul(x, op.HardSigmoid(x, alpha=1 / 6, beta=0.5))


@rule(f"{RAMP}; y = Div(ramp, full(6)) | Mul(ramp, about(0.16666667))", late=True)
def fuse_hard_sigmoid(x: Value, y: Value) -> Draft:
    """clip(x + 3, 0, 6) / 6 is HardSigmoid."""
    need_float_kernel(x, y)
    return op.HardSigmoid(x, alpha=1 / 6, beta=0.5)


@rule("""
    factor = full(alpha)
    y = Mul(x, Sigmoid(x | Mul(x, factor)))
""")
def fuse_swish(x: Value, alpha: Any, y: Value) -> Draft:
    """x * sigmoid(αx) is Swish, which is called SiLU where α is 1."""
    need(
        y.opset <= 24,
        "onnxruntime cannot run Swish after opset 24",
        says="onnxruntime runs Swish at opset {y.opset}",
        routine=True,
    )
    need_float_kernel(x, y)
    return op.Swish(x, alpha=None if alpha is None else float(alpha))


def limits_of(y: Value, bound: Array | None) -> tuple[Any, Any]:
    """The least and the most that a Relu, a Clip, or a Max or Min with `bound`, lets through."""
    if y.op_type == "Relu":
        return 0, np.inf
    if y.op_type == "Clip":
        # With no limit, Clip still stops inf. Before opset 12 it runs in float32.
        most = float(ml_dtypes.finfo(y.dtype if y.opset >= 12 else np.float32).max)
        limits = (-most if y.min is None else y.min, most if y.max is None else y.max)
        return np.ravel(limits[0])[0], np.ravel(limits[1])[0]
    need(
        bound is not None and bound.ndim == 0,
        "a limit is one scalar",
        says="{y} has one limit for all elements, {bound}",
    )
    return (bound, np.inf) if y.op_type == "Max" else (-np.inf, bound)


@rule("""
    inner = Relu(x) | Clip(x, min=_, max=_) | (Max | Min)(x, const(first))
    y = Relu(inner) | Clip(inner, min=_, max=_) | (Max | Min)(inner, const(second))
""")
def merge_clips(x: Value, first: Array, second: Array, inner: Value, y: Value) -> Draft:
    """Limiting twice is limiting once, to the range that both allow."""
    if inner.op_type == y.op_type == "Relu":
        return op.Relu(x)
    need(
        y.dtype.name in ("float32", "float16"),
        "runtimes have Clip for these in every opset",
        says="runtimes have Clip for {y.dtype}",
        routine=True,
    )
    (low, high), (next_low, next_high) = limits_of(inner, first), limits_of(y, second)
    need(
        low <= high and next_low <= next_high,
        "limits must be numbers, in order",
        says="the first node keeps {low} to {high}, and the second {next_low} to {next_high}",
    )
    low, high = np.clip(wide([low, high]), next_low, next_high).tolist()
    return op.Clip(x, min=low, max=high)
