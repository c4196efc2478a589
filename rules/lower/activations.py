"""Activations, as the arithmetic that they stand for."""

import math
from typing import Any

import ml_dtypes
import numpy as np

from engine import Draft, Value, is_float, need, op, rule
from rules.helpers import back_to
from rules.lower.operands import as_type, working_type


@rule("y = Gelu(x, approximate=form)", lowering=True)
def lower_gelu(x: Value, form: str) -> Draft:
    """GELU is x * (1 + erf(x / √2)) / 2, or the same with a tanh that is close to the erf."""
    work = working_type(x)
    wide = as_type(x, work)
    if form == "tanh":
        # ONNX defines both constants in float32, also for a float64 model.
        weight, square = np.array([0.044715, 2 / math.pi], np.float32).tolist()
        cubic = op.Mul(op.Mul(op.Mul(wide, wide), wide), weight)
        curve = op.Tanh(op.Mul(op.Add(wide, cubic), math.sqrt(square)))
    else:
        curve = op.Erf(op.Div(wide, math.sqrt(2)))
    return back_to(x.dtype, op.Mul(op.Mul(wide, 0.5), op.Add(curve, 1)), work)


@rule("y = Swish(x, alpha=alpha)", lowering=True)
def lower_swish(x: Value, alpha: float) -> Draft:
    """Swish is x * sigmoid(αx)."""
    return op.Mul(x, op.Sigmoid(x if alpha == 1 else op.Mul(x, np.array(alpha, x.dtype))))


def clipped_line(x: Value, alpha: float, beta: float) -> Draft:
    work = working_type(x)
    line = op.Add(op.Mul(as_type(x, work), alpha), beta)
    return back_to(x.dtype, op.Clip(line, min=0, max=1), work)


@rule("y = HardSigmoid(x, alpha=alpha, beta=beta)", lowering=True)
def lower_hard_sigmoid(x: Value, alpha: float, beta: float) -> Draft:
    """HardSigmoid is the line αx + β, clipped to the range from 0 to 1."""
    return clipped_line(x, alpha, beta)


@rule("y = HardSwish(x)", lowering=True)
def lower_hard_swish(x: Value) -> Draft:
    """HardSwish is x times the line x/6 + 1/2, clipped to the range from 0 to 1."""
    return op.Mul(x, clipped_line(x, float(np.float32(1 / 6)), 0.5))


@rule("y = Clip(x, opt(low), opt(high))", lowering=True)
def lower_clip(x: Value, low: Any, high: Any, y: Value) -> Value | Draft:
    """Clip is a Max with its lower limit, and then a Min with its upper one."""
    need(
        y.opset > 7,
        "in opset 7, Max and Min do not broadcast",
        says="Max and Min broadcast at opset {y.opset}",
        routine=True,
    )
    low, high = low or y.min, high or y.max
    if is_float(x.dtype):  # with no limit, Clip still stops inf
        most = float(ml_dtypes.finfo(x.dtype if y.opset >= 12 else np.float32).max)
        low, high = -most if low is None else low, most if high is None else high
    raised = x if low is None else op.Max(x, low)
    return raised if high is None else op.Min(raised, high)
